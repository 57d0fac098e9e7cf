// What the page knows, and the loop that keeps it fresh.

/** @import {Alert, Diagnosis, Fleet, JobPlace, Overview, Permits, Revision, Status, Summary, Task} from "./types.js" */
import { Refusal, asRefusal, get, poolPath } from "./api.js";

/**
 * @typedef {object} Detail
 * @property {string} name
 * @property {number} range
 * @property {Summary[]} periods
 * @property {Task[]} running
 * @property {Permits?} permits A limiter's holders and waiters.
 * @property {Revision[]} revisions
 */

const REFRESH_MS = 1000;
/** The most sparklines that one refresh renews, so that a hundred pools cost no more than eight. */
const TRENDS_AT_ONCE = 8;

export const state = {
  /** The pool or limiter in the address; `null` on the overview. */
  name: /** @type {string?} */ (null),
  overview: /** @type {Overview?} */ (null),
  diagnoses: /** @type {Map<string, Diagnosis>} */ (new Map()),
  alerts: /** @type {Alert[]} */ ([]),
  trends: /** @type {Map<string, {at: number, periods: Summary[]}>} */ (new Map()),
  detail: /** @type {Detail?} */ (null),
  /** The job queue in the address, with its filters or its job. */
  jobs: /** @type {JobPlace?} */ (null),
  /** The executor in the address. */
  executor: /** @type {string?} */ (null),
  /** The incident in the address. */
  incident: /** @type {string?} */ (null),
  onIncidents: false,
  onFleet: false,
  fleet: /** @type {Fleet?} */ (null),
  /** Why the fleet could not be read, though the service answered. */
  fleetFailure: /** @type {string?} */ (null),
  writable: false,
  /** Why the last refresh failed. */
  failure: /** @type {Refusal?} */ (null),
  /** When one last worked. */
  updated: 0,
  /** The seconds that the charts show. */
  range: 300,
  /** Whether every running task is listed, and not only the oldest. */
  allTasks: false,
  /** The time under the pointer, in every chart. */
  cursor: /** @type {number?} */ (null),
  /** How the last action went. */
  notice: /** @type {{tone: string, text: string}?} */ (null),
};

let draw = () => {};
let timer = 0;
let latest = 0;

/** @param {() => void} render */
export function drawWith(render) {
  draw = render;
}

/** @param {Partial<typeof state>} [changes] */
export function show(changes) {
  Object.assign(state, changes);
  draw();
}

/** @param {Overview?} overview */
export const statuses = (overview) => (overview ? [...overview.pools, ...overview.limiters] : []);

export const onOverview = () =>
  state.name === null && !(state.jobs || state.executor || state.incident || state.onIncidents || state.onFleet);

export const canChange = () => state.writable && !state.failure;

/** Fetches what the view needs, now and then every second. The newest call wins. */
export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const news = await load().catch((error) => ({ failure: asRefusal(error) }));
  if (turn !== latest) return;
  if (news.failure?.kind !== "unauthorized" && !document.hidden) {
    timer = setTimeout(refresh, REFRESH_MS);
  }
  show(news);
}

/** @returns {Promise<Partial<typeof state>>} */
async function load() {
  const { writable } = state.overview && !state.failure ? state : await get("access");
  /** @type {[Overview, Diagnosis[], Alert[]]} */
  const [overview, all, alerts] = await Promise.all([get("overview"), get("diagnoses"), get("alerts")]);
  const diagnoses = new Map(all.map((diagnosis) => [diagnosis.name, diagnosis]));
  const open = statuses(overview).find(({ name }) => name === state.name);
  const detail = open ? await loadDetail(open, state.range).catch(unlessGone) : null;
  const fleet = state.onFleet ? await loadFleet() : {};
  const trends = onOverview() ? await loadTrends(statuses(overview)) : state.trends;
  const updated = Date.now();
  return { writable, overview, diagnoses, alerts, detail, trends, updated, failure: null, ...fleet };
}

const loadFleet = () =>
  get("fleet").then(
    (fleet) => ({ fleet, fleetFailure: null }),
    (error) => ({ fleetFailure: asRefusal(error).message }),
  );

/**
 * A reload may remove a pool between two requests.
 * @param {unknown} error
 */
function unlessGone(error) {
  if (error instanceof Refusal && error.kind === "not-found") return null;
  throw error;
}

/** @param {Status[]} all */
async function loadTrends(all) {
  const trends = new Map(all.map(({ name }) => [name, state.trends.get(name) ?? { at: 0, periods: [] }]));
  const stalest = [...trends].sort(([, a], [, b]) => a.at - b.at).slice(0, TRENDS_AT_ONCE);
  const renewals = stalest.map(async ([name]) => {
    const periods = await get(poolPath(name, "series?seconds=120&step=3")).catch(unlessGone);
    trends.set(name, { at: Date.now(), periods: periods ?? [] });
  });
  await Promise.all(renewals);
  return trends;
}

/**
 * @param {Status} status
 * @param {number} range
 * @returns {Promise<Detail>}
 */
async function loadDetail({ name, resource }, range) {
  const [periods, running, permits, revisions] = await Promise.all([
    loadHistory(name, range),
    resource === "pool" ? get(poolPath(name, "running")) : [],
    resource === "limiter" ? get(poolPath(name, "permits")) : null,
    get(poolPath(name, "history")),
  ]);
  return { name, range, periods, running, permits, revisions };
}

/**
 * Fetches only the last seconds, as long as they join up with what is known.
 * @param {string} name
 * @param {number} range
 * @returns {Promise<Summary[]>}
 */
async function loadHistory(name, range) {
  const known = state.detail;
  if (known?.name === name && known.range === range) {
    /** @type {Summary[]} */
    const tail = await get(poolPath(name, "series?seconds=10"));
    const joint = known.periods.findIndex(({ time }) => time === tail[0]?.time);
    if (joint >= 0) return [...known.periods.slice(0, joint), ...tail].slice(-range);
  }
  return get(poolPath(name, `series?seconds=${range}`));
}
