// SVG charts in pixel coordinates, so that the font size does not depend on the chart size.

const MARGIN_PX = { left: 48, right: 14, top: 6, bottom: 20 };
const SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

export const SPECTROGRAM_FREQUENCY_AXIS = { min: 0, max: 2048, ticks: [[0, "0"], [1000, "1 kHz"], [2000, "2 kHz"]] };

function createSvgElement(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

export const createChartSvg = (label) => createSvgElement("svg", { class: "chart", role: "img", "aria-label": label });

export function formatPowerOfTen(exponent) {
  const digits = Array.from(`${Math.abs(exponent)}`, (digit) => SUPERSCRIPT_DIGITS[digit]).join("");
  return `10${exponent < 0 ? "⁻" : ""}${digits}`;
}

/** Returns [value, label] ticks from 0 to `max`, with a step of 1, 2 or 5 times a power of ten. */
export function computeLinearTicks(max) {
  const decade = 10 ** Math.floor(Math.log10(max / 4));
  const step = decade * [1, 2, 5, 10].find((factor) => 4 * decade * factor >= max);
  const values = Array.from({ length: Math.floor(max / step) + 1 }, (_, index) => index * step);
  return values.map((value) => [value, `${Number(value.toPrecision(3))}`]);
}

/** Returns a function that maps a value on the axis to a pixel coordinate, clamped to the axis. */
function createScale({ min, max, transform = Number }, startPx, endPx) {
  return (value) => {
    const fraction = (transform(value) - transform(min)) / (transform(max) - transform(min));
    return startPx + (endPx - startPx) * Math.min(Math.max(fraction, 0), 1);
  };
}

const getVisibleTicks = ({ min, max, ticks }) => ticks.filter(([value]) => value >= min && value <= max);

export class Chart {
  #svg;
  #plotArea;
  #scaleX;
  #scaleY;

  /** Clears `svg` and draws the grid. An axis is {min, max, ticks: [[value, label]], transform (optional)}. */
  constructor(svg, xAxis, yAxis) {
    const { width, height } = svg.getBoundingClientRect();
    const { left, top } = MARGIN_PX;
    const right = Math.max(width - MARGIN_PX.right, left);
    const bottom = height - MARGIN_PX.bottom;
    this.#svg = svg;
    this.#plotArea = { left, right, top, bottom };
    this.#scaleX = createScale(xAxis, left, right);
    this.#scaleY = createScale(yAxis, bottom, top);

    svg.replaceChildren();
    for (const [value, label] of getVisibleTicks(xAxis)) {
      this.#appendPath("grid", `M${this.#scaleX(value)} ${top}V${bottom}`);
      this.#appendText(label, { x: this.#scaleX(value), y: height - 5, "text-anchor": "middle" });
    }
    for (const [value, label] of getVisibleTicks(yAxis)) {
      this.#appendPath("grid", `M${left} ${this.#scaleY(value)}H${right}`);
      this.#appendText(label, { x: left - 6, y: this.#scaleY(value) + 4, "text-anchor": "end" });
    }
  }

  /** A null in `yValues` leaves a gap in the line. */
  drawLine(xValues, yValues, className = "") {
    const commands = yValues.map((y, index) => {
      if (y === null) return "";
      const isSegmentStart = index === 0 || yValues[index - 1] === null;
      return `${isSegmentStart ? "M" : "L"}${this.#formatPoint(xValues[index], y)}`;
    });
    this.#appendPath(className, commands.join(""));
  }

  drawMarkers(points) {
    this.#appendPath("markers", points.map(([x, y]) => `M${this.#formatPoint(x, y)}h0`).join(""));
  }

  drawRectangles(rectangles, className) {
    const commands = rectangles.map(({ xMin, xMax, yMin, yMax }) =>
      `M${this.#formatPoint(xMin, yMin)}V${this.#scaleY(yMax)}H${this.#scaleX(xMax)}V${this.#scaleY(yMin)}Z`,
    );
    this.#appendPath(className, commands.join(""));
  }

  drawReferenceLine(y, label) {
    const { left, right } = this.#plotArea;
    this.#appendPath("reference-line", `M${left} ${this.#scaleY(y)}H${right}`);
    this.#appendText(label, { class: "annotation", x: left + 6, y: this.#scaleY(y) - 5 });
  }

  drawImage(url) {
    const { left, right, top, bottom } = this.#plotArea;
    const bounds = { x: left, y: top, width: right - left, height: bottom - top };
    this.#svg.append(createSvgElement("image", { href: url, ...bounds, preserveAspectRatio: "none" }));
  }

  #formatPoint(x, y) {
    return `${this.#scaleX(x).toFixed(1)} ${this.#scaleY(y).toFixed(1)}`;
  }

  #appendPath(className, pathData) {
    this.#svg.append(createSvgElement("path", { class: className, d: pathData }));
  }

  #appendText(text, attributes) {
    this.#svg.append(createSvgElement("text", attributes, text));
  }
}
