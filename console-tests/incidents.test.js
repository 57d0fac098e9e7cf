// Stacks, holders, executors and incidents in Chromium, against a service that gets stuck on request.

import assert from "node:assert/strict";
import { describe } from "node:test";
import { refreshed, scenariosOf, sees } from "./harness.js";

/** What the service takes as input. */
const [FREE, JAM, BLOCK] = [0, 1, 2];

const CONFIG = `
[defaults.alerts]
stall = { hold = "3s" }
queue_high = { hold = "1s" }
executor_blocked = { hold = "1s" }

[pools.reports]
threads = 4
queue_capacity = 10

[limiters.db]
concurrency = 1
`;
const plain = { config: () => CONFIG };
const recording = { config: () => `${CONFIG}\n[incidents]\ndir = "incidents"\n` };

const link = (scope, name) => scope.getByRole("link", { name, exact: true });
const overflow = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

describe("the inside of an incident", { concurrency: 3 }, () => {
  const scenario = scenariosOf("console_incident");

  scenario(
    "stacks are taken only on request, with the lock's holder first",
    async ({ service, page, visit, press, region }) => {
      let requests = 0;
      page.on("request", (request) => request.url().endsWith("/api/pools/reports/stacks") && requests++);
      service.tell(JAM);
      await visit("reports");
      await sees(region("Diagnosis"), "Stalled");
      await press("Take stacks");
      const groups = region("Stacks").locator(".stacks > li");
      await sees(groups.first().getByRole("heading"), /1 task in .*read_ledger/);
      await sees(groups.first().getByRole("table"), "<b>march</b>");
      await sees(groups.last().getByRole("heading"), "2 tasks");
      await refreshed(page);
      assert.equal(requests, 1);

      const stacks = await service.api("pools/reports/stacks");
      const [thread] = stacks.groups[0].threads;
      for (const text of [thread.name, thread.id, thread.state, thread.waits_on]) {
        await sees(groups.first().getByRole("table"), String(text));
      }

      // Whether a stack is a guess, or is missing, depends on the build and the machine.
      stacks.groups[0].is_guess = true;
      Object.assign(stacks.groups[1], { frames: [], note: "it is on a core" });
      await page.route("**/stacks", (route) => route.fulfill({ json: stacks }));
      await press("Take again");
      await sees(groups.first(), "A guess");
      await sees(groups.nth(1), "No stack: it is on a core.");
    },
    undefined,
    plain,
  );

  scenario(
    "a pool leads to the limiter that it waits on, and that to its holder",
    async ({ service, page, visit, region }) => {
      service.tell(JAM);
      await visit("reports");
      await link(region("Diagnosis"), "db").click();
      await sees(region("Holders"), "export");
      await sees(region("Holders"), /console_incident\.rs:\d+/);
      await sees(region("Waiters"), "query");
      await link(region("Holders"), "reports").click();
      await page.getByRole("heading", { level: 1, name: "reports" }).waitFor();
    },
    undefined,
    plain,
  );

  scenario(
    "an alert has current figures and their time, and says when it is recovering",
    async ({ service, visit, region }) => {
      service.tell(JAM);
      await visit();
      const alert = region("Firing alerts").getByRole("listitem").filter({ hasText: "Queue high" });
      await sees(alert, /holds 9 of 10.*As of \d\d:\d\d:\d\d/);
      service.tell(FREE);
      await sees(alert.filter({ hasText: "Recovering" }), "holds 0 of 10");
    },
    undefined,
    plain,
  );

  scenario(
    "a blocked executor is on the overview, and its alert leads to its own page",
    async ({ service, page, visit, region }) => {
      service.tell(BLOCK);
      await visit();
      await sees(page.getByRole("heading", { level: 1 }), "1 of 3 needs attention");
      await sees(region("Executors"), "Blocked");
      await link(region("Firing alerts"), "web").click();
      await sees(page.locator(".tiles div", { hasText: "Scheduling delay" }), /^[\d.]+ s$/);
      await page.getByRole("figure", { name: "Queue" }).waitFor();

      // Only a container with a CPU quota is ever throttled.
      const overview = await service.api("overview");
      overview.process.cpu_throttled_share = 0.42;
      await page.route("**/api/overview", (route) => route.fulfill({ json: overview }));
      await link(page, "← All pools").click();
      await sees(region("Service"), "42% of the CPU quota's periods");

      await link(page, "Incidents").click();
      await sees(page, "The service records no incidents");
    },
    undefined,
    plain,
  );

  scenario(
    "an incident is listed, and tells its story after its process was killed",
    async ({ service, page, visit, region }) => {
      await service.api("pools/reports/changes", { set: { keep_alive: "2m" }, author: "Ada", reason: "<i>tidy</i>" });
      await visit();
      await link(page, "Incidents").click();
      await sees(page, "There has been no incident");
      service.tell(JAM);
      await sees(region("Recorded"), "Still open");
      await sees(region("Recorded"), "Critical");
      await service.kill();
      await service.revive();
      await sees(region("Recorded"), "No end recorded");

      await region("Recorded").getByRole("link").click();
      await sees(region("Timeline"), /by Ada: keep_alive 1m → 2m .*<i>tidy<\/i>/);
      await sees(region("Timeline"), "Stall");
      await sees(region("reports"), /1 task in .*read_ledger/);
      await sees(region("reports").getByRole("figure", { name: "Queue" }), /^trouble$/);
      await page.setViewportSize({ width: 320, height: 700 });
      assert.equal(await overflow(page), 0);

      await page.evaluate(() => (location.hash = "incident=20200101-000000-00"));
      await page.getByRole("alert").waitFor();
    },
    /net::ERR_|status of 404/,
    recording,
  );
});
