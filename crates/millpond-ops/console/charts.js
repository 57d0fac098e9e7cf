// Which charts a pool or limiter has.

/**
 * @import {Chart, Events, Series} from "./chart.js"
 * @import {Detail} from "./store.js"
 * @import {Outcome, Status, Summary} from "./types.js"
 */
import { field, setField } from "./address.js";
import { chart, timeline } from "./chart.js";
import { h } from "./dom.js";
import { duration, number, rate } from "./format.js";
import { empty } from "./parts.js";
import { refresh, show, state } from "./store.js";
import { backlog } from "./verdict.js";

/** @type {Series[]} */
export const FLOW = [
  { label: "Arrivals", colour: "blue", read: (point) => point.arrival_rate },
  { label: "Goodput", colour: "green", read: (point) => point.goodput_rate, filled: true },
];

/** @type {Series} */
export const BACKLOG = {
  label: "Waiting",
  colour: "orange",
  read: ({ gauges }) => backlog(gauges),
  filled: true,
};

/** @type {[Outcome, string, string][]} */
const OUTCOMES = [
  ["succeeded", "Succeeded", "green"],
  ["failed", "Failed", "red"],
  ["rejected", "Rejected", "orange"],
  ["panicked", "Panicked", "pink"],
  ["timed_out", "Timed out", "purple"],
  ["expired", "Expired", "blue"],
  ["discarded", "Discarded", "brown"],
  ["cancelled", "Cancelled", "grey"],
  ["abandoned", "Abandoned", "ink"],
];

/**
 * @param {"queue_wait_seconds" | "run_time_seconds"} field
 * @returns {Series[]}
 */
const percentiles = (field) => [
  { label: "p50", colour: "blue", read: (point) => point[field]?.p50 },
  { label: "p95", colour: "purple", read: (point) => point[field]?.p95 },
  { label: "p99", colour: "pink", read: (point) => point[field]?.p99 },
];

/**
 * @param {boolean} isPool
 * @param {Summary[]} periods
 * @returns {Chart[]}
 */
export function chartsOf(isPool, periods) {
  const isAdaptive = periods.some(({ gauges }) => typeof gauges.adaptive_limit === "number");
  /** @type {Series[]} */
  const threads = [
    { label: isPool ? "Busy" : "In use", colour: "blue", read: (p) => p.mean_busy_threads, filled: true },
    { label: "Wasted", colour: "red", read: (p) => Math.min(p.mean_wasted_threads, p.mean_busy_threads) },
    // An adaptive pool keeps the threads of its widest experiment, which would dwarf the rest.
    { label: "Alive", colour: "purple", read: (p) => p.gauges.threads, limit: isAdaptive },
    { label: isAdaptive ? "Most" : "Limit", colour: "grey", read: (p) => p.gauges.max_threads, limit: true },
  ];
  if (isAdaptive) {
    threads.unshift({ label: "Adaptive limit", colour: "green", read: (p) => p.gauges.adaptive_limit });
  }
  /** @type {Series} */
  const capacity = { label: "Capacity", colour: "grey", read: (p) => p.gauges.queue_capacity, limit: true };
  /** @type {Series[]} */
  const outcomes = OUTCOMES.filter(
    ([name]) => name === "succeeded" || periods.some(({ counts }) => counts[name] > 0),
  ).map(([name, label, colour]) => ({ label, colour, read: (p) => p.counts[name] / p.seconds }));
  return [
    { title: "Arrivals and goodput", format: rate, series: FLOW, least: 4 },
    { title: "Queue", format: number, series: [BACKLOG, capacity], least: 4 },
    isPool
      ? { title: "Threads", format: number, series: threads, least: 4 }
      : { title: "Permits", format: number, series: threads.filter(({ label }) => label !== "Alive"), least: 4 },
    { title: "Wait time", format: duration, series: percentiles("queue_wait_seconds"), least: 0.001 },
    {
      title: isPool ? "Run time" : "Hold time",
      format: duration,
      series: percentiles("run_time_seconds"),
      least: 0.001,
    },
    { title: "Outcomes", format: rate, series: outcomes, least: 4 },
  ];
}

/** The periods that the charts can show, in seconds. */
const RANGES = [60, 300, 900];

/** An address that names no range keeps the one in use. */
export const rangeInAddress = () => RANGES.find((range) => field("range") === `${range / 60}m`) ?? state.range;

/** @param {number} range */
function rangeButton(range) {
  const onclick = () => {
    setField("range", `${range / 60}m`);
    show({ range });
    refresh();
  };
  const pressed = String(range === state.range);
  return h("button", { type: "button", "aria-pressed": pressed, onclick }, `${range / 60} min`);
}

/**
 * @param {Chart[]} all
 * @param {Summary[]} periods
 * @param {Events} events
 */
export function chartGrid(all, periods, events) {
  const line = timeline(periods, 30);
  return h(
    "div.charts",
    {},
    all.map((one) => chart(one, line, events)),
  );
}

/**
 * @param {Chart[]} all
 * @param {Summary[]} periods
 * @param {Events} events
 */
function activity(all, periods, events) {
  return h(
    "section.activity",
    { "aria-label": "Activity" },
    h(
      "header",
      {},
      h("h2", {}, "Activity"),
      h("div.segments", { role: "group", "aria-label": "Period" }, RANGES.map(rangeButton)),
    ),
    periods.length > 0
      ? chartGrid(all, periods, events)
      : h("div.card", {}, empty("No samples yet. The charts start with the first one.")),
  );
}

/**
 * @param {Status} status
 * @param {Detail} detail
 */
export function charts({ name, resource }, { periods, revisions }) {
  const since = state.diagnoses.get(name)?.since;
  return activity(chartsOf(resource === "pool", periods), periods, { revisions, since });
}

/**
 * Busy threads are not charted: Tokio reports a thread's work only when it parks, so a blocked one would read as idle.
 * @param {Summary[]} periods
 */
export const executorCharts = (periods) =>
  activity([{ title: "Queue", format: number, series: [BACKLOG], least: 4 }], periods, { revisions: [] });
