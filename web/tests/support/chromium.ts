import type { LaunchOptions } from "playwright";

import { findBrowser } from "./find-browser.js";

/** The first flag is what gives a machine with no GPU an adapter. */
export const launchOptions: LaunchOptions = {
  executablePath: findBrowser("CHROMIUM", ["chromium", "chromium-browser"]),
  args: [
    "--enable-unsafe-webgpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
};
