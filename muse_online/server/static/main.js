// Entry point: polls the daemon and renders the view that the URL fragment selects.

import { fetchJson, hasToken, setToken } from "./api.js";
import { getElement, updateChildren } from "./dom.js";
import { renderLiveView } from "./live-view.js";
import { submitLookback } from "./lookback.js";
import { renderAlertStatus, renderConnectionLost, renderSearchStatus } from "./status.js";
import { bindTriggerTableControls, refreshTriggerTable } from "./trigger-table.js";
import { refreshTriggerView } from "./trigger-view.js";

const POLL_INTERVAL_MS = 1000;
const SIGNIFICANT_TRIGGER_LIMIT = 20;
let lastResponseTimeMs = null;
let requestPoll = () => {};

/** Returns the percent-decoded text after `#prefix`, or null if the fragment has another prefix. */
function getFragmentValue(prefix) {
  if (!location.hash.startsWith(`#${prefix}`)) return null;
  // Unlike decodeURIComponent, URLSearchParams accepts a literal "%", but it needs "+" and "&" escaped.
  const escapedValue = location.hash.slice(prefix.length + 1).replace(/[+&]/g, encodeURIComponent);
  return new URLSearchParams(`value=${escapedValue}`).get("value");
}

/** Supports `#token=TOKEN` for displays without a keyboard. Browsers do not send the fragment to the server. */
function consumeFragmentToken() {
  const token = getFragmentValue("token=");
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

function setLoginVisible(isVisible) {
  getElement("login-form").hidden = !isVisible;
  document.querySelector("main").hidden = isVisible;
  updateChildren(getElement("login-error"), isVisible && hasToken() && "Invalid token.");
}

function submitLogin(event) {
  event.preventDefault();
  setToken(event.target.token.value);
  requestPoll();
}

async function refreshDashboard() {
  consumeFragmentToken();
  const status = await fetchJson("status");
  const triggerId = getFragmentValue("trigger/");
  lastResponseTimeMs = Date.now();
  setLoginVisible(false);
  getElement("live-view").hidden = Boolean(triggerId);
  getElement("trigger-view").hidden = !triggerId;
  const [{ triggers: significantTriggers }, overview] = await Promise.all([
    fetchJson("triggers", { order: "newest", max_far: status.alert_far_hz, limit: SIGNIFICANT_TRIGGER_LIMIT }),
    fetchJson("overview"),
    triggerId ? refreshTriggerView(triggerId, status) : refreshTriggerTable(status),
  ]);
  renderSearchStatus(status);
  renderAlertStatus(status, significantTriggers[0]);
  renderLiveView(overview, status, significantTriggers);
}

function handleRefreshError(error) {
  if (error.status === 401) {
    setLoginVisible(true);
  } else {
    console.warn(error);
    renderConnectionLost(lastResponseTimeMs);
  }
}

getElement("login-form").addEventListener("submit", submitLogin);
getElement("lookback-form").addEventListener("submit", submitLookback);
bindTriggerTableControls();
addEventListener("resize", () => requestPoll());
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  requestPoll();
});

while (true) {
  const pollRequested = new Promise((resolve) => (requestPoll = resolve));
  await refreshDashboard().catch(handleRefreshError);
  setTimeout(requestPoll, POLL_INTERVAL_MS);
  await pollRequested;
}
