// The detail view of one trigger, at #trigger/ID.

import { fetchBlob, fetchJson, ignoreNotFound } from "./api.js";
import {
  createCard,
  createElement,
  createMetrics,
  createMutedParagraph,
  createParagraph,
  getElement,
  updateChildren,
} from "./dom.js";
import { formatDuration, formatFar, formatUtc, isFarUpperLimit } from "./format.js";
import { appendSpectrogramCard, appendStrainCard } from "./trigger-charts.js";

const OBJECT_URL_LIFETIME_MS = 60_000;
const FLAG_DESCRIPTIONS = {
  background_limited: "The trigger is louder than every event in a short background, so the rate may decrease.",
  band_limited: "A detector's strain lacks high frequencies. Above its band, the plots show synthetic noise.",
  far_extrapolated: "The trigger is louder than every calibration event, so the rate is extrapolated.",
  hardware_injection: "A hardware injection was in progress.",
  short_psd: "The PSD was estimated from less data than its full averaging time.",
  superseded: "Found before a late detector's data arrived, and not confirmed by the search with that detector.",
  unstored: "The trigger has not been written to disk yet.",
};
const ASTROPHYSICAL_CAVEAT =
  "A low false-alarm rate does not imply a supernova: a compact binary merger or correlated noise can also produce one.";
const DOWNLOADS = [
  { label: "Trigger (JSON)", subpath: "", extension: "json" },
  { label: "Spectrogram (PNG)", subpath: "/spectrogram.png", extension: "png" },
  { label: "Whitened strain (JSON)", subpath: "/whitened", extension: "whitened.json" },
  { label: "Strain and PSDs (HDF5)", subpath: "/evidence.h5", extension: "h5" },
];

let lastRender = null;

function describeFarSource(trigger) {
  const backgroundDuration = formatDuration(trigger.background_s);
  return {
    timeslides: `The rate is estimated from ${backgroundDuration} of time-slide background.`,
    history: `The rate is estimated from ${backgroundDuration} of single-detector background.`,
    calibration: "The rate assumes the model's calibration noise, so it may be underestimated for a glitch.",
  }[trigger.far_source];
}

function describeSignificance(trigger) {
  if (trigger.significant) return "Significant";
  return trigger.flags.includes("background_limited") ? "Insufficient background" : "Not significant";
}

function createSignificanceCard(trigger, status) {
  return createElement(
    "div",
    { className: `card status-indicator ${trigger.significant ? "significant" : ""}` },
    createElement("h1", {}, `${describeSignificance(trigger)}: ${formatUtc(trigger.utc, 3)} UTC`),
    createParagraph(
      `The false-alarm rate is ${isFarUpperLimit(trigger) ? "at most" : "about"} `,
      createElement("b", {}, formatFar(trigger.far_hz)),
      `; the alert threshold is ${formatFar(status.alert_far_hz)}. ${describeFarSource(trigger)} `,
      trigger.flags.map((flag) => `${FLAG_DESCRIPTIONS[flag]} `),
      !trigger.final && "The trigger is preliminary: its cluster is still open.",
    ),
    trigger.significant && createMutedParagraph(ASTROPHYSICAL_CAVEAT),
  );
}

function createMetricsCard(trigger) {
  const metrics = createMetrics({
    "GPS time": trigger.gps_time.toFixed(3),
    "Network SNR": trigger.snr.toFixed(1),
    Score: trigger.statistic.toFixed(1),
    Duration: `${trigger.duration.toFixed(2)} s`,
    Frequency: `${trigger.central_frequency.toFixed(0)} Hz`,
    Bandwidth: `${trigger.bandwidth.toFixed(0)} Hz`,
    "False-alarm rate": `${trigger.far_hz.toExponential(1)} Hz`,
    Model: trigger.model,
  });
  return createElement("dl", { className: "card metrics" }, metrics);
}

/** Downloads through an object URL, since a plain link cannot send the Authorization header. */
async function downloadFile(path, filename) {
  const objectUrl = URL.createObjectURL(await fetchBlob(path));
  createElement("a", { href: objectUrl, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(objectUrl), OBJECT_URL_LIFETIME_MS);
}

function createDownloadsCard(trigger, triggerPath) {
  const errorOutput = createMutedParagraph();
  const buttons = DOWNLOADS.map(({ label, subpath, extension }) => {
    const showError = (error) => updateChildren(errorOutput, `${label}: ${error.message}.`);
    const onclick = () => downloadFile(triggerPath + subpath, `${trigger.id}.${extension}`).catch(showError);
    return createElement("button", { onclick }, label);
  });
  const buttonRow = createElement("div", { className: "row" }, buttons);
  return createCard(createElement("h2", {}, "Downloads"), buttonRow, errorOutput);
}

/** Returns the spectrogram `bitmap` and the whitened-strain `excerpt`. Each is null if it is not stored. */
async function fetchEvidence(triggerPath) {
  const [png, excerpt] = await Promise.all([
    fetchBlob(`${triggerPath}/spectrogram.png`).catch(ignoreNotFound),
    fetchJson(`${triggerPath}/whitened`).catch(ignoreNotFound),
  ]);
  return { bitmap: png && (await createImageBitmap(png)), excerpt };
}

export async function refreshTriggerView(triggerId, status) {
  const triggerPath = `triggers/${encodeURIComponent(triggerId)}`;
  const trigger = await fetchJson(triggerPath).catch(ignoreNotFound);
  const cacheKey = JSON.stringify([triggerId, trigger, innerWidth]);
  if (cacheKey === lastRender?.cacheKey && lastRender.isComplete) return;
  const { bitmap, excerpt } = trigger ? await fetchEvidence(triggerPath) : {};
  // A spectrogram is stored shortly after its trigger, so a 404 is retried on the next poll.
  lastRender = { cacheKey, isComplete: Boolean(bitmap) || cacheKey === lastRender?.cacheKey };

  const view = getElement("trigger-view");
  view.replaceChildren(createParagraph(createElement("a", { href: "#" }, "‹ Back to the live view")));
  if (!trigger) {
    view.append(createCard(createElement("h1", {}, "Trigger not found")));
    return;
  }
  view.append(createSignificanceCard(trigger, status), createMetricsCard(trigger));
  appendSpectrogramCard(view, trigger, bitmap);
  appendStrainCard(view, trigger, excerpt);
  view.append(createDownloadsCard(trigger, triggerPath));
}
