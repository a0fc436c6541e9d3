// Runs the steps that a test sends, one JSON string on each line, in a real Chromium.
//
// With SLUICE_TEST_SCREENSHOTS set to a folder, `audit` also saves each screen there.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [programs, executablePath, size, patience] = process.argv.slice(2);
const { chromium } = createRequire(`${programs}/usual/`)("playwright-core");
const axe = readFileSync(`${programs}/accessibility/node_modules/axe-core/axe.min.js`, "utf8");

const browser = await chromium.launch({ executablePath });
const isPhone = size === "phone";
const context = await browser.newContext({
  viewport: isPhone ? { width: 390, height: 844 } : { width: 1360, height: 860 },
  isMobile: isPhone,
  hasTouch: isPhone,
  ignoreHTTPSErrors: true,
});
context.setDefaultTimeout(Number(patience));
const page = await context.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("dialog", (dialog) => faults.push(`a script opened ${dialog.message()}`));
page.on("console", (message) => {
  // A refusal or a lost connection is logged too, and tests cause those on purpose.
  if (message.type() === "error" && !message.text().includes("Failed to load resource")) {
    faults.push(message.text());
  }
});
page.on("request", (request) => {
  const isOwn = page.url() === "about:blank" || new URL(page.url()).origin === new URL(request.url()).origin;
  if (!isOwn) faults.push(`it loaded ${request.url()}`);
});

const visible = (locator) => locator.filter({ visible: true }).first();
const control = (name) => {
  const byRole = (role) => page.getByRole(role, { name, exact: typeof name === "string" });
  const front = page.locator("dialog[open]").or(page.locator("body:not(:has(dialog[open]))"));
  return front.locator(byRole("button").or(byRole("link")));
};
const steps = {
  page,
  context,
  isPhone,
  control: (name) => visible(control(name)),
  see: (words) => visible(page.getByText(words)).waitFor(),
  gone: (words) => visible(page.getByText(words)).waitFor({ state: "detached" }),
  tap: (name) => (isPhone ? steps.control(name).tap() : steps.control(name).click()),
  type: (label, text) => visible(page.getByLabel(label)).fill(text),
  check: (holds, what) => {
    if (!holds) throw new Error(`it is not so: ${what}`);
  },
  // On a phone, all but a lane's first action are behind "More".
  async act(name) {
    const button = page.locator(".lane-footer button", { hasText: name });
    await button.waitFor({ state: "attached" });
    if (isPhone && !(await button.isVisible())) await steps.tap("More");
    await steps.tap(name);
  },
  async open(title) {
    await page.evaluate(() => (location.hash = "#/"));
    await steps.tap(new RegExp(`^${title}`));
    await page.getByRole("heading", { level: 1, name: title }).waitFor();
  },
  // The screen fits its width, and axe finds nothing that would hinder a screen reader.
  async audit(name) {
    await page.evaluate(axe);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const folder = process.env.SLUICE_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${size}-${name}-${colorScheme}.png` });
      const found = await page.evaluate(async () => {
        const options = { preload: false, runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"] };
        const { violations } = await window.axe.run(options);
        const tooWide = document.documentElement.scrollWidth > visualViewport.width + 1;
        const described = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
        return tooWide ? ["it is too wide", ...described] : described;
      });
      faults.push(...found.map((fault) => `${name}, ${colorScheme}: ${fault}`));
    }
  },
};

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  try {
    await new AsyncFunction(...Object.keys(steps), JSON.parse(line))(...Object.values(steps));
  } catch (error) {
    faults.push(String(error), await page.locator("body").ariaSnapshot());
  }
  console.log(JSON.stringify(faults.splice(0).join("\n")));
}
await browser.close();
