// The look-back form, which queries the search results around a given time.

import { HttpError, fetchJson } from "./api.js";
import { createElement, createErrorParagraph, createParagraph, getElement, updateChildren } from "./dom.js";
import { formatIdentifier, formatUtc } from "./format.js";
import { createTriggerTable } from "./trigger-table.js";

function createCoverageSummary({ gps_time: gpsTime, utc, searching, segments, livetime_s: livetime, window }) {
  const state = segments.find((segment) => segment.start <= gpsTime && gpsTime < segment.end)?.state;
  const reason = state ? ` (${formatIdentifier(state)})` : ", which is outside this daemon's data";
  return createParagraph(
    createElement("b", {}, searching ? "The search was active" : "The search was inactive"),
    ` at ${formatUtc(utc, 1)} UTC${searching ? "" : reason}.`,
    livetime > 0 && ` Livetime: ${livetime.toFixed(0)} s of the ${2 * window} s on-source window.`,
  );
}

function createScoreSummary({ loudest, off_source_trials: trialCount, p_value: pValue }) {
  const louderTrialCount = Math.round(pValue * (trialCount + 1)) - 1;
  const comparison = loudest.statistic > loudest.threshold ? "above" : "below";
  return createParagraph(
    `The maximum score is ${loudest.statistic.toFixed(1)}, ${comparison} θ*.`,
    trialCount > 0 &&
      ` Of ${trialCount} off-source trials, ${louderTrialCount} reached that score (p = ${pValue.toPrecision(2)}).`,
  );
}

export async function submitLookback(event) {
  event.preventDefault();
  const container = getElement("lookback-result");
  try {
    const lookback = await fetchJson("lookback", Object.fromEntries(new FormData(event.target)));
    updateChildren(
      container,
      createCoverageSummary(lookback),
      lookback.loudest && createScoreSummary(lookback),
      lookback.triggers.length > 0 && createTriggerTable(lookback.triggers),
    );
  } catch (error) {
    const message = error instanceof HttpError ? error.message : "The daemon did not respond.";
    updateChildren(container, createErrorParagraph(message));
  }
}
