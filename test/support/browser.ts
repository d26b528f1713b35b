// The system's Chromium, for tests of the live view's page.
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import which from "which";
import { openView, PATIENCE } from "./view.js";

const CHROMIUM = which.sync("chromium", { nothrow: true });
const OFFLINE_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run",
  "--disable-quic",
];

/** The test fails if the page throws, breaks its content security policy, or asks another origin for anything. */
async function openPage(browser, project, options = {}) {
  const view = await openView(project);
  const context = await browser.newContext(options);
  const page = await context.newPage();
  context.setDefaultTimeout(PATIENCE.timeout);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(`${view.address.origin}/`) || faults.push(request.url()));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(view.address.href);
  await page.getByText("live", { exact: true }).waitFor();
  return {
    view,
    page,
    go: (route) => page.goto(`${view.address.href}#/${route}`),
    region: (name) => page.getByRole("region", { name, exact: true }),
    button: (name, within = page) => within.getByRole("button", { name, exact: true }),
  };
}

/** Waits for an element's text: `await textOf(locator).toContain("x")`. */
export const textOf = (locator) => expect.poll(async () => (await locator.allInnerTexts()).join("\n"), PATIENCE);

/**
 * `body` gets a function that opens a project's live view in a new page.
 * With FABRIC_TEST_BROWSER=required, a missing Chromium is a failure instead of a skip.
 */
export function describeInBrowser(name, body) {
  if (!CHROMIUM && process.env.FABRIC_TEST_BROWSER === "required") throw new Error("No chromium is on PATH.");
  if (!CHROMIUM) console.warn(`Skipping "${name}": no chromium is on PATH.`);
  describe.skipIf(!CHROMIUM)(name, { timeout: 90_000 }, () => {
    let browser: Awaited<ReturnType<typeof chromium.launch>>;
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath: CHROMIUM, args: OFFLINE_FLAGS });
    });
    afterAll(() => browser?.close());
    body((project, options) => openPage(browser, project, options));
  });
}
