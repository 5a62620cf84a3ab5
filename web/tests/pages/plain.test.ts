import { expect, test } from "vitest";

import { useChromium } from "../support/pages.js";
import { casesOf, expectClose, url } from "../support/programs.js";

const visit = useChromium();

test("runs from a plain script and in a worker, with no special headers", async () => {
  const page = await visit(url("pages/plain.html"));
  const { outputs } = (await casesOf("checked/heads"))[1]!;
  for (const id of ["#page", "#worker"]) {
    expectClose(JSON.parse(await page.locator(id).innerText()) as unknown[], outputs);
  }
  expect(await page.evaluate(() => crossOriginIsolated)).toBe(false);

  const fetched = await page.evaluate(() =>
    performance.getEntriesByType("resource").map(({ name }) => name.replace(/.*\//, "")),
  );
  expect(fetched).toContain("binary.js");
  expect(
    fetched.filter((name) => /debug|chat|prompter|folder|transcriber|whisper|embedder/.test(name)),
  ).toEqual([]);
});
