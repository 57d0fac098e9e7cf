// How a pool or a job queue is doing, in a word and a colour.

/** @import {Gauges, JobQueue, Status, Summary} from "./types.js" */
import { count, duration, words } from "./format.js";
import { printable } from "./job-parts.js";
import { isAboutJobs } from "./parts.js";
import { state } from "./store.js";

/** @typedef {{tone: string, label: string}} Verdict */

/** Worst first. */
const TONES = ["bad", "warn", "good", "idle"];

/** Jobs that have waited this long, while none of their kind runs, seem to have no worker. */
const UNCLAIMED_SECONDS = 10;

/** @type {Record<string, string | undefined>} */
const CAUSES = {
  "downstream-wait": "Waiting downstream",
  "cpu-saturated": "CPU saturated",
  unknown: "Backed up",
};

/** @param {string} name */
export const alertsOf = (name) => state.alerts.filter((alert) => alert.name === name && !isAboutJobs(alert));

/** @param {string} name */
export const queueAlerts = (name) => state.alerts.filter((alert) => alert.name === name && isAboutJobs(alert));

/**
 * @param {Status} status
 * @returns {Verdict}
 */
export function verdictOf(status) {
  const cause = state.diagnoses.get(status.name)?.cause;
  const alerts = alertsOf(status.name);
  const urgent = alerts.some(({ severity }) => severity === "critical");
  const tone = urgent ? "bad" : "warn";
  if (status.state === "terminated") return { tone: "idle", label: "Terminated" };
  if (status.state === "paused") return { tone, label: "Paused" };
  if (!cause || !status.recent.time) return { tone: "idle", label: "No data yet" };
  if (cause !== "healthy") {
    const grave = ["stalled", "failing"].includes(cause) || status.critical || turnedAway(status.recent) > 0;
    return { tone: grave ? "bad" : tone, label: CAUSES[cause] ?? words(cause) };
  }
  if (alerts.length > 0) return { tone, label: words(alerts[0].rule) };
  if (status.state !== "running") return { tone: "idle", label: words(status.state) };
  return status.in_use ? { tone: "good", label: "Healthy" } : { tone: "idle", label: "Unused" };
}

/** @param {Status} status */
export const hurts = (status) => ["bad", "warn"].includes(verdictOf(status).tone);

/**
 * Ties go by name and not by a live figure, so that rows keep still.
 * @param {Status[]} all
 */
export function worstFirst(all) {
  /** @param {Status} status */
  const rank = (status) => TONES.indexOf(verdictOf(status).tone) * 2 + (status.critical ? 0 : 1);
  return [...all].sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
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
    return { tone: alert.severity === "critical" ? "bad" : "warn", label: words(alert.rule), why: alert.summary };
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
