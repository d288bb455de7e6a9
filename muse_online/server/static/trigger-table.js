// The trigger table, newest first, with filters and pagination.

import { HttpError, fetchJson } from "./api.js";
import {
  createElement,
  createErrorParagraph,
  createMutedParagraph,
  createTriggerLink,
  getElement,
  updateChildren,
} from "./dom.js";
import { formatIdentifier, formatTriggerFar, formatUtc } from "./format.js";

const PAGE_SIZE = 10;
const CELL_RENDERERS = {
  UTC: createTimeLink,
  "False-alarm rate": formatTriggerFar,
  SNR: (trigger) => trigger.snr.toFixed(0),
  Score: (trigger) => trigger.statistic.toFixed(1),
  Frequency: (trigger) => `${trigger.central_frequency.toFixed(0)} Hz`,
  Duration: (trigger) => `${trigger.duration.toFixed(2)} s`,
  Flags: formatFlags,
};

let filters = {};
let cursorStack = [];
let nextCursor = null;
let alertFarHz = 0;
let latestRequestId = 0;

function createTimeLink(trigger) {
  const [date, time] = formatUtc(trigger.utc, 1).split(" ");
  return createTriggerLink(trigger, createElement("span", { className: "date" }, `${date} `), time);
}

function formatFlags(trigger) {
  const flags = [
    trigger.significant && "significant",
    !trigger.final && "preliminary",
    trigger.detectors.length === 1 && "single detector",
    ...trigger.flags,
  ];
  return flags.filter(Boolean).map(formatIdentifier).join(", ");
}

function createRow(trigger) {
  const cells = Object.values(CELL_RENDERERS).map((renderCell) => createElement("td", {}, renderCell(trigger)));
  return createElement("tr", { className: trigger.significant ? "significant" : "" }, cells);
}

export function createTriggerTable(triggers) {
  const headings = Object.keys(CELL_RENDERERS).map((heading) => createElement("th", {}, heading));
  const header = createElement("thead", {}, createElement("tr", {}, headings));
  return createElement("table", {}, header, createElement("tbody", {}, triggers.map(createRow)));
}

/** Returns the response of GET /triggers, or an empty page with a `validationError` if a filter is invalid. */
async function fetchPage() {
  const { "min-ifar": minIfar, start, end } = filters; // IFAR: inverse false-alarm rate, in seconds
  const maxFarHz = minIfar === "significant" ? alertFarHz : minIfar && 1 / minIfar;
  const parameters = { order: "newest", limit: PAGE_SIZE, max_far: maxFarHz, start, end, cursor: cursorStack.at(-1) };
  try {
    return await fetchJson("triggers", parameters);
  } catch (error) {
    if (error instanceof HttpError && error.status === 422) return { triggers: [], validationError: error.message };
    throw error;
  }
}

function createPageContent({ triggers, validationError }) {
  if (validationError) return createErrorParagraph(validationError);
  if (triggers.length) return createTriggerTable(triggers);
  const hasFilters = Object.values(filters).some(Boolean);
  return createMutedParagraph(hasFilters ? "No triggers match the filters." : "No triggers yet.");
}

/** Without `status`, uses the alert threshold of the previous call. */
export async function refreshTriggerTable(status) {
  alertFarHz = status?.alert_far_hz ?? alertFarHz;
  const requestId = ++latestRequestId;
  const page = await fetchPage();
  if (requestId !== latestRequestId) return;
  updateChildren(getElement("trigger-table"), createPageContent(page));
  nextCursor = page.next_cursor;
  getElement("older-button").disabled = !nextCursor;
  getElement("newer-button").disabled = !cursorStack.length;
}

function loadPage(cursors) {
  cursorStack = cursors;
  refreshTriggerTable().catch(() => {}); // The next poll reports connection errors.
}

function applyFilters({ currentTarget: form }) {
  filters = Object.fromEntries(Array.from(new FormData(form), ([name, value]) => [name, value.trim()]));
  loadPage([]);
}

export function bindTriggerTableControls() {
  getElement("filter-form").addEventListener("change", applyFilters);
  getElement("older-button").addEventListener("click", () => loadPage([...cursorStack, nextCursor]));
  getElement("newer-button").addEventListener("click", () => loadPage(cursorStack.slice(0, -1)));
}
