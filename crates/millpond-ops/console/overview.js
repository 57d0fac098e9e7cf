// Every pool and limiter, worst first, and every job queue.

/** @import {Executor, JobQueue, Overview, Status} from "./types.js" */
import { sparkline } from "./chart.js";
import { BACKLOG, FLOW } from "./charts.js";
import { h } from "./dom.js";
import { executorsCard } from "./executor.js";
import { bytes, count, duration, moment, number, rate } from "./format.js";
import { jobsCard } from "./jobs.js";
import {
  addressOf,
  alertAddress,
  alertList,
  badge,
  card,
  empty,
  executorAddress,
  fact,
  linkTo,
  table,
  tag,
  warnings,
} from "./parts.js";
import { state, statuses } from "./store.js";
import {
  backlog,
  executorHurts,
  executorVerdict,
  explain,
  givenUp,
  hurts,
  queueAlerts,
  queueHurts,
  queueVerdict,
  turnedAway,
  verdictOf,
  wastedPercent,
  worstFirst,
} from "./verdict.js";

/** The most pools, and the most job queues, that are explained above the table. */
const EXPLAINED = 3;
/** Jobs that have waited for less than this are only passing through. */
const BACKLOG_SECONDS = 1;

/** The table's rows as last drawn. */
let order = /** @type {string[]} */ ([]);

/** @param {Overview} overview */
export function overviewPage(overview) {
  const all = worstFirst(statuses(overview));
  const hurting = all.filter(hurts);
  const queues = overview.jobs.filter(queueHurts);
  const blocked = overview.executors.filter(executorHurts);
  const troubles = [
    ...hurting.slice(0, EXPLAINED).map(trouble),
    ...blocked.slice(0, EXPLAINED).map(executorTrouble),
    ...queues.slice(0, EXPLAINED).map(queueTrouble),
  ];
  const watched = all.length + overview.executors.length + overview.jobs.length;
  const title = headline(watched, hurting.length + blocked.length + queues.length, overview.jobs);
  return h(
    "main",
    { key: "overview" },
    h("header.title", {}, h("h1", { tabindex: -1 }, title)),
    troubles.length > 0 && h("div.troubles", {}, troubles),
    card(
      "Pools and limiters",
      h("span.muted", {}, "Figures: last 10 s. Lines: last 2 min."),
      all.length > 0 ? poolTable(all) : empty("Add a pool to the config, or register one from code."),
    ),
    executorsCard(overview.executors),
    overview.jobs.map(jobsCard),
    h(
      "div.pair",
      {},
      card("Firing alerts", null, state.alerts.length > 0 ? alertList(state.alerts, true) : empty("None.")),
      service(overview),
    ),
  );
}

/**
 * @param {number} all
 * @param {number} hurting
 * @param {JobQueue[]} queues
 */
function headline(all, hurting, queues) {
  if (all === 0) return "No pools yet";
  const behind = queues.filter((queue) => queue.oldest_wait_seconds >= BACKLOG_SECONDS);
  const waiting = behind.reduce((sum, queue) => sum + queue.waiting, 0);
  const parts = [
    hurting > 0 && `${hurting} of ${all} ${hurting === 1 ? "needs" : "need"} attention`,
    waiting > 0 && `${count(waiting, "job")} ${waiting === 1 ? "is" : "are"} waiting`,
  ];
  return parts.filter(Boolean).join("; ") || "Nothing is backed up";
}

/** @param {JobQueue} queue */
function queueTrouble(queue) {
  const verdict = queueVerdict(queue);
  const href = alertAddress(queue.name, queueAlerts(queue.name)[0]);
  return h(
    "article.card.verdict",
    { key: `jobs ${queue.name}`, class: verdict.tone },
    h("header", {}, h("h2", {}, h("a.name", { href }, `Jobs: ${queue.name}`)), badge(verdict)),
    h("p.why", {}, verdict.why),
    h("a.more", { href }, "Open these jobs →"),
  );
}

/** @param {Executor} executor */
function executorTrouble(executor) {
  const verdict = executorVerdict(executor);
  const href = executorAddress(executor.name);
  return h(
    "article.card.verdict",
    { key: `executor ${executor.name}`, class: verdict.tone },
    h("header", {}, h("h2", {}, h("a.name", { href }, executor.name)), badge(verdict)),
    h("p.why", {}, verdict.why),
    h("a.more", { href }, "Open this executor →"),
  );
}

