// The spectrogram and whitened-strain charts of the trigger view.

import { Chart, SPECTROGRAM_FREQUENCY_AXIS, createChartSvg } from "./chart.js";
import { createCard, createChartLabel, createElement, createMutedParagraph, getDetectorClass } from "./dom.js";
import { formatSignedNumber } from "./format.js";

const DETECTOR_COLOURS_RGB = [[255, 97, 82], [52, 220, 110], [85, 150, 255]];

function createTimeAxis(halfWidthSeconds) {
  const offsets = [-1, -0.5, 0, 0.5, 1].map((fraction) => fraction * halfWidthSeconds);
  const ticks = offsets.map((offset) => [offset, `${formatSignedNumber(offset)} s`]);
  return { min: -halfWidthSeconds, max: halfWidthSeconds, ticks };
}

/** Returns the card's content element. It is attached first, since `Chart` needs the layout size of its SVG. */
function appendChartCard(parent, title, subtitle) {
  const container = createElement("div", {});
  parent.append(createCard(createElement("h2", {}, title, createElement("small", {}, subtitle)), container));
  return container;
}

/** Appends a figure for each of `labels`, an array of [name, colour class], and returns their SVG elements. */
function appendFigures(container, title, labels) {
  return labels.map(([name, colourClass]) => {
    const svg = createChartSvg(`${title}: ${name}`);
    container.append(createElement("figure", {}, createChartLabel(name, colourClass), svg));
    return svg;
  });
}

const getDetectorLabels = (trigger) => trigger.detectors.map((name, index) => [name, getDetectorClass(index)]);

/** Returns a data URL. `bitmap` has one detector per RGB channel; a `channelIndex` of null selects all channels. */
function extractChannel(bitmap, channelIndex) {
  const canvas = createElement("canvas", { width: bitmap.width, height: bitmap.height });
  const context = canvas.getContext("2d");
  context.drawImage(bitmap, 0, 0);
  if (channelIndex !== null) {
    const image = context.getImageData(0, 0, canvas.width, canvas.height);
    for (let offset = 0; offset < image.data.length; offset += 4) {
      const intensity = 1.3 * (image.data[offset + channelIndex] / 255) ** 1.5;
      image.data.set(DETECTOR_COLOURS_RGB[channelIndex].map((component) => component * intensity), offset);
    }
    context.putImageData(image, 0, 0);
  }
  return canvas.toDataURL();
}

export function appendSpectrogramCard(parent, trigger, bitmap) {
  const title = "Spectrograms";
  const container = appendChartCard(parent, title, "whitened, centred on the trigger");
  if (!bitmap) {
    container.append(createMutedParagraph("No longer stored."));
    return;
  }
  container.className = "spectrogram-grid";
  const labels = getDetectorLabels(trigger).slice(0, DETECTOR_COLOURS_RGB.length);
  const channelCount = labels.length;
  if (channelCount > 1) labels.push(["Combined", ""]);
  for (const [index, svg] of appendFigures(container, title, labels).entries()) {
    const imageUrl = extractChannel(bitmap, index < channelCount ? index : null);
    new Chart(svg, createTimeAxis(2), SPECTROGRAM_FREQUENCY_AXIS).drawImage(imageUrl);
  }
}

export function appendStrainCard(parent, trigger, excerpt) {
  const title = "Whitened strain";
  const subtitle = excerpt && `in colour: band-passed, ${excerpt.band_hz.join(" to ")} Hz`;
  const container = appendChartCard(parent, title, subtitle);
  if (!excerpt) {
    container.append(createMutedParagraph("No longer stored."));
    return;
  }
  for (const [detectorIndex, svg] of appendFigures(container, title, getDetectorLabels(trigger)).entries()) {
    const detector = trigger.detectors[detectorIndex];
    const samples = excerpt.whitened[detector];
    const offsets = samples.map((_, index) => excerpt.gps_start - trigger.gps_time + index / excerpt.sample_rate);
    const peak = Math.ceil(Math.max(...samples.map(Math.abs), 1));
    const ticks = [-peak, 0, peak].map((value) => [value, `${formatSignedNumber(Number(value.toPrecision(2)))} σ`]);
    const chart = new Chart(svg, createTimeAxis(1), { min: -peak, max: peak, ticks });
    chart.drawLine(offsets, samples, "broadband");
    chart.drawLine(offsets, excerpt.in_band[detector], getDetectorClass(detectorIndex));
  }
}
