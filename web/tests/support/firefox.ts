/** A stock Firefox for Vitest, which Playwright cannot drive. */
import { playwright } from "@vitest/browser-playwright";
import puppeteer, { type Browser } from "puppeteer-core";
import type { BrowserProviderOption } from "vitest/node";

import { findBrowser } from "./find-browser.js";

/** These give it WebGPU on a software adapter. */
const PREFERENCES = { "dom.webgpu.enabled": true, "gfx.webgpu.ignore-blocklist": true };

export function firefox(): BrowserProviderOption {
  let browser: Browser | undefined;
  return {
    name: "firefox",
    options: {},
    serverFactory: playwright().serverFactory,
    providerFactory: () => ({
      name: "firefox",
      supportsParallelism: false,
      getCommandsContext: () => ({}),
      async openPage(_session, url) {
        browser ??= await puppeteer.launch({
          browser: "firefox",
          executablePath: findBrowser("FIREFOX", ["firefox-esr", "firefox"]),
          extraPrefsFirefox: PREFERENCES,
        });
        await (await browser.newPage()).goto(url);
      },
      close: () => browser?.close(),
    }),
  };
}
