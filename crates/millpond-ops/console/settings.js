// The settings in force, and what each means.

/** @import {Status} from "./types.js" */
import { h } from "./dom.js";
import { moment, setting } from "./format.js";
import { badge, card, table, warnings } from "./parts.js";

/**
 * In the order that they are shown.
 * @type {Record<string, string | undefined>}
 */
export const HINTS = {
  core_threads: "Threads kept while idle",
  max_threads: "Most threads",
  queue_capacity: "Most waiting tasks",
  deadline: "How long callers wait: 500ms, or none",
  queue_timeout: "Longest wait: 800ms, or none",
  concurrency: "Most permits out at once",
  adaptive: "Whether it finds its own limit",
  rate: "Most permits: 50/s, 100/min, or none",
  burst: "Permits that may go out together",
  run_timeout: "Longest run: 30s, or none",
  when_full: "Such as reject, caller-runs or wait 500ms",
  growth: "queue-first, threads-first or adaptive",
  tenant_threads: "Most threads for one tenant",
  keep_alive: "How long a spare thread idles",
  core_timeout: "Whether core threads exit too",
  max_waiters: "Most callers waiting",
  queue_bytes: "Most declared bytes waiting",
  scheduled_capacity: "Most timers and steps not yet started",
};

/** @type {Record<string, string | undefined>} */
const LAYERS = { "built-in": "default", defaults: "[defaults]" };

/** @param {Status} status */
export function keysOf({ settings }) {
  return [...new Set([...Object.keys(HINTS), ...Object.keys(settings)])].filter((key) => key in settings);
}

/**
 * @param {Status} status
 * @param {string} key
 */
export const boundsOf = ({ bounds }, key) => bounds[key]?.map((bound) => setting(key, bound)).join(" to ");

/** @param {Status} status */
export function settingsCard(status) {
  const rows = keysOf(status).map((key) => {
    const { layer, expires } = status.origins[key];
    const origin =
      layer === "override"
        ? badge({ tone: "info", label: expires ? `override until ${moment(expires)}` : "override" })
        : h("span.muted", {}, LAYERS[layer] ?? layer);
    return { key, cells: [h("code", {}, key), setting(key, status.settings[key]), boundsOf(status, key), origin] };
  });
  return card(
    "Settings",
    null,
    h("div.settings", {}, table(["Key", "Value", "Bounds", "From"], rows)),
    warnings(status.warnings),
  );
}
