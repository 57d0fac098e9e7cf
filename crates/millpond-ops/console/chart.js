// Line charts and sparklines. Positions are shares of the plot, so nothing is measured.

/** @import {Revision, Summary} from "./types.js" */
import { h } from "./dom.js";
import { clock } from "./format.js";
import { changeText } from "./parts.js";
import { show, state } from "./store.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} colour
 * @property {(point: Summary) => number | null | undefined} read
 * @property {boolean} [filled]
 * @property {boolean} [limit] Dashed, and off the scale while the rest are far below it.
 *
 * @typedef {object} Chart
 * @property {string} title
 * @property {(value: number | null | undefined) => string} format
 * @property {Series[]} series
 * @property {number} least The lowest that the top of the axis may be.
 *
 * The changes that a chart marks, and when trouble began and ended.
 * @typedef {{revisions: Revision[], since?: string?, until?: string?}} Events
 *
 * @typedef {{points: Summary[], times: number[], start: number, end: number}} Timeline
 */

/**
 * @param {Summary[]} points
 * @param {number} seconds The least that it spans.
 * @returns {Timeline}
 */
export function timeline(points, seconds) {
  const times = points.map(({ time }) => Date.parse(time ?? ""));
  const end = times[times.length - 1];
  return { points, times, start: Math.min(times[0], end - seconds * 1000), end };
}

/**
 * @param {Timeline} line
 * @param {number} time
 */
const across = ({ start, end }, time) => (100 * (time - start)) / (end - start);

/**
 * @param {Timeline} line
 * @param {number} time
 */
function nearest({ times }, time) {
  const distances = times.map((other) => Math.abs(other - time));
  return distances.indexOf(Math.min(...distances));
}

/**
 * @param {Timeline} line
 * @param {Series[]} series
 */
function highest({ points }, series) {
  return Math.max(0, ...series.flatMap(({ read }) => points.map((point) => read(point) ?? 0)));
}

/**
 * The paths of some series. A missing value leaves a gap, and a lone one a dot.
 * @param {Timeline} line
 * @param {Series[]} series
 * @param {number} top
 */
function paths(line, series, top) {
  const drawn = [...series].reverse().flatMap(({ read, colour, filled, limit }) => {
    /** @type {[string, string][][]} */
    const runs = [[]];
    line.points.forEach((point, i) => {
      const value = read(point);
      if (typeof value !== "number" || value > top) runs.push([]);
      else runs[runs.length - 1].push([across(line, line.times[i]).toFixed(2), (100 - (100 * value) / top).toFixed(1)]);
    });
    const whole = runs.filter((run) => run.length > 0);
    const stroke = whole.map((run) => `M${run.join("L")}h0`).join("");
    const area = whole.map((run) => `M${run[0][0]},100L${run.join("L")}V100Z`).join("");
    return [
      filled && h("path.area", { class: colour, d: area }),
      h(limit ? "path.line.limit" : "path.line", { class: colour, d: stroke }),
    ];
  });
  return h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, drawn);
}

/**
 * @param {Summary[]} points
 * @param {Series[]} series
 * @param {number} least
 */
export function sparkline(points, series, least) {
  const line = timeline(points, 30);
  const top = Math.max(least, highest(line, series));
  return h("svg.sparkline", { "aria-hidden": "true" }, paths(line, series, top));
}

/**
 * Round values from 0 to at least `most`.
 * @param {number} most
 */
function valueTicks(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * ([1, 2, 5].find((n) => n * unit * 4 >= most) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, i) => i * step);
}

/** @param {Timeline} line */
function timeTicks(line) {
  // An incident may last for hours.
  const span = line.end - line.start;
  const seconds = [20, 30, 60, 120].find((n) => n * 3500 >= span) ?? 300 * Math.ceil(span / 3500 / 300);
  const ticks = [];
  for (let time = line.end - (line.end % (seconds * 1000)); time > line.start; time -= seconds * 1000) {
    if (across(line, time) < 94) ticks.push(time);
  }
  return ticks;
}

/**
 * What moves the cursor: the pointer, or the arrow keys.
 * @param {Timeline} line
 * @param {number} at The index that it is on.
 */
