import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { LaunchOptions } from "playwright";

function findChromium(): string {
  const places = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => [join(folder, "chromium"), join(folder, "chromium-browser")]);
  const found = process.env.CHROMIUM ?? places.find((path) => existsSync(path));
  if (!found) throw new Error("Chromium is not on PATH; install it, or set CHROMIUM to its path");
  return found;
}

/** The first flag is what gives a machine with no GPU an adapter. */
export const launchOptions: LaunchOptions = {
  executablePath: findChromium(),
  args: [
    "--enable-unsafe-webgpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
};
