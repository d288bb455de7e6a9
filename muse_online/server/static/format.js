// Formatting of durations, times and false-alarm rates.

const SECONDS_PER_UNIT = { years: 31557600, days: 86400, hours: 3600, min: 60 };

export function formatDuration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds > 1e6 * SECONDS_PER_UNIT.years) return ">10⁶ years";
  // The plural units apply from a value of 2.
  const isUnitApplicable = ([unit, unitSeconds]) => seconds >= (unit === "min" ? 1 : 2) * unitSeconds;
  const [unit, unitSeconds] = Object.entries(SECONDS_PER_UNIT).find(isUnitApplicable) ?? ["s", 1];
  const value = seconds / unitSeconds;
  return `${value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 })} ${unit}`;
}

export const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
export const formatIdentifier = (identifier) => identifier.replaceAll("_", " ");
export const formatSignedNumber = (value) => `${value}`.replace("-", "−");

/** Formats an ISO 8601 time with `decimalCount` decimal places of the seconds. */
export function formatUtc(isoTime, decimalCount = 0) {
  const secondsEnd = "YYYY-MM-DDTHH:MM:SS".length;
  return isoTime.slice(0, decimalCount ? secondsEnd + 1 + decimalCount : secondsEnd).replace("T", " ");
}

/** Returns true if `trigger` is louder than every background event, so that `far_hz` is an upper limit. */
export function isFarUpperLimit(trigger) {
  if (trigger.flags.includes("background_limited")) return true;
  return trigger.background_s !== null && trigger.far_hz * trigger.background_s < 1.01;
}

export const formatFar = (farHz) => `1 per ${formatDuration(1 / farHz)}`;
export const formatTriggerFar = (trigger) => `${isFarUpperLimit(trigger) ? "≤ " : ""}${formatFar(trigger.far_hz)}`;
