// A running service, and browser tabs that record whatever goes wrong in them.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";

/** With the characters of base64 that a URL parser may mangle. */
export const TOKEN = "open+sesame/==";

export const CONFIG = `
[pools.orders]
threads = 2
queue_capacity = 200
bounds = { max_threads = [1, 32] }

[limiters.db]
concurrency = 3
`;

/** Only a broken test waits this long. */
const PATIENCE_MS = 90_000;

/**
 * Builds one of the workspace's examples, and gives the path of its program.
 * @param {string} example
 */
function buildService(example) {
  const what = ["--workspace", "--all-features", "--example", example];
  const messages = execFileSync("cargo", ["build", "--locked", ...what, "--message-format=json-render-diagnostics"], {
    cwd: import.meta.dirname,
    encoding: "utf8",
    maxBuffer: Infinity,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const artifacts = messages
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return artifacts.find(({ target }) => target?.name === example).executable;
}

function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "these tests need chromium on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * @param {string} program
 * @param {string} config
 * @param {string} port
 */
async function launch(program, config, port) {
  const child = spawn(program, [config, TOKEN, port], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  assert.ok(line, "the service did not start");
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  return { said: JSON.parse(line), input: child.stdin, kill };
}

/**
 * @param {string} program
 * @param {string} text Its config.
 */
async function startService(program, text) {
  const folder = mkdtempSync(join(tmpdir(), "millpond-console-"));
  const config = join(folder, "millpond.toml");
  writeFileSync(config, text);
  let running = await launch(program, config, "0");
  const { said } = running;
  return {
    ...said,
    config,
    /** @param {number} figure What it means is in the service's own source. */
    tell: (figure) => running.input.write(`${figure}\n`),
    /**
     * @param {string} path
     * @param {object} [body]
     */
    async api(path, body) {
      const options = body && { method: "POST", body: JSON.stringify(body) };
      const headers = { Authorization: `Bearer ${TOKEN}` };
      const response = await fetch(`${said.url}/api/${path}`, { ...options, headers });
      assert.equal(response.status, 200);
      return response.json();
    },
    /** Ends the process, and keeps its files. */
    kill: () => running.kill(),
    /** Starts it again, with the same files, token and port. */
    async revive() {
      running = await launch(program, config, new URL(said.url).port);
    },
    async stop() {
      await running.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/**
 * Opens a tab. `problems` collects its exceptions, dialogs, policy violations and console errors.
 * @param {import("playwright-core").Browser} browser
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
async function openTab(browser, options) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 1000 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => console.error(`policy: ${event.violatedDirective}`)),
  );
  return { page, problems };
}

/**
 * Gives a function that defines tests, each with its own tab and its own run of that example.
 * Call it inside `describe`.
 * @param {string} example
 */
export function scenariosOf(example) {
  let program;
  let browser;
  before(async () => {
    program = buildService(example);
    browser = await launchBrowser();
  });
  after(() => browser?.close());

  /**
   * @param {string} name
   * @param {(tools: object) => Promise<void>} body
   * @param {RegExp} [expected] The failed requests that it provokes, which Chromium logs as errors.
   * @param {{config?: () => string, tab?: import("playwright-core").BrowserContextOptions}} [options]
   */
  return function scenario(name, body, expected, { config = () => CONFIG, tab } = {}) {
    test(name, { timeout: 240_000 }, async (t) => {
      const start = async (text) => {
        const service = await startService(program, text);
        t.after(service.stop);
        return service;
      };
      const service = await start(config());
      const { page, problems } = await openTab(browser, tab);
      t.after(() => page.close());
      await body({
        service,
        start,
        page,
        visit: (pool) => page.goto(`${service.url}/#token=${TOKEN}${pool ? `&pool=${pool}` : ""}`),
        press: (name) => page.getByRole("button", { name, exact: true, disabled: false }).click(),
        region: (name) => page.getByRole("region", { name, exact: true }),
        input: (name) => page.getByRole("textbox", { name, exact: true }),
        preview: page.getByRole("status", { name: "Preview" }),
      });
      assert.deepEqual(
        problems.filter((problem) => !expected?.test(problem)),
        [],
      );
    });
  };
}

/**
 * Waits until fresh data has been drawn. A refresh only starts once the one before it is drawn.
 * @param {import("playwright-core").Page} page
 */
export async function refreshed(page) {
  for (let i = 0; i < 3; i++) await page.waitForRequest("**/api/overview");
}

/**
 * Waits until something inside `scope` shows `text`.
 * @param {import("playwright-core").Page | import("playwright-core").Locator} scope
 * @param {string | RegExp} text
 */
export const sees = (scope, text) => scope.getByText(text).first().waitFor();

/**
 * Waits until the focus is on `locator` or within it.
 * @param {import("playwright-core").Locator} locator
 */
export const hasFocus = (locator) => locator.and(locator.page().locator(":focus-within")).waitFor();
