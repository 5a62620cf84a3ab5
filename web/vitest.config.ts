import { playwright } from "@vitest/browser-playwright";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";
import type { BrowserProviderOption } from "vitest/node";

import { launchOptions } from "./tests/support/chromium.js";
import { firefox } from "./tests/support/firefox.js";

export default defineConfig({
  resolve: { alias: { pteron: resolve(import.meta.dirname, "dist/index.js") } },
  optimizeDeps: { include: ["@huggingface/jinja", "@huggingface/tokenizers"] },
  test: {
    fileParallelism: false,
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    unstubGlobals: true,
    projects: [
      project("node", "tests/package"),
      inBrowser("chromium", playwright({ launchOptions })),
      inBrowser("firefox", firefox()),
      project("pages", "tests/pages"),
    ],
  },
});

function project(name: string, folder: string, more?: object) {
  const globalSetup = "tests/support/server.ts";
  const test = { name, include: [`${folder}/*.test.ts`], globalSetup, ...more };
  return { extends: true as const, test };
}

function inBrowser(browser: "chromium" | "firefox", provider: BrowserProviderOption) {
  return project(browser, "tests/package", {
    browser: {
      enabled: true,
      headless: true,
      screenshotFailures: false,
      api: { host: "127.0.0.1" },
      provider,
      instances: [{ browser }],
    },
  });
}
