import { beforeEach, expect, test } from "vitest";

import { Demo, example, expectOnScreen, hasFocus } from "./demo-page.js";

const demo = new Demo();
const boot = example("ankle_boot.png");
const best = (): Promise<string> => demo.text("#classify .name");
const lines = (count: number, last: string): string => "milk\n".repeat(count - 1) + `${last}\n`;

beforeEach(() => demo.dismissAll());

/** The boot in black, off the middle of a wide picture. */
async function darkBoot(background: string): Promise<Buffer> {
  const url = await demo.page.evaluate(
    async ([bytes, background]) => {
      const item = new OffscreenCanvas(28, 28).getContext("2d")!;
      item.drawImage(await createImageBitmap(new Blob([Uint8Array.from(bytes)])), 0, 0);
      const pixels = item.getImageData(0, 0, 28, 28);
      pixels.data.set(pixels.data.map((_, i, rgba) => (i % 4 === 3 ? rgba[i - 1]! : 0)));
      item.putImageData(pixels, 0, 0);

      const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 400 });
      const context = Object.assign(canvas.getContext("2d")!, { fillStyle: background });
      context.fillRect(0, 0, 640, 400);
      context.drawImage(item.canvas, 40, 60, 280, 280);
      return canvas.toDataURL();
    },
    [[...boot], background] as const,
  );
  return Buffer.from(url.split(",")[1]!, "base64");
}

test("says what the example knows", async () => {
  expect(await demo.text("#classify")).toMatch(
    /ten kinds of clothing.*Sandal.*light items on black/,
  );
});

test.each(["white", "#c8c0b0", "transparent"])("knows a dark boot on %s", async (background) => {
  await demo.choose({ [`${background}.png`]: await darkBoot(background) });
  expect(await demo.text("figcaption")).toBe(`${background}.png`);
  expect(await best()).toBe("Ankle boot");
});

test.each([
  ["has 12 lines", lines(12, "pay the rent")],
  ["has 0 lines", ""],
  ["has an empty line", `Shopping\n\n${lines(8, "pay the rent")}`],
  ["has a line too long", lines(10, "and so on ".repeat(50))],
  ["is not text", boot],
])("refuses labels from a file that %s", async (fault, contents) => {
  await demo.choose({ "shopping.txt": contents });
  expect(await demo.errors()).toEqual([expect.stringContaining(`shopping.txt ${fault}`)]);
  expect(await best()).toBe("Ankle boot");
});

test.each(["utf8", "utf16le"] as const)("takes labels in %s, until removed", async (encoding) => {
  const text = `\uFEFF${lines(10, "<i>Stiefel</i>").replaceAll("\n", "\r\n")}`;
  await demo.choose({ "a.txt": "notes", "mine.txt": Buffer.from(text, encoding) });
  expect(await best()).toBe("<i>Stiefel</i>");
  expect(await demo.notes()).toEqual(["Not used: a.txt"]);

  await demo.button("Remove mine.txt").press("Enter");
  expect(await best()).toBe("Ankle boot");
  expect(await hasFocus(demo.page.locator("#classify"))).toBe(true);
});

test("takes the first of two pictures, and says so", async () => {
  await demo.choose({ "a.png": boot, "b.png": boot });
  expect(await demo.text("figcaption")).toBe("a.png");
  expect(await demo.errors()).toEqual([]);
  expect(await demo.notes()).toEqual(["Not used: b.png"]);
});

test("names a cut picture, keeps the last intact one, and keeps the error in view", async () => {
  await demo.choose({ "whole.png": boot });
  await demo.choose({ "cut.png": boot.subarray(0, 100) });
  await demo.choose({ "labels.txt": example("labels.txt") });
  await demo.page.getByLabel("Light on black").uncheck();
  await demo.page.locator("#classify progress").waitFor({ state: "detached" });
  expect(await demo.errors()).toEqual([expect.stringMatching(/^cut\.png is damaged/)]);
  expect(await demo.text("figcaption")).toBe("whole.png");

  await demo.page.locator("#model").scrollIntoViewIfNeeded();
  await expectOnScreen(demo.page.getByRole("alert"));
  await demo.choose({ "fixed.png": boot });
  expect(await demo.errors()).toEqual([]);
  await expectOnScreen(demo.page.locator("#classify .bars"));
});
