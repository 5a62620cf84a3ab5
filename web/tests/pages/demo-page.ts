/** Serves the demo page, and acts on it as a user does. */
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Locator, Page } from "playwright";
import { createServer, type ViteDevServer } from "vite";
import { afterAll, beforeAll, expect } from "vitest";

import { useChromium } from "../support/pages.js";

/** Contents, by name or by path within a folder. */
export type Files = Record<string, Buffer | string>;

const PHONE = { width: 375, height: 667 };
const checkout = resolve(import.meta.dirname, "../../..");

export const example = (name: string): Buffer =>
  readFileSync(join(checkout, "examples/fashion", name));
export const exported = (path: string): Buffer =>
  readFileSync(join(checkout, "build/web-programs", path));

export class Demo {
  /** One for a file's tests, since the example takes seconds to compile. */
  page!: Page;
  url!: string;
  readonly visit = useChromium();
  readonly #scratch = mkdtempSync(join(tmpdir(), "pteron-demo-"));

  constructor() {
    let server: ViteDevServer;
    beforeAll(async () => {
      const configFile = join(checkout, "web/demo/vite.config.ts");
      server = await (await createServer({ configFile, logLevel: "error" })).listen(0);
      this.url = server.resolvedUrls!.local[0]!;
      this.page = await this.visit(this.url);
      await this.page.setViewportSize(PHONE);
      await this.page.locator("#classify .bars").waitFor();
    });
    afterAll(async () => {
      rmSync(this.#scratch, { recursive: true });
      await server.close();
    });
  }

  button(name: string | RegExp): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  errors(): Promise<string[]> {
    return this.page.getByRole("alert").allInnerTexts();
  }

  notes(): Promise<string[]> {
    return this.page.getByRole("status").allInnerTexts();
  }

  text(selector: string): Promise<string> {
    return this.page.locator(selector).first().innerText();
  }

  async settle(): Promise<void> {
    await this.page.waitForFunction(() => !document.querySelector("#tray progress"));
  }

  async dismissAll(): Promise<void> {
    const buttons = this.button(/^Dismiss/);
    while (await buttons.count()) await buttons.first().click();
  }

  async choose(files: Files): Promise<void> {
    const chosen = Object.entries(files).map(([name, contents]) => ({
      name,
      mimeType: "application/octet-stream",
      buffer: Buffer.from(contents),
    }));
    await this.page.setInputFiles("#files", chosen);
    await this.settle();
  }

  /** Writes a folder, and returns its path. */
  folder(files: Files): string {
    const folder = mkdtempSync(join(this.#scratch, "folder-"));
    for (const [path, contents] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), contents);
    }
    return folder;
  }

  /** A drag from the desktop, which a script cannot imitate for a folder. */
  async drop(path: string, page = this.page): Promise<void> {
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files: [path], dragOperationsMask: 1 };
    const seen = await page.evaluateHandle(() => ({
      drop: new Promise((resolve) => {
        addEventListener("drop", resolve, { once: true });
      }),
    }));
    for (const type of ["dragEnter", "dragOver", "drop"] as const) {
      await session.send("Input.dispatchDragEvent", { type, x: 100, y: 100, data });
    }
    await seen.evaluate(({ drop }) => drop.then(() => undefined));
    await this.settle();
  }
}

/** Whole, and with nothing over its middle. */
export async function expectOnScreen(locator: Locator): Promise<void> {
  const seen = await locator.evaluate((element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const middle = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return {
      isWhole: left >= 0 && top >= -1 && right <= innerWidth && bottom <= innerHeight + 1,
      isUncovered: element.contains(middle),
    };
  });
  expect(seen).toEqual({ isWhole: true, isUncovered: true });
}

export function hasFocus(locator: Locator): Promise<boolean> {
  return locator.evaluate((element) => element === document.activeElement);
}