function steering(line, at) {
  const last = line.times.length - 1;
  /** @param {PointerEvent & {currentTarget: Element}} event */
  const point = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    show({ cursor: line.start + ((clientX - left) / width) * (line.end - line.start) });
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const step = event.shiftKey ? 10 : 1;
    const to = { ArrowLeft: at - step, ArrowRight: at + step, Home: 0, End: last }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    show({ cursor: line.times[Math.max(0, Math.min(last, to))] });
  };
  const leave = () => queueMicrotask(() => show({ cursor: null }));
  /** @param {PointerEvent} event A finger leaves as it lifts, which is when the figures can be read. */
  const onpointerleave = (event) => event.pointerType === "mouse" && leave();
  /** @param {FocusEvent & {relatedTarget: Element?}} event */
  const onblur = (event) => event.relatedTarget?.matches(".plot") || leave();
  return { onpointermove: point, onpointerdown: point, onpointerleave, onblur, onkeydown };
}

/**
 * @param {Timeline} line
 * @param {Revision[]} revisions
 */
function marks(line, revisions) {
  const placed = revisions
    .map((revision) => ({ ...revision, x: across(line, Date.parse(revision.time)) }))
    .filter(({ x, differences }) => x >= 0 && x <= 100 && differences.length > 0);
  return placed.map(({ revision, differences, x }, i) => {
    const what = differences.map(changeText);
    const crowded = placed[i + 1]?.x - x < 7;
    return h(
      "g.mark",
      { key: revision },
      h("title", {}, `Revision ${revision}: ${what.join(", ")}`),
      h("line", { x1: `${x}%`, x2: `${x}%`, y1: -2, y2: "100%" }),
      !crowded && h("text", { x: `${x}%`, y: -6 }, `r${revision}`),
    );
  });
}

/**
 * Shades the time of trouble.
 * @param {Timeline} line
 * @param {string} since
 * @param {string?} [until]
 */
function troubleMark(line, since, until) {
  const x = Math.min(across(line, Date.parse(since)), 100);
  const end = until ? Math.min(across(line, Date.parse(until)), 100) : 100;
  const from = `${Math.max(x, 0)}%`;
  return h(
    "g.trouble",
    {},
    h("title", {}, `Trouble began at ${clock(since)}`),
    h("rect", { x: from, width: `${Math.max(end - Math.max(x, 0), 0)}%`, height: "100%" }),
    x >= 0 && h("line", { x1: from, x2: from, y1: 0, y2: "100%" }),
    h("text", { class: x > 70 && "before", x: from, dx: x > 70 ? -4 : 4, y: 11 }, "trouble"),
  );
}

/**
 * The legend gives the values at the cursor, or else the latest.
 * @param {Chart} chart
 * @param {Timeline} line
 * @param {Events} events
 */
export function chart({ title, format, series, least }, line, { revisions, since, until }) {
  const data = highest(
    line,
    series.filter(({ limit }) => !limit),
  );
  const all = highest(line, series);
  const ticks = valueTicks(Math.max(least, all <= data * 4 ? all : data));
  const top = ticks[ticks.length - 1];
  const at = nearest(line, state.cursor ?? line.end);
  const x = `${across(line, line.times[at])}%`;
  /** @param {number} value */
  const down = (value) => `${100 - (100 * value) / top}%`;

  const legend = series.map(({ label, colour, read, limit }) =>
    h(
      "li",
      { key: label },
      h(limit ? "i.limit" : "i", { class: colour }),
      `${label} `,
      h("b", {}, format(read(line.points[at]))),
    ),
  );
  const dots = series.map(({ read, colour, limit }) => {
    const value = read(line.points[at]);
    return !limit && typeof value === "number" && h("circle", { class: colour, cx: x, cy: down(value), r: 3.5 });
  });
  const label = `${title}. The arrow keys move through time.`;
  return h(
    "figure.card.chart",
    { key: title, "aria-label": title },
    h("figcaption", {}, h("h3", {}, title), state.cursor !== null && h("time", {}, clock(line.times[at]))),
    h(
      "svg.plot",
      { tabindex: 0, role: "img", "aria-label": label, ...steering(line, at) },
      ticks.map((value) =>
        h(
          "g.tick",
          {},
          h("line", { x1: 0, x2: "100%", y1: down(value), y2: down(value) }),
          h("text", { x: -8, y: down(value), dy: 4 }, format(value)),
        ),
      ),
      timeTicks(line).map((time) => h("text.time", { x: `${across(line, time)}%`, y: "100%", dy: 17 }, clock(time))),
      paths(line, series, top),
      since && troubleMark(line, since, until),
      marks(line, revisions),
      state.cursor !== null && h("g.cursor", {}, h("line", { x1: x, x2: x, y1: 0, y2: "100%" }), dots),
    ),
    h("ul.legend", {}, legend),
  );
}
