// DOM helpers. Strings are inserted as text nodes and never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

/** Flattens `children` by one level and omits falsy values other than 0. */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const createParagraph = (...children) => createElement("p", {}, ...children);
export const createMutedParagraph = (...children) => createElement("p", { className: "muted" }, ...children);
export const createErrorParagraph = (message) => createElement("p", { className: "error" }, message);
export const createCard = (...children) => createElement("div", { className: "card" }, ...children);

/** Replaces the children of `parent` only if they differ, so that a refresh preserves selections and clicks. */
export function updateChildren(parent, ...children) {
  const container = createElement("div", {}, ...children);
  if (container.innerHTML !== parent.innerHTML) parent.replaceChildren(...container.childNodes);
}

/** Returns the entries of a `<dl>`. */
export function createMetrics(valuesByLabel) {
  return Object.entries(valuesByLabel).map(([label, value]) =>
    createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, value)),
  );
}

export const getDetectorClass = (detectorIndex) => `detector-${detectorIndex % 3}`;

export function createChartLabel(name, colourClass, ...children) {
  return createElement("div", { className: `chart-label ${colourClass}` }, createElement("b", {}, name), ...children);
}

export function createTriggerLink(trigger, ...children) {
  return createElement("a", { href: `#trigger/${encodeURIComponent(trigger.id)}` }, ...children);
}
