// The charts of the live view, drawn from the response of GET /overview.

import { Chart, SPECTROGRAM_FREQUENCY_AXIS, computeLinearTicks, createChartSvg, formatPowerOfTen } from "./chart.js";
import { createChartLabel, createElement, getDetectorClass, getElement, updateChildren } from "./dom.js";
import { formatDuration, formatPercent, formatSignedNumber, formatUtc } from "./format.js";
import { DETECTOR_STATES } from "./status.js";

const SECONDS_PER_HOUR = 3600;
const FINISHED_STATE = { level: "", label: "finished" };
const ASD_FREQUENCY_AXIS = {
  min: 32,
  max: 2048,
  transform: Math.log,
  ticks: [[50, "50 Hz"], [100, "100"], [200, "200"], [500, "500"], [1000, "1000"], [2000, "2000"]],
};

const createAgeTick = (ageSeconds, label) => [-ageSeconds, ageSeconds ? `−${label}` : "now"];

function renderSpectrograms({ detectors }, status) {
  const container = getElement("spectrograms");
  if (container.children.length !== detectors.length) {
    const figures = detectors.map(({ name }) =>
      createElement("figure", {}, createElement("div", {}), createChartSvg(`Spectrogram of ${name}`)),
    );
    container.replaceChildren(...figures);
  }
  const timeAxis = { min: -32, max: 0, ticks: [30, 20, 10, 0].map((age) => createAgeTick(age, `${age} s`)) };
  for (const [index, { name, spectrogram }] of detectors.entries()) {
    const [caption, svg] = container.children[index].children;
    const state = status.state === "finished" ? FINISHED_STATE : DETECTOR_STATES[status.detectors[name] ?? "missing"];
    const stateLabel = createElement("span", { className: state.level }, `● ${state.label}`);
    updateChildren(caption, createChartLabel(name, getDetectorClass(index), stateLabel));
    new Chart(svg, timeAxis, SPECTROGRAM_FREQUENCY_AXIS).drawImage(spectrogram);
  }
}

/** `scores` has one value per second, up to the GPS time `end`. */
function renderScoreChart({ scores, end }, status, significantTriggers) {
  const timeAxis = {
    min: -scores.length,
    max: 0,
    ticks: [4, 3, 2, 1, 0].map((minutes) => createAgeTick(60 * minutes, `${minutes} min`)),
  };
  const scoreAxis = {
    min: -4,
    max: Math.max(40, ...scores),
    transform: (score) => Math.asinh(score / 2),
    ticks: [-3, 0, 3, 10, 30].map((score) => [score, formatSignedNumber(score)]),
  };
  const triggerPoints = significantTriggers.map((trigger) => [trigger.gps_time - end, trigger.statistic]);
  const thresholdLabel = `θ* = ${status.theta_star.toFixed(2)}, a score of ${status.threshold.toFixed(1)}`;
  const chart = new Chart(getElement("score-chart"), timeAxis, scoreAxis);
  chart.drawLine(scores.map((_, index) => index + 1 - scores.length), scores);
  chart.drawMarkers(triggerPoints.filter(([offset]) => offset > timeAxis.min && offset <= 0));
  chart.drawReferenceLine(status.threshold, thresholdLabel);
}

function renderAsdChart({ detectors }) {
  const svg = getElement("asd-chart");
  const amplitudes = detectors.flatMap((detector) => detector.asd).sort((left, right) => left - right);
  if (!amplitudes.length) {
    svg.replaceChildren();
    return;
  }
  // The lowest eighth is excluded from the range: GWOSC strain is low-pass filtered near the Nyquist frequency.
  const minExponent = Math.floor(Math.log10(amplitudes[Math.floor(amplitudes.length / 8)]));
  const maxExponent = Math.ceil(Math.log10(amplitudes.at(-1)));
  const exponents = Array.from({ length: maxExponent - minExponent + 1 }, (_, index) => minExponent + index);
  const chart = new Chart(svg, ASD_FREQUENCY_AXIS, {
    min: 10 ** minExponent,
    max: 10 ** maxExponent,
    transform: Math.log,
    ticks: exponents.map((exponent) => [10 ** exponent, formatPowerOfTen(exponent)]),
  });
  for (const [index, { frequencies, asd }] of detectors.entries()) {
    chart.drawLine(frequencies, asd, getDetectorClass(index));
  }
}

function renderRateChart({ rates, bin_s: binSeconds, end, expected_rate_hz: expectedRateHz }) {
  const searchedBins = rates.filter((bin) => bin.livetime_s > binSeconds / 4);
  const bars = searchedBins.map((bin) => ({
    xMin: bin.start - end + binSeconds / 10,
    xMax: bin.start - end + binSeconds,
    yMin: 0,
    yMax: (SECONDS_PER_HOUR * bin.triggers) / bin.livetime_s,
  }));
  // The span is a multiple of 4 bins, so that the ticks are multiples of the bin width.
  const spanSeconds = 4 * binSeconds * Math.ceil((end - (searchedBins[0]?.start ?? end - 1)) / 4 / binSeconds);
  const tickAges = [0.75, 0.5, 0.25, 0].map((fraction) => fraction * spanSeconds);
  const expectedRate = SECONDS_PER_HOUR * expectedRateHz;
  const twoSigma = 2 * SECONDS_PER_HOUR * Math.sqrt(expectedRateHz / binSeconds);
  const poissonBand = { xMin: -spanSeconds, xMax: 0, yMin: expectedRate - twoSigma, yMax: expectedRate + twoSigma };
  const maxRate = 1.1 * Math.max(2 * expectedRate, poissonBand.yMax, ...bars.map((bar) => bar.yMax));
  const chart = new Chart(
    getElement("rate-chart"),
    { min: -spanSeconds, max: 0, ticks: tickAges.map((age) => createAgeTick(age, formatDuration(age))) },
    { min: 0, max: maxRate, ticks: computeLinearTicks(maxRate) },
  );
  chart.drawRectangles([poissonBand], "poisson-band");
  chart.drawRectangles(bars, "bars");
  chart.drawReferenceLine(expectedRate, `expected: ${expectedRate.toFixed(0)}`);
}

function renderPassFraction({ pass_fraction: measured, false_alarm_probability: expected }) {
  const message =
    measured !== null &&
    `${formatPercent(measured)} of recent windows exceed θ*; ${formatPercent(expected)} expected in Gaussian noise.`;
  updateChildren(getElement("pass-fraction"), message);
}

export function renderLiveView(overview, status, significantTriggers) {
  if (!overview) return;
  updateChildren(
    getElement("data-time"),
    createElement("small", {}, "Data up to "),
    `${formatUtc(overview.end_utc)} UTC`,
    createElement("small", {}, `GPS ${Math.floor(overview.end)}`),
  );
  if (getElement("live-view").hidden) return;
  renderSpectrograms(overview, status);
  renderScoreChart(overview, status, significantTriggers);
  renderAsdChart(overview);
  renderRateChart(overview);
  renderPassFraction(status);
}
