// How a pool, an executor or a job queue is doing, in a word and a colour. The service judges and ranks pools.

/** @import {Executor, Gauges, JobQueue, Status, Summary} from "./types.js" */
import { count, duration, words } from "./format.js";
import { printable } from "./job-parts.js";
import { severityTone, subjectOf } from "./parts.js";
import { state } from "./store.js";

/** @typedef {{tone: string, label: string}} Verdict */

/** @type {Record<string, string | undefined>} */
const TONES = { critical: "bad", warning: "warn", none: "good" };

/** Jobs that have waited this long, while none of their kind runs, seem to have no worker. */
const UNCLAIMED_SECONDS = 10;

/** @type {Record<string, string | undefined>} */
const LABELS = {
  "downstream-wait": "Waiting downstream",
  "cpu-saturated": "CPU saturated",
  "no-data": "No data yet",
  unknown: "Backed up",
};

/** @param {string} verdict The service's word, or a cause. */
export const labelOf = (verdict) => LABELS[verdict] ?? words(verdict);

/**
 * @param {ReturnType<typeof subjectOf>} subject
 * @returns {(name: string) => typeof state.alerts}
 */
const alertsAbout = (subject) => (name) =>
  state.alerts.filter((alert) => alert.name === name && subjectOf(alert) === subject);

export const alertsOf = alertsAbout("pool");
export const queueAlerts = alertsAbout("jobs");
export const executorAlerts = alertsAbout("executor");

/**
 * @param {Status} status
 * @returns {Verdict}
 */
export function verdictOf({ name }) {
  const { verdict = "no-data", concern = "idle" } = state.diagnoses.get(name) ?? {};
  return { tone: TONES[concern] ?? "idle", label: labelOf(verdict) };
}

/**
 * `why` is `null` unless it hurts.
 * @param {Executor} executor
 * @returns {Verdict & {why: string?}}
 */
export function executorVerdict({ name, scheduling_delay_seconds: delay }) {
  const [alert] = executorAlerts(name);
  if (!alert)
    return {
      why: null,
      ...(delay === null ? { tone: "idle", label: "Not probed" } : { tone: "good", label: "Healthy" }),
    };
  return { tone: severityTone(alert.severity), label: alert.recovering ? "Recovering" : "Blocked", why: alert.summary };
}

/** @param {Executor} executor */
export const executorHurts = (executor) => executorVerdict(executor).why !== null;

/** @param {Status} status */
export const hurts = (status) => ["bad", "warn"].includes(verdictOf(status).tone);

/** @param {Status[]} all */
export function worstFirst(all) {
  /** @param {Status} status */
  const rank = ({ name }) => state.diagnoses.get(name)?.rank ?? all.length;
  return [...all].sort((a, b) => rank(a) - rank(b));
}

/**
 * Why it hurts and what to do. Alerts also fire where there is no backlog to diagnose.
 * @param {Status} status
 */
export function explain(status) {
  const diagnosis = state.diagnoses.get(status.name);
  const [alert] = alertsOf(status.name);
  if (status.state === "paused" && diagnosis?.cause === "healthy") {
    return { why: "It is paused, so no task starts.", advice: "Resume it." };
  }
  if (alert && diagnosis?.cause === "healthy") return { why: alert.summary, advice: null };
  const advice = hurts(status) ? diagnosis?.advice : null;
  return { why: diagnosis?.summary ?? "There are no samples yet.", advice };
}

/**
 * A queue has no diagnosis, so this also says why it hurts. `why` is `null` if it does not.
 * @param {JobQueue} queue
 * @returns {Verdict & {why: string?}}
 */
export function queueVerdict({ name, error, kinds, paused_kinds: paused }) {
  const [alert] = queueAlerts(name);
  if (alert) {
    return {
      tone: severityTone(alert.severity),
      label: alert.recovering ? "Recovering" : words(alert.rule),
      why: alert.summary,
    };
  }
  if (error) return { tone: "warn", label: "Unreadable", why: `The store cannot be read: ${error}.` };
  const unclaimed = kinds.find(
    (kind) => !kind.paused && kind.running === 0 && kind.oldest_wait_seconds >= UNCLAIMED_SECONDS,
  );
  if (unclaimed) {
    const { kind, waiting, oldest_wait_seconds: oldest } = unclaimed;
    const why =
      `“${printable(kind)}” has ${count(waiting, "job")} waiting, for up to ${duration(oldest)}, and none running. ` +
      "Check that a worker handles that kind, and has room.";
    return { tone: "warn", label: "Unclaimed", why };
  }
  if (paused.length > 0) {
    const others = paused.length > 1 ? ` The same goes for ${count(paused.length - 1, "other kind")}.` : "";
    const why = `“${printable(paused[0])}” is paused, so none of its jobs starts.${others}`;
    return { tone: "warn", label: "Paused", why };
  }
  return { tone: "good", label: "Healthy", why: null };
}

/** @param {JobQueue} queue */
export const queueHurts = (queue) => queueVerdict(queue).why !== null;

/**
 * Tasks a second that found no room or no time.
 * @param {Summary} period
 */
export function turnedAway({ counts, seconds }) {
  return seconds > 0 ? (counts.rejected + counts.discarded + counts.expired) / seconds : 0;
}

/**
 * Tasks a second whose caller left.
 * @param {Summary} period
 */
export function givenUp({ counts, seconds }) {
  return seconds > 0 ? (counts.cancelled + counts.unwanted) / seconds : 0;
}

/**
 * The percentage of the busy threads' time that nobody had a use for.
 * @param {Summary} period
 */
export function wastedPercent({ mean_wasted_threads: wasted, mean_busy_threads: busy }) {
  return wasted > 0 ? Math.round((100 * wasted) / Math.max(busy, wasted)) : 0;
}

/**
 * Everything that waits: in the queue, for room in it, or in a job store.
 * @param {Gauges} gauges
 */
export const backlog = ({ queued, waiters, jobs_waiting }) => queued + waiters + jobs_waiting;
