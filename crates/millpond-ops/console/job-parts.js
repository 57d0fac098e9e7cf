// The pieces that the views of jobs share.

/**
 * @import {Refusal} from "./api.js"
 * @import {Job, JobState} from "./types.js"
 */
import { h } from "./dom.js";
import { capital, exact } from "./format.js";
import { badge } from "./parts.js";

/**
 * Each state with its colour, in the order of a job's life.
 * @type {Record<JobState, string>}
 */
const TONES = {
  scheduled: "idle",
  waiting: "info",
  running: "info",
  succeeded: "good",
  dead: "bad",
  cancelled: "idle",
};

export const STATES = /** @type {JobState[]} */ (Object.keys(TONES));

/** Control characters other than a tab or a new line, and those that are invisible or turn the text around. */
const HIDDEN = /(?![\t\n])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

/**
 * Spells out hidden characters, so that a job's text cannot look like something else.
 * @param {string} text
 */
export const printable = (text) => text.replace(HIDDEN, (hidden) => `\\u{${hidden.charCodeAt(0).toString(16)}}`);

/** @param {JobState} state */
export const stateBadge = (state) => badge({ tone: TONES[state] ?? "idle", label: capital(state) });

export const pausedBadge = () => badge({ tone: "warn", label: "Paused" });

/** @param {Job} job */
export const attemptsOf = ({ attempts, max_attempts: most }) =>
  most === null ? `${attempts}` : `${attempts} of ${most}`;

/** @param {Job} job */
export const progressOf = ({ progress }) => progress && `${exact(progress.done)} of ${exact(progress.total)}`;

/**
 * Says why a feed is empty or old.
 * @param {{value: unknown, failure: Refusal?}} feed
 */
export function feedProblem({ value, failure }) {
  if (!failure) return null;
  const old = value ? " What is shown is from before that." : "";
  return h("p.banner.warn", { role: "alert" }, `${capital(printable(failure.message))}.${old}`);
}
