// Reading the console and getting into it, in Chromium, against a real service. Each test has its own of both.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { describe } from "node:test";
import { CONFIG, TOKEN, hasFocus, refreshed, scenariosOf, sees } from "./harness.js";

/** The text of each cell or figure that is wider than its place. */
const collisions = (page) =>
  page
    .locator("td, .tiles dd, .bar nav, html")
    .evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent));

const adaptive = () => CONFIG.replace("threads = 2", 'growth = "adaptive"\ncore_threads = 2\nmax_threads = 32');

describe("the console's pages", { concurrency: 3 }, () => {
  const scenario = scenariosOf("console_service");

  scenario("a broken config shows on every page", async ({ service, page, visit }) => {
    await visit("orders");
    await sees(page, /^Live$/);
    writeFileSync(service.config, CONFIG.replace("queue_capacity", "queue_capcity"));
    for (const address of ["pool=orders", "jobs=mail", "pool=nothing", ""]) {
      await page.evaluate((hash) => (location.hash = hash), address);
      await page.waitForResponse("**/api/overview");
      await sees(page.getByRole("alert"), "The config cannot be used");
    }
  });

  scenario("running tasks are counted, and all can be listed", async ({ service, visit, press, region }) => {
    await service.api(`pools/orders/changes`, { set: { threads: 12 } });
    service.tell(200);
    await visit("orders");
    await sees(region("Running tasks"), "The oldest 5 of 12");
    await sees(region("Running tasks"), "Call site");
    await press("Show all");
    await region("Running tasks").getByRole("row").nth(12).waitFor();
  });

  scenario(
    "an adaptive pool shows its limit, and each move with its evidence",
    async ({ service, page, visit, region }) => {
      service.tell(120);
      await visit("orders");
      await sees(region("Adaptive limit"), /The limit is \d+/);
      await sees(region("Adaptive limit").getByRole("table"), /threads (gave|were in use)/);
      await sees(page.getByRole("figure", { name: "Threads" }), "Adaptive limit");
    },
    undefined,
    { config: adaptive },
  );

  scenario("the charts mark the start of trouble", async ({ service, page, visit }) => {
    service.tell(60);
    await visit("orders");
    await sees(page.getByRole("figure", { name: "Queue" }), /^trouble$/);
  });

  scenario("the charts' range is in the link", async ({ page, visit, press }) => {
    await visit("orders");
    await press("15 min");
    assert.match(page.url(), /#pool=orders&range=15m$/);
    await page.reload();
    await page.getByRole("button", { name: "15 min", pressed: true }).waitFor();
  });

  scenario(
    "a tap reads a chart",
    async ({ page, visit }) => {
      await visit("orders");
      for (const name of ["Queue", "Threads"]) {
        const chart = page.getByRole("figure", { name });
        await chart.getByRole("img").tap();
        await refreshed(page);
        assert.equal(await chart.locator("time").count(), 1);
      }
    },
    undefined,
    { tab: { hasTouch: true, isMobile: true, viewport: { width: 390, height: 800 } } },
  );

  scenario("no figures collide at 320 px", async ({ service, page, visit, region }) => {
    service.tell(1500);
    await page.setViewportSize({ width: 320, height: 700 });
    await visit();
    await sees(region("Pools and limiters"), /1,\d{3} → /);
    assert.deepEqual(await collisions(page), []);
    await region("Pools and limiters").getByRole("link", { name: "orders" }).click();
    await sees(region("Task kinds"), "find-order");
    assert.deepEqual(await collisions(page), []);
  });

  scenario(
    "the token's field has the focus, also after a token that is far too long",
    async ({ service, page }) => {
      await page.goto(service.url);
      await hasFocus(page.getByLabel("Token"));
      await page.getByLabel("Token").fill("x".repeat(100_000));
      await page.keyboard.press("Enter");
      await sees(page, "refused that token");
      await page.reload();
      await hasFocus(page.getByLabel("Token"));
      await page.keyboard.type(TOKEN);
      await page.keyboard.press("Enter");
      await hasFocus(page.getByRole("heading", { level: 1, name: /waiting/ }));
    },
    /status of 401/,
  );

  scenario("a service with no token opens at once, and only previews", async (tools) => {
    const { service, page, press, input, preview } = tools;
    await page.goto(`${service.noToken}/#pool=orders`);
    await sees(page, /^Read-only$/);
    await press("Change settings");
    await input("Reason").fill("to see");
    await input("max_threads").fill("4");
    await page.keyboard.press("Enter");
    await sees(preview, "max_threads 2 → 4");
    assert.ok(await page.getByRole("button", { name: "Apply" }).isDisabled());
    assert.equal((await service.api("pools/orders")).revision, 1);
  });

  scenario(
    "under a prefix, it asks for the token and makes a change",
    async ({ service, page, press, region, input }) => {
      await page.goto(`${service.mounts}/ops/millpond#pool=orders`);
      await page.getByLabel("Token").fill(TOKEN);
      await press("Open the console");
      await press("Change settings");
      await input("max_threads").fill("4");
      await input("Reason").fill("mounted");
      await press("Apply");
      await sees(region("Last change"), "mounted");
      assert.equal((await service.api("pools/orders")).settings.max_threads, 4);
    },
    /status of 401/,
  );

  scenario(
    "it carries on after a restart, with the token and the history",
    async ({ service, page, visit, press, region }) => {
      await service.api("pools/orders/changes", { set: { max_threads: 9 }, reason: "the sale" });
      await visit("orders");
      await sees(region("History"), "the sale");
      await service.kill();
      await sees(page.getByRole("alert"), "Connection lost");
      await service.revive();
      await sees(region("History"), "max_threads = 9 was restored");
      await sees(region("Last change"), "the sale");
      await press(/^Roll back/);
      await sees(region("Last change"), "max_threads 9 → 2");
    },
    /net::ERR_/,
    { config: () => `${CONFIG}\n[history]\nfile = "history.jsonl"\n` },
  );
});
