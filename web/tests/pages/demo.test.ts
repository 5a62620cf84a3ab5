import { join } from "node:path";
import { expect, test } from "vitest";

import { Demo, example, expectOnScreen, exported, hasFocus } from "./demo-page.js";

const demo = new Demo();

test("opens with the example's result on a phone's first screen", async () => {
  expect(await demo.text("#classify .name")).toBe("Ankle boot");
  expect(await demo.text("#model")).toContain("float32 [1, 1, 28, 28]");
  expect(await demo.page.evaluate(() => scrollY)).toBe(0);
  await expectOnScreen(demo.page.locator("#classify .bars"));
});

test("counts dispatches apart from the operators' names", async () => {
  const convolution = demo.page.locator("#operators li", { hasText: "convolution" });
  expect(await convolution.locator(".name").innerText()).toMatch(/^[\w:.]+$/);
  expect(await convolution.locator(".value").innerText()).toMatch(/^[\d.]+ ms in \d+ dispatches$/);
});

test("breaks no word, and does not scroll sideways, on a phone", async () => {
  await demo.page.locator("#operators .bars").waitFor();
  const broken = await demo.page.evaluate(() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const words: string[] = [];
    for (let text; (text = texts.nextNode());) {
      for (const { 0: word, index } of text.textContent!.matchAll(/[a-z\d]+/gi)) {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        if (range.getClientRects().length > 1) words.push(word);
      }
    }
    return words;
  });
  expect(broken).toEqual([]);
  expect(await demo.page.evaluate(() => document.body.scrollWidth - innerWidth)).toBe(0);
});

test("Run shows progress, and keeps the keyboard's focus", async () => {
  const progress = demo.page.getByRole("progressbar", { name: "Timing forward" });
  await progress.waitFor({ state: "detached" });
  await demo.button("Run").focus();
  const shown = await demo.button("Run").evaluate((button: HTMLElement) => {
    button.click();
    button.click();
    return document.querySelectorAll("#operators progress").length;
  });
  expect(shown).toBe(1);
  await progress.waitFor({ state: "detached" });
  expect(await hasFocus(demo.button("Run"))).toBe(true);
});

test("shows progress while the GPU compiles", async () => {
  const page = await demo.visit("about:blank");
  await page.addInitScript(() => {
    GPUDevice.prototype.createComputePipelineAsync = () => new Promise(() => undefined);
  });
  await page.goto(demo.url);
  const progress = page.getByRole("progressbar", { name: "Loading fashion.pte" });
  await progress.waitFor();
  await expectOnScreen(progress);
  await page.close();
});

test("shows the names in a file as text", async () => {
  const program = exported("methods/model.pte");
  program.write("<img >", program.indexOf("\x06\0\0\0encode\0") + 4);
  await demo.choose({ "<b>bold.pte": program, "<b>notes.md": "" });
  expect(await demo.text("h2")).toBe("<b>bold.pte");
  expect(await demo.notes()).toEqual(["Not used: <b>notes.md"]);
  expect(await demo.page.locator("#model h4").allInnerTexts()).toContain("<img >");

  await demo.page.getByLabel("Method").selectOption("<img >");
  await demo.button("Run").click();
  await demo.page.locator("#operators .bars").waitFor();
  expect(await demo.page.locator("img, b").count()).toBe(0);
});

test.each([
  ["no WebGPU", "delete Navigator.prototype.gpu", /no WebGPU.*Chrome.*Safari.*Firefox/],
  ["no adapter", "GPU.prototype.requestAdapter = async () => null", /acceleration.*Chrome/],
  [
    "an insecure page",
    "Object.defineProperty(self, 'isSecureContext', { value: false }); delete Navigator.prototype.gpu",
    /https/,
  ],
])("with %s, gives advice that a picture does not erase", async (_, script, advice) => {
  const page = await demo.visit("about:blank");
  await page.addInitScript(script);
  await page.goto(demo.url);
  await page.getByRole("heading", { name: "This page needs WebGPU" }).waitFor();
  await demo.drop(join(demo.folder({ "boot.png": example("ankle_boot.png") }), "boot.png"), page);

  expect(await page.locator("#panels").innerText()).toMatch(advice);
  expect(await page.locator("body").innerText()).not.toContain("Node");
  expect(await page.getByLabel("Choose files").isDisabled()).toBe(true);
  await page.close();
});
