import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { beforeEach, expect, test } from "vitest";

import { Demo, example, exported } from "./demo-page.js";

const demo = new Demo();
const external = (name: string) => ({ [name]: exported(`checked/external/${name}`) });
const [first, second] = readdirSync(
  resolve(import.meta.dirname, "../../../build/web-programs/checked/external"),
).filter((name) => name.endsWith(".ptd")) as [string, string];
const isLoaded = (): Promise<boolean> => demo.button("Run").isVisible();

beforeEach(() => demo.dismissAll());

test.each([
  ["array.npy", example("expected.npy"), "array.npy is a NumPy array"],
  ["cut.json", '{"version":', "cut.json is not valid JSON"],
  ["config.json", "{}", "config.json holds no tokenizer"],
])("says what %s is, and keeps the model", async (name, contents, message) => {
  await demo.choose({ [name]: contents });
  expect(await demo.errors()).toEqual([expect.stringContaining(message)]);
  expect(await demo.text("#classify .name")).toBe("Ankle boot");
});

test("a program waits for its weights, with no other model in its place", async () => {
  await demo.choose({ "model.pte": exported("methods/model.pte") });
  await demo.choose(external("model.pte"));
  expect(await demo.errors()).toEqual([
    "model.pte needs a .ptd file; drop each one that was exported with it",
  ]);
  expect(await demo.text("#panels")).toMatch(/^model\.pte\s+Waiting for its \.ptd files\.$/);
  expect(await demo.page.locator("#model").count()).toBe(0);

  await demo.choose(external(first));
  expect(await demo.errors()).toEqual([expect.stringContaining(`besides ${first};`)]);
  await demo.choose({ "wrong.ptd": example("expected.npy") });
  expect(await demo.errors()).toEqual([expect.stringContaining("wrong.ptd is a NumPy array")]);
  await demo.choose(external(second));
  expect(await demo.errors()).toEqual([]);
  expect(await isLoaded()).toBe(true);
});

test("weights wait for their program", async () => {
  await demo.choose({ ...external(first), ...external(second) });
  expect(await demo.notes()).toEqual([`Kept for the next model: ${first} and ${second}`]);
  await demo.choose({ "late.pte": exported("checked/external/model.pte") });
  expect(await demo.text("h2")).toBe("late.pte");
  expect(await isLoaded()).toBe(true);
  expect(await demo.notes()).toEqual([]);
});

test("opens the first of two programs, and one that lacks its ending", async () => {
  await demo.choose({ "a.PTE": exported("methods/model.pte"), "b.pte": example("model.pte") });
  expect(await demo.text("h2")).toBe("a.PTE");
  expect(await demo.errors()).toEqual([]);
  expect(await demo.notes()).toEqual(["Not used: b.pte"]);
  await demo.choose({ download: exported("methods/model.pte") });
  expect(await demo.text("h2")).toBe("download");
});

test("reads all of a large folder, and names an empty one", async () => {
  const notes = Array.from({ length: 150 }, (_, i) => [`${i}.md`, ""] as const);
  const program = { "deep/down/inner.pte": exported("methods/model.pte") };
  await demo.drop(demo.folder({ ...Object.fromEntries(notes), ...program }));
  expect(await demo.text("h2")).toBe("inner.pte");
  expect(await demo.notes()).toEqual([expect.stringMatching(/^Not used: .* and 146 more$/)]);
  await demo.drop(demo.folder({}));
  expect(await demo.errors()).toEqual([expect.stringMatching(/^folder-\w+ holds no files$/)]);
});

test("names a cut program, after which the example can be opened again", async () => {
  await demo.choose({ "cut.pte": example("model.pte").subarray(0, 1000) });
  expect(await demo.errors()).toEqual([expect.stringContaining("cut.pte")]);
  expect(await isLoaded()).toBe(false);
  await demo.button("Example").click();
  expect(await demo.text("#classify .name")).toBe("Ankle boot");
  expect(await demo.errors()).toEqual([]);
});
