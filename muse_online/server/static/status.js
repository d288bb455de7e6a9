// The status bar above both views: the search and alert status indicators, and the summary metrics.

import { createElement, createMetrics, createParagraph, createTriggerLink, getElement, updateChildren } from "./dom.js";
import { formatDuration, formatFar, formatPercent, formatTriggerFar, formatUtc } from "./format.js";

const ALERT_DISPLAY_S = 86400;
const MAX_LAG_S = 1;
const MAX_DATA_AGE_S = 5;

/** Each `level` is a CSS class. */
export const DETECTOR_STATES = {
  ready: { level: "ok", label: "searching" },
  warm_up: { level: "warning", label: "warming up" },
  missing: { level: "error", label: "down: no data" },
  damaged: { level: "error", label: "down: damaged frames" },
  non_finite: { level: "error", label: "down: non-finite strain" },
  flat: { level: "error", label: "down: constant strain" },
  bad_quality: { level: "error", label: "down: not observing" },
  discontinuity: { level: "error", label: "down: noise jumps between frames" },
  stale_frames: { level: "error", label: "down: frames are too old" },
  future_frames: { level: "error", label: "down: frames are ahead of the other detectors'" },
};

function renderIndicator(elementId, level, title, ...messages) {
  const indicator = getElement(elementId);
  const paragraphs = messages.filter(Boolean).map((message) => createParagraph(message));
  indicator.className = `card status-indicator ${level}`;
  updateChildren(indicator, createElement("h1", {}, title), paragraphs);
}

/** Returns [level, title, message]. */
function describeSearchStatus(status) {
  const detectors = Object.entries(status.detectors);
  const unavailable = detectors.filter(([, state]) => state !== "ready");
  const reasons = unavailable.map(([name, state]) => `${name} is ${DETECTOR_STATES[state].label}.`).join(" ");
  const dataAgeMessage = `No data received for ${formatDuration(status.data_age_s)}.`;

  if (status.state === "finished") return ["", "Replay finished", "All data has been searched."];
  if (status.state === "starting") return ["warning", "Waiting for data", dataAgeMessage];
  if (status.searching) {
    if (unavailable.length) {
      const readyCount = detectors.length - unavailable.length;
      return ["warning", `Searching with ${readyCount} of ${detectors.length}`, reasons];
    }
    if (status.lag_s > MAX_LAG_S) {
      return ["warning", "Searching, high latency", `Triggers lag the data by ${formatDuration(status.lag_s)}.`];
    }
    return ["ok", "Searching", "All detectors are ready and the data is current."];
  }
  if (status.data_age_s > MAX_DATA_AGE_S) return ["error", "Data is stale", `Not searching. ${dataAgeMessage}`];
  if (detectors.some(([, state]) => DETECTOR_STATES[state].level !== "error")) {
    return ["warning", "Warming up", reasons || "Buffering the first window."];
  }
  return ["error", "Not searching", reasons];
}

function renderSummaryMetrics(status) {
  const totalSeconds = Object.values(status.lost_s).reduce((sum, seconds) => sum + seconds, status.livetime_s);
  const backgroundSeconds = status.background_s[Object.keys(status.detectors).join(",")] ?? 0;
  const livetimeLabel = totalSeconds ? `Livetime, ${formatPercent(status.livetime_s / totalSeconds)}` : "Livetime";
  const metrics = createMetrics({
    Lag: status.searching ? formatDuration(status.lag_s) : "–",
    [livetimeLabel]: totalSeconds ? formatDuration(status.livetime_s) : "–",
    Background: backgroundSeconds > 0 ? formatDuration(backgroundSeconds) : "–",
  });
  updateChildren(getElement("summary-metrics"), metrics);
}

export function renderSearchStatus(status) {
  const [level, title, message] = describeSearchStatus(status);
  const storageMessage = status.storage_fault && `Results are buffered in memory: ${status.storage_fault}`;
  renderIndicator("search-status", status.storage_fault ? "error" : level, title, message, storageMessage);
  document.title = `${title} · MUSE`;
  document.body.className = level === "error" ? "stale" : "";
  renderSummaryMetrics(status);
  updateChildren(
    getElement("model-name"),
    status.model && `${status.model} on ${status.execution_provider.replace("ExecutionProvider", "")}`,
  );
}

/** `lastResponseTimeMs` is null if the daemon has never responded. */
export function renderConnectionLost(lastResponseTimeMs) {
  const outage = lastResponseTimeMs ? `for ${formatDuration((Date.now() - lastResponseTimeMs) / 1000)}` : "yet";
  const message = `The daemon has not responded ${outage}. The displayed data is stale.`;
  renderIndicator("search-status", "error", "Connection lost", message);
  document.title = "Connection lost · MUSE";
  document.body.className = "stale disconnected";
}

/** `trigger` is the newest significant trigger, or undefined if there is none. */
export function renderAlertStatus(status, trigger) {
  const ageSeconds = trigger && status.processed_gps && Math.max(status.processed_gps - trigger.gps_time, 1);
  if (trigger && ageSeconds < ALERT_DISPLAY_S) {
    const time = `${formatUtc(trigger.utc)} UTC${ageSeconds ? `, ${formatDuration(ageSeconds)} ago` : ""}`;
    const message = `${time}. SNR ${trigger.snr.toFixed(0)}, false-alarm rate ${formatTriggerFar(trigger)}.`;
    renderIndicator("alert-status", "significant", createTriggerLink(trigger, "Significant trigger ›"), message);
    document.title = `● ${document.title}`;
    return;
  }
  const maxBackgroundSeconds = Math.max(0, ...Object.values(status.background_s));
  let message = `The alert threshold is a false-alarm rate of ${formatFar(status.alert_far_hz)}.`;
  if (status.slides && maxBackgroundSeconds * status.alert_far_hz < 1) {
    message = "The background is still too short to reach the alert threshold.";
  } else if (trigger) {
    message = createTriggerLink(trigger, `The most recent was ${formatDuration(ageSeconds)} ago.`);
  }
  renderIndicator("alert-status", "", "No significant trigger", message);
}
