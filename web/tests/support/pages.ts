/** What the tests that drive Chromium from outside share. */
import { chromium, type Browser, type Page } from "playwright";
import { afterAll, afterEach, beforeAll, expect } from "vitest";

import { launchOptions } from "./chromium.js";

/** Returns a function that opens a page. A test fails if one of them throws. */
export function useChromium(): (url: string) => Promise<Page> {
  let browser: Browser;
  const errors: Error[] = [];
  beforeAll(async () => {
    browser = await chromium.launch(launchOptions);
  });
  afterAll(() => browser.close());
  afterEach(() => {
    expect(errors.splice(0)).toEqual([]);
  });

  return async (url) => {
    const page = await browser.newPage();
    page.on("pageerror", (error) => errors.push(error));
    page.setDefaultTimeout(90_000);
    await page.goto(url);
    return page;
  };
}
