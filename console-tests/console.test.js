// The console in Chromium, against a real service. Each test has its own of both.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { describe } from "node:test";
import { CONFIG, TOKEN, refreshed, scenariosOf, sees } from "./harness.js";

const focused = (locator) => locator.evaluate((element) => element === document.activeElement);

describe("the console", { concurrency: 3 }, () => {
  const scenario = scenariosOf("console_service");

  scenario("shows the backlog of durable jobs", async ({ service, page, visit, region }) => {
    await visit();
    await sees(region("Jobs: mail"), service.markup);
    await sees(region("Jobs: mail"), "17");
    await sees(page.getByRole("heading", { level: 1 }), "17 jobs are waiting");
    await page.getByRole("link", { name: "Jobs", exact: true }).click();
    await sees(page, "This queue gives only counts");
  });

  scenario(
    "shows a fleet, and keeps it when its database fails",
    async ({ service, page, region }) => {
      // The store's tests hold this file to the shape of a real answer.
      await page.route("**/api/fleet", (route) => route.fulfill({ path: `${import.meta.dirname}/fleet.json` }));
      await page.goto(`${service.url}/#token=${TOKEN}&view=fleet`);
      await sees(region("Rollout of revision 3"), "Did well");
      await sees(region("Drift"), "400 on a");
      await sees(region("Instances"), "<b>b</b>");
      await sees(region("Budget: db"), "60 permits");
      await page.unroute("**/api/fleet");
      await sees(page, "The fleet cannot be read now");
      await sees(region("Instances"), "Canary");
    },
    /404/,
  );

  scenario("a backlog is explained, cured by a guarded change, and rolled back", async (tools) => {
    const { service, page, visit, press, region, input, preview } = tools;
    const backlog = (text) => page.locator(".tiles div", { hasText: "Waiting" }).getByText(text);
    service.tell(50); // Orders a second. Each thread does ten.
    await visit();
    const trouble = page.getByRole("article").filter({ hasText: "orders" });
    await sees(trouble, /set threads=\d+/);
    await sees(page, /needs? attention/);
    const rows = await region("Pools and limiters").getByRole("link").allTextContents();
    assert.ok(rows.indexOf("orders") < rows.indexOf("db"), `worst first: ${rows}`);
    await region("Firing alerts").getByRole("link", { name: "orders" }).first().click();

    await sees(region("Diagnosis"), /it finishes/);
    await backlog(/^[1-9]\d+$/).waitFor();
    await sees(region("Running tasks"), /console_service\.rs:\d+/);
    await sees(region("Task kinds"), "find-order");

    await press(/^Preview \d+ threads$/);
    await sees(preview, /max_threads 2 → \d+/);
    await input("max_threads").fill("32");
    await input("core_threads").fill("32");
    await input("Guard").fill("10s");
    await input("Reason").fill("the sale");
    await input("Your name").fill("on call");
    await sees(preview, "max_threads 2 → 32");
    assert.equal((await service.api("pools/orders")).revision, 1, "a preview changes nothing");
    await press("Apply");

    await region("Last change").getByRole("progressbar").waitFor();
    await backlog(/^0$/).waitFor();
    await sees(region("Last change"), "Guard: kept");
    await sees(region("Diagnosis"), "Healthy");
    await sees(page.getByRole("figure", { name: "Queue" }), /^r2$/);
    await sees(region("History"), "by on call");
    await sees(region("History"), "the sale");

    await press("Roll back r2");
    await sees(region("History"), "max_threads 32 → 2");
    assert.equal((await service.api("pools/orders")).settings.max_threads, 2);
  });

  scenario(
    "a form refuses what is out of bounds, and never overwrites a newer change",
    async (tools) => {
      const { service, page, visit, press, region, input, preview } = tools;
      await visit("orders");
      await press("Change settings");
      await sees(page.getByRole("dialog"), "bounds 1 to 32");
      await input("max_threads").fill("33");
      await sees(preview, "outside its bounds");
      await input("max_threads").fill("4");
      await input("Reason").fill("mine");
      await sees(preview, "max_threads 2 → 4");

      await service.api("pools/orders/changes", { set: { max_threads: 9 } });
      await sees(page, /^revision 2$/);
      await press("Apply");
      await sees(preview, "max_threads 2 → 9");
      assert.equal((await service.api("pools/orders")).settings.max_threads, 9);

      await press("Keep my edits and preview on revision 2");
      await sees(preview, "max_threads 9 → 4");
      await press("Apply");
      await sees(region("Last change"), "max_threads 9 → 4");

      await press("Restore r2");
      await sees(preview, "max_threads 4 → 9");
      await press("Cancel");
      await press("Change settings");
      await page.getByLabel("End the override of max_threads").check();
      await input("Reason").fill("as configured");
      await sees(preview, "max_threads 4 → 2");
      await press("Apply");
      await sees(region("Last change"), "as configured");
      assert.equal((await service.api("pools/orders")).origins.max_threads.layer, "config");
    },
    /status of (409|422)/,
  );

  scenario("a refresh leaves typing, focus, selection and hover alone", async (tools) => {
    const { page, visit, press, region, input } = tools;
    await visit("orders");
    await press("Change settings");
    await input("Reason").pressSequentially("hal typed");
    for (let i = 0; i < " typed".length; i++) await page.keyboard.press("ArrowLeft");
    await refreshed(page);
    await page.keyboard.type("f");
    assert.equal(await input("Reason").inputValue(), "half typed");
    await press("Cancel");

    const chart = page.getByRole("figure", { name: "Queue" });
    await chart.getByRole("img").hover();
    const hovered = await chart.locator("time").textContent();
    await refreshed(page);
    assert.equal(await chart.locator("time").textContent(), hovered);

    // A paused pool's queue grows, so this text would change with every refresh.
    await press("Pause");
    await input("Reason").fill("to look");
    await page.getByRole("dialog").getByRole("button", { name: "Pause", disabled: false }).click();
    const growing = region("Diagnosis")
      .getByText(/It is paused, with \d+ waiting/)
      .first();
    await growing.selectText();
    const selection = () => page.evaluate(() => String(getSelection()));
    const selected = await selection();
    assert.match(selected, /paused/);
    await refreshed(page);
    assert.equal(await selection(), selected);
    await press("Resume");
    await sees(region("History"), "Resumed");
  });

  scenario("the keyboard alone reads a chart and makes a change", async (tools) => {
    const { service, page, visit, region, input, preview } = tools;
    const tabTo = async (locator) => {
      await locator.waitFor();
      for (let i = 0; !(await focused(locator)); i++) {
        assert.ok(i < 60, `Tab never reaches ${locator}`);
        await page.keyboard.press("Tab");
      }
    };
    await visit();
    await tabTo(region("Pools and limiters").getByRole("link", { name: "db" }));
    await page.keyboard.press("Enter");
    const change = page.getByRole("button", { name: "Change settings" });
    await tabTo(change);
    await page.keyboard.press("Enter");
    await input("concurrency").waitFor();
    await page.keyboard.press("Escape");
    await input("concurrency").waitFor({ state: "detached" });
    assert.ok(await focused(change));

    await page.keyboard.press("Enter");
    await tabTo(input("concurrency"));
    await page.keyboard.press("ControlOrMeta+a");
    await page.keyboard.type("7");
    await tabTo(input("Reason"));
    await page.keyboard.type("by keyboard");
    await sees(preview, "concurrency 3 → 7");
    await page.keyboard.press("Enter");
    await sees(region("Last change"), "by keyboard");
    assert.equal((await service.api("pools/db")).settings.concurrency, 7);

    const chart = page.getByRole("figure", { name: "Permits" });
    await tabTo(chart.getByRole("img"));
    await sees(chart, "Limit 7");
    await page.keyboard.press("Home");
    const [first] = await service.api("pools/db/series");
    await sees(chart, `Limit ${first.gauges.max_threads}`);
    const start = await chart.locator("time").textContent();
    await refreshed(page);
    await page.keyboard.press("Shift+ArrowRight");
    assert.notEqual(await chart.locator("time").textContent(), start);
  });

  scenario(
    "a wrong token is said to be, and the right one leaves the address",
    async (tools) => {
      const { service, page, visit, press } = tools;
      await page.goto(`${service.url}/#token=wrong&pool=orders`);
      await sees(page, "refused that token");
      assert.equal(page.url(), `${service.url}/#pool=orders`);
      await page.getByLabel("Token").fill(` ${TOKEN} `);
      await press("Open the console");
      await page.getByRole("heading", { name: "orders" }).waitFor();
      await page.reload();
      await press("Sign out");
      await sees(page, "Enter the admin token");
      assert.equal(await page.getByRole("alert").count(), 0);

      await visit();
      await sees(page, "Pools and limiters");
      assert.equal(page.url(), `${service.url}/`);
    },
    /status of 401/,
  );

  scenario("under a prefix with no slash and no token, it previews but cannot change", async (tools) => {
    const { service, page, press, input, preview } = tools;
    await page.goto(`${service.mounts}/internal/read-only#pool=orders`);
    await sees(page, "Read-only");
    assert.equal(page.url(), `${service.mounts}/internal/read-only/#pool=orders`);
    await page.reload();
    await page.getByRole("button", { name: "Pause", disabled: true }).waitFor();
    await press("Change settings");
    await input("max_threads").fill("4");
    await sees(preview, "max_threads 2 → 4");
    assert.ok(await page.getByRole("button", { name: "Apply" }).isDisabled());
  });

  scenario(
    "a lost connection keeps the last figures, says so, and heals",
    async (tools) => {
      const { service, page, visit, region } = tools;
      await visit("orders");
      await sees(region("Settings"), "max_threads");
      await page.context().setOffline(true);
      await sees(page.getByRole("alert"), "Connection lost");
      await page.context().setOffline(false);
      await sees(page, /^Live$/);
      await service.stop();
      await sees(page.getByRole("alert"), "Connection lost");
      await sees(region("Settings"), "max_threads");
      assert.ok(await page.getByRole("button", { name: "Change settings" }).isDisabled());
    },
    /net::ERR_/,
  );

  scenario("markup in names, ids and reasons is text, on a narrow screen too", async (tools) => {
    const { service, page, visit, region } = tools;
    const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    const reason = "<a href=x>why</a>";
    const changes = `pools/${encodeURIComponent(service.markup)}/changes`;
    await service.api(changes, { set: { queue_capacity: 5 }, reason });
    await page.setViewportSize({ width: 390, height: 800 });
    await visit();
    const link = region("Pools and limiters").getByRole("link", { name: service.markup });
    await link.waitFor();
    assert.equal(await overflow(), 0);
    await link.click();
    await page.getByRole("heading", { name: service.markup }).waitFor();
    await sees(region("Running tasks"), "</td><script>alert(2)</script>");
    await sees(region("Running tasks"), "<b>kind</b>");
    await sees(region("History"), reason);
    assert.equal(await page.locator("main :is(img, script, a)").count(), 0);
    assert.equal(await overflow(), 0);
  });

  scenario("no data, no pools, a wrong name and a broken config are each explained", async (tools) => {
    const { service, page, visit, region } = tools;
    await page.goto(`${service.mounts}/empty/`);
    await sees(page, "No pools yet");
    await page.goto(`${service.mounts}/unsampled/`);
    await sees(page, "No data yet");
    await page.getByRole("link", { name: "new" }).click();
    await sees(page, "No samples yet");
    await visit("odrers");
    await sees(page, "no pool or limiter named “odrers”");

    await page.getByRole("link", { name: "All pools" }).click();
    await sees(region("Service"), "Following");
    writeFileSync(service.config, CONFIG.replace("queue_capacity", "queue_capcity"));
    await sees(region("Service"), "queue_capcity");
  });
});