/** @param {Status} status */
function trouble(status) {
  const verdict = verdictOf(status);
  const { why, advice } = explain(status);
  return h(
    "article.card.verdict",
    { key: status.name, class: verdict.tone },
    h("header", {}, h("h2", {}, linkTo(status.name)), badge(verdict)),
    h("p.why", {}, why),
    advice && h("p.advice", {}, h("b", {}, "What to do"), advice),
    h("a.more", { href: addressOf(status.name) }, `Open this ${status.resource} →`),
  );
}

/** @param {Status[]} all */
function poolTable(all) {
  // Rows do not move from under the pointer.
  if (matchMedia("(hover: hover)").matches && document.querySelector(".pools tbody:hover")) {
    /** @param {Status} status */
    const place = ({ name }) => (order.includes(name) ? order.indexOf(name) : order.length);
    all = [...all].sort((a, b) => place(a) - place(b));
  }
  order = all.map(({ name }) => name);
  const columns = [
    "Name",
    "Verdict",
    "In → goodput",
    "Waiting",
    ">Busy",
    ">Wasted",
    ">Wait p99",
    ">Run p99",
    ">Turned away",
    ">Cancelled",
  ];
  return h("div.pools", {}, table(columns, all.map(row)));
}

/**
 * @param {number} figure
 * @param {(figure: number) => string} format
 */
const loss = (figure, format) => h(figure > 0 ? "span.loss" : "span.muted", {}, format(figure));

/** @param {Status} status */
function row(status) {
  const { name, gauges, recent } = status;
  const periods = state.trends.get(name)?.periods ?? [];
  const cells = [
    [linkTo(name), status.resource === "limiter" && tag("limiter"), status.critical && tag("critical")],
    badge(verdictOf(status)),
    h("div.trend", {}, sparkline(periods, FLOW, 1), `${number(recent.arrival_rate)} → ${rate(recent.goodput_rate)}`),
    h("div.trend", {}, sparkline(periods, [BACKLOG], 10), number(backlog(gauges))),
    `${number(recent.mean_busy_threads)} of ${gauges.adaptive_limit ?? gauges.max_threads ?? "∞"}`,
    loss(wastedPercent(recent), (percent) => `${percent}%`),
    duration(recent.queue_wait_seconds?.p99),
    duration(recent.run_time_seconds?.p99),
    loss(turnedAway(recent), rate),
    loss(givenUp(recent), rate),
  ];
  return { key: name, cells };
}

/** @param {string?} error */
const problem = (error) => error && h("pre", {}, error);

/** @param {number} share Of the cgroup's periods, those in which the CPU quota ran out. */
const throttling = (share) =>
  fact("Throttled", h(share > 0 ? "span.loss" : "span", {}, `${number(100 * share)}%`), " of the CPU quota's periods");

/** @param {Overview} overview */
function service({ health, process, downstream }) {
  const { source } = health;
  const failing = { tone: "bad", label: "Failing" };
  return card(
    "Service",
    null,
    h(
      "dl.facts",
      {},
      source
        ? fact(
            "Config",
            badge(source.error ? failing : { tone: "good", label: "Following" }),
            " ",
            h("code", {}, source.name),
            source.failing_since && h("span.muted", {}, ` since ${moment(source.failing_since)}`),
            problem(source.error),
          )
        : fact("Config", "None; code sets everything"),
      health.history_file_error && fact("History file", badge(failing), problem(health.history_file_error)),
      health.problems.map((text) => fact("Problem", badge(failing), problem(text))),
      fact("CPU", `${number(process.cpu_cores)} of ${number(process.cpu_quota_cores)} cores`),
      process.cpu_throttled_share !== null && throttling(process.cpu_throttled_share),
      fact("Memory", bytes(process.memory_bytes)),
      downstream.map(({ name, value, saturated_at }) =>
        fact(
          `Gauge ${name}`,
          `${number(value)}, full from ${number(saturated_at)} `,
          value >= saturated_at && badge({ tone: "warn", label: "Saturated" }),
        ),
      ),
      health.notifiers.map(({ name, sent, error }) =>
        fact(`Notifier ${name}`, `${number(sent)} sent `, error && badge(failing), problem(error)),
      ),
    ),
    warnings(health.warnings),
  );
}
