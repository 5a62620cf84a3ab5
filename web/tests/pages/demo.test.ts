import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Page } from "playwright";
import { createServer, type ViteDevServer } from "vite";
import { afterAll, beforeAll, expect, test } from "vitest";

import { useChromium } from "../support/pages.js";

const checkout = resolve(import.meta.dirname, "../../..");
const read = (path: string): Buffer => readFileSync(resolve(checkout, path));
const visit = useChromium();
let server: ViteDevServer;
/** One for all the tests, since the example takes seconds to compile. */
let page: Page;

beforeAll(async () => {
  const configFile = resolve(checkout, "web/demo/vite.config.ts");
  server = await (await createServer({ configFile, logLevel: "error" })).listen(0);
  page = await visit(server.resolvedUrls!.local[0]!);
  await page.locator("#operators .bars").waitFor();
});
afterAll(() => server.close());

function choose(files: Record<string, Buffer>): Promise<void> {
  const mimeType = "application/octet-stream";
  const chosen = Object.entries(files).map(([name, buffer]) => ({ name, mimeType, buffer }));
  return page.setInputFiles("#files", chosen);
}

test("opens with the example classified and timed, and outlives a wrong file", async () => {
  expect(await page.locator("#classify th").first().innerText()).toMatch(/ankle boot/i);
  expect(await page.locator("#model").innerText()).toContain("float32 [1, 1, 28, 28]");
  expect(await page.locator("#operators .bars").innerText()).toMatch(/conv.*ms/s);

  await choose({ "array.npy": read("examples/fashion/expected.npy") });
  await page.getByText("array.npy is a NumPy array").waitFor();
  await choose({ "labels.txt": Buffer.from("0\n1\n2\n3\n4\n5\n6\n7\n8\n<i>boot</i>\n") });
  await page.locator("#classify th").first().getByText("<i>boot</i>").waitFor();
});

test("shows the names in a file as text", async () => {
  const program = read("build/web-programs/methods/model.pte");
  program.write("<img >", program.indexOf("\x06\0\0\0encode\0") + 4);
  await choose({ "<b>bold.pte": program });
  await page.getByRole("heading", { name: "<b>bold.pte" }).waitFor();
  expect(await page.locator("#model h3").allInnerTexts()).toContain("<img >");

  await page.getByLabel("Method").selectOption("<img >");
  await page.getByRole("button", { name: "Run" }).click();
  await page.locator("#operators .bars").waitFor();
  expect(await page.locator("main :is(img, b)").count()).toBe(0);
});

test("chats with a language model", async () => {
  const llama = (name: string): Buffer => read(`build/web-programs/llama/${name}`);
  const { chat } = JSON.parse(llama("expected.json").toString()) as {
    chat: { message: string; answer: number[] };
  };
  await choose({ "model.pte": llama("model.pte"), "t.json": llama("tokenizer.json") });
  await page.getByPlaceholder("Message").fill(chat.message);
  await page.getByRole("button", { name: "Send" }).click();

  const bytes = Uint8Array.from(chat.answer.filter((id) => id < 256));
  const start = new TextDecoder().decode(bytes).replace(/\uFFFD+$/, "");
  expect(start).not.toBe("");
  const shown = async () =>
    (await page.locator(".assistant").textContent())?.slice(0, start.length);
  await expect.poll(shown, { timeout: 90_000 }).toBe(start);
});
