// The jobs pages in Chromium, against a service with real stores. Each test has its own of both.

import assert from "node:assert/strict";
import { describe } from "node:test";
import { TOKEN, scenariosOf, sees } from "./harness.js";

const overflow = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
const stateIs = (page, state) => sees(page.locator("header.title"), state);
const heading = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();
const link = (scope, name) => scope.getByRole("link", { name, exact: true });

/** Opens the first job that matches `query`, and gives its id. */
async function openJob({ service, page }, query) {
  const [{ id }] = (await service.api(`jobs/outbox/jobs?${query}`)).jobs;
  await page.goto(`${service.url}/#token=${TOKEN}&jobs=outbox&job=${id}`);
  return id;
}

describe("the jobs pages", { concurrency: 2 }, () => {
  const scenario = scenariosOf("console_jobs");

  scenario("a dead job is found from its alert, read and retried", async (tools) => {
    const { service, page, visit, press, region } = tools;
    await visit();
    await link(region("Firing alerts"), "outbox").click();
    await heading(page, "Jobs: outbox");
    assert.equal(await page.getByLabel("State").inputValue(), "dead");
    await link(region("Kinds"), "30 dead: send-receipt").click();
    await link(page, "Older →").click();
    const row = region("Jobs")
      .getByRole("row")
      .filter({ hasText: /refused order 2$/ });
    const id = await row.getByRole("link").textContent();
    await row.getByRole("link").click();

    await heading(page, `Job ${id}`);
    await stateIs(page, "Dead");
    await sees(region("Payload"), '{"order":2,"to":"customer-2@example.com"}');
    await sees(region("Errors"), "the mail server refused order 2");
    await press("Retry");
    await stateIs(page, "Succeeded");
    await sees(region("Result"), "sent to customer-2@example.com");
    assert.equal((await service.api(`jobs/outbox/jobs/${id}`)).state, "succeeded");
  });

  scenario(
    "a job is cancelled, run now or deleted, and a stray Enter deletes nothing",
    async (tools) => {
      const { service, page, press, region } = tools;
      await openJob(tools, "kind=export");
      await sees(region("Details"), "1,200 of 5,000");
      assert.equal(await page.getByRole("button", { name: "Delete" }).count(), 0);
      await press("Cancel");
      await press("Cancel the job");
      await stateIs(page, "Cancelled");

      await openJob(tools, "kind=send-receipt&state=scheduled");
      await press("Run now");
      await sees(region("Result"), "sent to later@example.com");

      const id = await openJob(tools, "kind=send-receipt&state=dead");
      await stateIs(page, "Dead");
      await press("Delete");
      await page.getByRole("dialog").waitFor();
      await page.keyboard.press("Enter");
      await page.getByRole("dialog").waitFor({ state: "hidden" });
      assert.equal((await service.api(`jobs/outbox/jobs/${id}`)).state, "dead");
      await press("Delete");
      await press("Delete the job");
      await sees(page.getByRole("status"), `Deleted job ${id}.`);
      await link(region("Kinds"), "29 dead: send-receipt").waitFor();
      await page.goto(`${service.url}/#jobs=outbox&job=${id}`);
      await sees(page.getByRole("alert"), `There is no job ${id}`);
    },
    /status of 404/,
  );

  scenario("a kind is paused, retried in bulk, resumed and cleared", async (tools) => {
    const { service, page, press, region } = tools;
    const kind = region("Kinds").getByRole("row").filter({ hasText: "send-receipt" });
    await page.goto(`${service.url}/#token=${TOKEN}&jobs=outbox`);
    await kind.getByRole("button", { name: "Pause" }).click();
    await press("Pause the kind");
    await sees(kind, "Paused");
    await link(page, "← All pools").click();
    await sees(region("Jobs: outbox"), "Paused");
    await region("Jobs: outbox").getByRole("link").click();

    await link(kind, "send-receipt").waitFor();
    await page.getByLabel("State").selectOption("dead");
    await page.getByRole("button", { name: "Retry all" }).waitFor();
    await page.getByLabel("Kind", { exact: true }).selectOption("send-receipt");
    await region("Jobs").getByRole("cell", { name: service.markup }).waitFor({ state: "detached" });
    await press("Retry all");
    await sees(page.getByRole("dialog"), "found 30 jobs");
    await press("Retry them");
    await link(kind, "30 waiting: send-receipt").waitFor();
    await press("Resume");
    await link(kind, "30 succeeded: send-receipt").click();
    await press("Delete all");
    await press("Delete them");
    await sees(page.getByRole("status"), "Deleted 30 jobs.");
    await sees(region("Jobs"), "No job matches.");
    const { jobs } = await service.api("jobs/outbox/jobs?state=dead");
    assert.deepEqual(
      jobs.map(({ kind }) => kind),
      [service.markup],
    );
  });

  scenario("schedules show their last and next runs", async ({ service, page, region }) => {
    const row = (name) => region("Schedules").getByRole("row").filter({ hasText: name });
    await page.goto(`${service.url}/#token=${TOKEN}&jobs=outbox`);
    await sees(row("leap-day"), "Never");
    await sees(row("leap-day"), "Europe/Berlin");
    await sees(row("leap-day"), /Feb 2[89]/);
    await row("often").getByRole("link").click();
    await sees(region("Details"), "Scheduled for");
  });

  scenario("markup in a kind, a payload, a key or an error is text, on a narrow screen too", async (tools) => {
    const { service, page, region } = tools;
    const forged = page.locator("main :is(img, script, [href=x]), dialog img");
    await page.setViewportSize({ width: 390, height: 800 });
    await page.goto(`${service.url}/#token=${TOKEN}&jobs=outbox`);
    await link(region("Kinds"), `1 dead: ${service.markup}`).click();
    await tools.press("Delete all");
    await sees(page.getByRole("dialog"), service.markup);
    await sees(region("Jobs"), "</pre><a href=x>forged</a>");
    assert.equal(await forged.count(), 0);
    await tools.press("Go back");
    assert.equal(await overflow(page), 0);

    await region("Jobs").getByRole("link").click();
    await sees(region("Details"), service.markup);
    await sees(region("Details"), "<a href=x>key</a>");
    await sees(region("Payload"), "</pre><script>alert(2)</script>");
    await sees(region("Payload"), "18446744073709551615");
    await sees(region("Errors"), "</pre><a href=x>forged</a>\\u{202e}\\u{1b}[2J");
    assert.equal(await forged.count(), 0);
    assert.equal(await overflow(page), 0);
  });

  scenario("with no token it lists jobs, but shows nothing private and changes nothing", async (tools) => {
    const { service, page, region } = tools;
    await page.goto(`${service.readOnly}/#jobs=outbox&state=dead&kind=send-receipt`);
    const first = region("Jobs").getByRole("link").first();
    await first.waitFor();
    assert.doesNotMatch(await region("Jobs").textContent(), /refused/);
    await first.click();
    await sees(region("Payload"), "need the admin token");
    assert.doesNotMatch(await page.locator("main").textContent(), /example\.com|refused/);
    assert.ok(await page.getByRole("button", { name: "Retry" }).isDisabled());
  });

  scenario("the headline covers jobs that nobody claims, and leads to them", async (tools) => {
    const { service, page, visit, region } = tools;
    await service.api("jobs/outbox/delete", { state: "dead" });
    await visit();
    await heading(page, "Nothing is backed up");
    service.tell(9000);
    await heading(page, /^1 of \d needs attention; 9,00\d jobs are waiting$/);
    const trouble = page.getByRole("article").filter({ hasText: "Jobs: imports" });
    await sees(trouble, "Check that a worker handles that kind");
    await link(trouble, "Open these jobs →").click();
    await link(region("Kinds"), "9,000 waiting: export").waitFor();
  });

  scenario(
    "a wrong address and a store that fails are each explained",
    async ({ service, page, region }) => {
      await page.goto(`${service.url}/#token=${TOKEN}&jobs=outbxo`);
      await sees(page, "no job queue named “outbxo”");
      await page.goto(`${service.url}/#jobs=outbox&state=failed`);
      await sees(region("Jobs").getByRole("alert"), "`dead`");

      await sees(region("Kinds"), "send-receipt");
      const error = { kind: "store", message: "the job store failed: the disk is gone" };
      await page.route("**/api/jobs/outbox", (route) => route.fulfill({ status: 502, json: { error } }));
      await sees(region("Kinds").getByRole("alert"), "the disk is gone. What is shown is from before that.");
      await sees(region("Kinds"), "send-receipt");
      await page.unroute("**/api/jobs/outbox");
      await region("Kinds").getByRole("alert").waitFor({ state: "detached" });
    },
    /status of (400|502)/,
  );
});
