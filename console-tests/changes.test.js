// Making and undoing changes in Chromium, against a real service. Each test has its own of both.

import assert from "node:assert/strict";
import { describe } from "node:test";
import { hasFocus, refreshed, scenariosOf, sees } from "./harness.js";

const change = (service, body) => service.api("pools/orders/changes", body);
const status = (service) => service.api("pools/orders");
const notice = (page) => page.locator(".notices");

/** Opens the form on `orders`, and fills it in. */
async function write({ visit, press, input }, fields) {
  await visit("orders");
  await press("Change settings");
  for (const [name, text] of Object.entries(fields)) await input(name).fill(text);
}

describe("changes in the console", { concurrency: 3 }, () => {
  const scenario = scenariosOf("console_service");

  scenario("after a rollback, a redo is named, previewed and guarded", async (tools) => {
    const { service, page, visit, press, region, input, preview } = tools;
    await change(service, { set: { max_threads: 9 } });
    await visit("orders");
    await press(/^Roll back/);
    await sees(region("Last change"), "Rolled back");
    assert.equal(await page.getByRole("button", { name: /^Roll back/ }).count(), 0);
    await hasFocus(region("Last change"));

    await press("Redo r2");
    await sees(preview, "redoes revision 2");
    await input("Reason").fill("it was not the cause");
    await press("Apply");
    await sees(region("Last change"), "r4 · Redid r2");
    await sees(region("Last change"), "Guard: watching");
  });

  scenario(
    "a card that a selection holds still never undoes a newer change",
    async ({ service, page, visit, press, region }) => {
      await change(service, { set: { max_threads: 9 } });
      await visit("orders");
      await region("Last change").getByText("max_threads").selectText();
      await change(service, { set: { queue_capacity: 7 }, author: "Ada", reason: "memory" });
      await sees(region("History"), "by Ada");
      await press(/^Roll back/);
      await sees(notice(page), /Nothing was changed.*r3.*by Ada.*memory/);
      assert.equal((await status(service)).revision, 3);
    },
    /status of 409/,
  );

  scenario("a rollback keeps the end of a temporary change, and shows its warnings", async (tools) => {
    const { service, page, visit, press, region } = tools;
    const { expires } = await change(service, { set: { max_threads: 6 }, expires_after: "1h" });
    await change(service, { set: { max_threads: 9 } });
    await visit("orders");
    await press(/^Roll back/);
    await sees(notice(page), "restart will undo this change");
    assert.equal((await status(service)).origins.max_threads.expires, expires);

    await change(service, { set: { queue_capacity: 7 }, expires_after: "1s" });
    await sees(region("Last change"), "Override expired");
    assert.equal(await page.getByRole("button", { name: /^Roll back/ }).count(), 0);
  });

  scenario(
    "each wrong field has its own message",
    async (tools) => {
      const { page, input } = tools;
      await write(tools, { max_threads: "33", queue_capacity: "lots", deadline: "5", Lasts: "soon" });
      const messages = { max_threads: /bounds/, queue_capacity: /number/, deadline: /no unit/, Lasts: /duration/ };
      for (const [name, message] of Object.entries(messages)) {
        const field = page.locator(".field", { has: input(name).and(page.locator("[aria-invalid]")) });
        await sees(field.locator(".problem"), message);
      }
      assert.equal(await page.locator("[aria-invalid]").count(), 4);
    },
    /status of (400|422)/,
  );

  scenario("a blank reason is refused", async (tools) => {
    const { service, page, input, preview } = tools;
    await write(tools, { max_threads: "4", Reason: "   " });
    await sees(preview, "max_threads 2 → 4");
    await page.keyboard.press("Enter");
    await sees(page.locator(".field", { has: input("Reason") }), "Say why");
    assert.equal((await status(service)).revision, 1);
  });

  scenario("Enter applies what was typed a moment ago", async (tools) => {
    await write(tools, { Reason: "in a hurry", max_threads: "4" });
    await tools.page.keyboard.press("Enter");
    await sees(tools.region("Last change"), "max_threads 2 → 4");
  });

  scenario("a change lasts any time, and can be extended", async (tools) => {
    const { service, press, region, input } = tools;
    const seconds = async () => {
      const { time, expires } = (await service.api("pools/orders/history")).at(-1);
      return Math.round((Date.parse(expires) - Date.parse(time)) / 1000);
    };
    await write(tools, { max_threads: "4", Lasts: "4m 30s", Reason: "a trial" });
    await press("Apply");
    await sees(region("Last change"), "a trial");
    assert.equal(await seconds(), 270);
    await press("Extend");
    await input("Lasts").fill("2h");
    await input("Reason").fill("it helps");
    await press("Apply");
    await sees(region("Last change"), "it helps");
    assert.equal(await seconds(), 7200);
  });

  scenario(
    "a conflict says who came first, and why",
    async (tools) => {
      const { service, press, preview } = tools;
      await write(tools, { max_threads: "4", Reason: "mine" });
      await sees(preview, "max_threads 2 → 4");
      await change(service, { set: { max_threads: 9 }, author: "Ada", reason: "the sale" });
      await press("Apply");
      await sees(preview, "by Ada");
      await sees(preview, "the sale");
    },
    /status of 409/,
  );

  scenario(
    "a slow change shows its work, and a lost answer is found in the history",
    async (tools) => {
      const { service, page, press, preview } = tools;
      await write(tools, { max_threads: "4", Reason: "mine" });
      await sees(preview, "max_threads 2 → 4");
      const held = new Promise((resolve) => page.route("**/changes", resolve));
      await refreshed(page);
      await press("Apply");
      const route = await held;
      await sees(page.getByRole("dialog"), "Applying…");
      await route.fetch();
      await route.abort();
      await sees(notice(page), /answer was lost.*revision 2/);
      await page.getByRole("dialog").waitFor({ state: "hidden" });
      assert.equal((await status(service)).revision, 2);
    },
    /net::ERR_/,
  );

  scenario("Escape keeps a form that has been filled in", async (tools) => {
    const { page, input } = tools;
    await write(tools, { max_threads: "4" });
    for (let i = 0; i < 3; i++) await page.keyboard.press("Escape");
    await sees(page.getByRole("dialog"), "Press Cancel to discard");
    assert.equal(await input("max_threads").inputValue(), "4");
  });

  scenario("rates and sizes read as they were typed", async ({ service, page, visit, press, region, input }) => {
    await change(service, { set: { queue_bytes: "64MiB" } });
    await service.api("pools/db/changes", { set: { rate: "100/min" } });
    await visit("orders");
    await sees(region("Settings"), "64MiB");
    await sees(region("History"), "unbounded → 64MiB");
    await page.evaluate(() => (location.hash = "pool=db"));
    await sees(region("Settings"), "100/min");
    await press("Change settings");
    assert.equal(await input("rate").inputValue(), "100/min");
  });

  scenario("a revert stands out, and offers no rollback", async ({ service, page, visit, region }) => {
    service.tell(16);
    await visit("orders");
    while ((await service.api("pools/orders/series")).length < 6) await page.waitForResponse("**/api/overview");
    await change(service, { set: { threads: 1, queue_capacity: 1 }, guard: "4s" });
    await sees(region("Last change").getByRole("alert"), "The guard reverted r2");
    assert.equal(await page.getByRole("button", { name: /^Roll back/ }).count(), 0);
  });
});
