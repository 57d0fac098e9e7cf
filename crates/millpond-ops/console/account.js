// One revision in words: who changed what, when and why, and what the guard made of it.

/** @import {Guard, Revision} from "./types.js" */
import { h } from "./dom.js";
import { capital, duration, moment, words } from "./format.js";
import { badge, changeText, differences } from "./parts.js";

/** @type {Record<string, string | undefined>} */
const TRIGGERS = {
  start: "Started",
  config: "Config changed",
  fleet: "Changed by the fleet",
  set: "Changed",
  rollback: "Rolled back",
  expiry: "Override expired",
  guard: "Reverted",
  code: "Changed by code",
  pause: "Paused",
  resume: "Resumed",
};

/** @type {Record<string, string | undefined>} */
const GUARD_TONES = { watching: "info", kept: "good", reverted: "bad", inconclusive: "warn" };

/** @param {Guard} guard */
function guardReport({ verdict, seconds, watched_seconds: watched, findings }) {
  return h(
    "div.guard",
    {},
    badge({ tone: GUARD_TONES[verdict] ?? "idle", label: `Guard: ${verdict}` }),
    verdict === "watching" && [
      h("progress", { max: seconds, value: watched, "aria-label": "The guard's progress" }),
      h("span.muted", {}, `${Math.floor(watched)} s of ${duration(seconds)}`),
    ],
    findings.length > 0 && h("p", {}, `${capital(findings.join("; "))}.`),
  );
}

/** @param {Revision} record */
function headline({ revision, trigger, redoes }) {
  return `r${revision} · ${redoes ? `Redid r${redoes}` : (TRIGGERS[trigger] ?? words(trigger))}`;
}

/** @param {Revision} record */
function byline({ author, expires }) {
  return `${author ? ` by ${author}` : ""}${expires ? `, until ${moment(expires)}` : ""}`;
}

/**
 * What will change when a temporary revision ends.
 * @param {Revision} record
 */
export const atItsEnd = ({ expires, expiries }) => expiries?.find(({ time }) => time === expires)?.differences ?? [];

/** @param {Revision} record */
export function account(record) {
  const { reason, guard, differences: changed } = record;
  const later = atItsEnd(record);
  return h(
    "div.account",
    {},
    h("p", {}, h("b", {}, headline(record)), h("span.muted", {}, ` ${moment(record.time)}${byline(record)}`)),
    changed.length > 0 && differences(changed),
    changed.length === 0 && later.length > 0 && h("p", {}, `Then ${later.map(changeText).join(", ")}`),
    reason && h("p.reason", {}, reason),
    guard && guardReport(guard),
  );
}

/**
 * As `account`, in one line of text and without its time.
 * @param {Revision} record
 */
export function accountText(record) {
  const changes = record.differences.map(changeText).join(", ");
  const reason = record.reason ? ` (“${record.reason}”)` : "";
  return `${headline(record)}${byline(record)}${changes && `: ${changes}`}${reason}`;
}
