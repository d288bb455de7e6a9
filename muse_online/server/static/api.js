// Client for the daemon's HTTP API.

const JSON_TIMEOUT_MS = 5000;

export class HttpError extends Error {
  /** `detail` is a message, or FastAPI's list of validation errors. */
  constructor(status, detail) {
    super(Array.isArray(detail) ? detail[0].msg : detail);
    this.status = status;
  }
}

export const hasToken = () => Boolean(sessionStorage.token);

/** Stores `token` for this tab. Characters other than printable ASCII are replaced, since `fetch` rejects some. */
export function setToken(token) {
  sessionStorage.token = token.trim().replace(/[^ -~]/g, "?");
}

/** Omits falsy `parameters`. Throws `HttpError` unless the status is 2xx. */
async function sendRequest(path, parameters, signal) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`${path}?${query}`, { headers, signal, cache: "no-store" });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new HttpError(response.status, body.detail ?? response.statusText);
}

export async function fetchJson(path, parameters = {}) {
  const response = await sendRequest(path, parameters, AbortSignal.timeout(JSON_TIMEOUT_MS));
  return response.json();
}

export async function fetchBlob(path) {
  const response = await sendRequest(path, {});
  return response.blob();
}

/** Rejection handler that returns null for a 404 and rethrows any other error. */
export function ignoreNotFound(error) {
  if (error.status === 404) return null;
  throw error;
}
