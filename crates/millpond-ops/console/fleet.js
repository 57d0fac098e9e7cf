// Every instance of the fleet, as its database has them.

/** @import {Fleet, FleetPool, Instance, Rollout} from "./types.js" */
import { h } from "./dom.js";
import { duration, number, rate, setting } from "./format.js";
import { badge, card, table, tag } from "./parts.js";

/** Names that are spelt out before the rest are counted. */
const NAMED = 5;

/** @type {Record<string, {tone: string, label: string, next: string}>} */
const STANDINGS = {
  watching: { tone: "info", label: "Watching", next: "It is rolled back if it does harm." },
  kept: { tone: "good", label: "Did well", next: "It is ready to be promoted." },
  reverted: { tone: "bad", label: "Did harm", next: "It is being rolled back." },
  inconclusive: { tone: "warn", label: "Cannot be judged", next: "It stays on the canaries." },
};

/**
 * @param {Fleet?} fleet The last that could be read.
 * @param {string?} failure
 */
export function fleetPage(fleet, failure) {
  const live = fleet?.instances.filter((instance) => instance.live).length;
  const title = fleet ? `Fleet ${fleet.name}: ${live} live, at revision ${fleet.last.revision}` : "Fleet";
  return h(
    "main",
    { key: "fleet" },
    h("header.title", {}, h("h1", { tabindex: -1 }, title)),
    failure && h("p.banner.warn", { role: "alert" }, `The fleet cannot be read now: ${failure}`),
    fleet?.warnings.map((warning) => h("p.banner.warn", {}, warning)),
    fleet?.last.rollout && rollout(fleet, fleet.last.rollout),
    fleet && [pools(fleet.pools), drift(fleet.pools), instances(fleet), ...fleet.budgets.map(budget)],
  );
}

/** @param {string[]} names */
function someOf(names) {
  const first = [...names].sort().slice(0, NAMED).join(", ");
  return names.length > NAMED ? `${first} and ${names.length - NAMED} more` : first;
}

/** @param {string[]} lines */
const list = (lines) =>
  lines.length > 0 &&
  h(
    "ul.findings",
    {},
    lines.map((line) => h("li", {}, line)),
  );

/**
 * @param {Fleet} fleet
 * @param {Rollout} rollout
 */
function rollout({ verdict, findings }, { revision, changes, canaries, guard_seconds, hold }) {
  const standing = STANDINGS[verdict ?? ""] ?? STANDINGS.watching;
  const names = someOf(Object.values(canaries));
  return card(
    `Rollout of revision ${revision}`,
    badge(standing),
    h(
      "div.rollout",
      {},
      list(changes),
      h(
        "p",
        {},
        `On ${names}, watched for ${duration(guard_seconds)}${hold ? " and then held" : ""}. ${standing.next}`,
      ),
      list(findings),
      h(
        "p.muted",
        {},
        "To decide now: ",
        h("code", {}, "millpond fleet promote"),
        " or ",
        h("code", {}, "millpond fleet rollback"),
      ),
    ),
  );
}

/** @param {FleetPool[]} all */
function pools(all) {
  const rows = all.map((pool) => ({
    key: pool.name,
    cells: [
      [pool.name, " ", pool.resource === "limiter" && tag("limiter")],
      number(pool.instances),
      `${number(pool.arrival_rate)} → ${rate(pool.goodput_rate)}`,
      number(pool.mean_backlog),
      number(pool.mean_busy_threads),
      duration(pool.queue_wait_seconds?.p99),
      duration(pool.run_time_seconds?.p50),
      duration(pool.run_time_seconds?.p99),
    ],
  }));
  const columns = ["Name", ">Instances", ">In → goodput", ">Waiting", ">Busy", ">Wait p99", ">Run p50", ">Run p99"];
  return card("Pools and limiters", h("span.muted", {}, "All instances together, last 10 s."), table(columns, rows));
}

/** @param {FleetPool[]} all */
function drift(all) {
  const rows = all.flatMap(({ name, drift }) =>
    Object.entries(drift).map(([key, values]) => ({
      key: `${key} ${name}`,
      cells: [
        name,
        h("code", {}, key),
        list(Object.entries(values).map(([value, names]) => `${setting(key, value)} on ${someOf(names)}`)),
      ],
    })),
  );
  return rows.length > 0 && card("Drift", null, h("div.drift", {}, table(["Name", "Key", "Values"], rows)));
}

/**
 * @param {Instance} instance
 * @param {number} last The fleet's revision.
 */
function stateOf({ live, silent_seconds, refusal, canary, revision }, last) {
  if (!live) return { tone: "idle", label: `Silent for ${duration(silent_seconds)}` };
  if (refusal) return { tone: "bad", label: "Refused" };
  if (revision !== last) return { tone: "warn", label: "Behind" };
  return canary ? { tone: "info", label: "Canary" } : { tone: "good", label: "In step" };
}

/** @param {Fleet} fleet */
function instances({ instances, last }) {
  const rows = instances.map((instance) => ({
    key: instance.id,
    cells: [
      instance.name,
      badge(stateOf(instance, last.revision)),
      String(instance.revision),
      Object.entries(instance.labels).map(([label, value]) => tag(`${label}=${value}`)),
      list([
        ...(instance.refusal ? [instance.refusal] : []),
        ...Object.entries(instance.overridden).map(([name, keys]) => `${name} overrides ${keys.join(", ")}`),
      ]),
    ],
  }));
  return card("Instances", null, table(["Name", "State", ">Revision", "Labels", "Notes"], rows));
}

/** @param {Fleet["budgets"][number]} budget */
function budget({ name, permits, shares }) {
  const rows = shares.map((share, place) => ({
    key: String(place),
    cells: [
      [share.instance, " ", !share.live && tag("silent")],
      number(share.permits),
      h(share.demand > share.permits ? "span.loss" : "span", {}, number(share.demand)),
      number(share.floor),
    ],
  }));
  const aside = h("span.muted", {}, `${number(permits)} permits`);
  return card(`Budget: ${name}`, aside, table(["Instance", ">Share", ">Demand", ">Floor"], rows));
}
