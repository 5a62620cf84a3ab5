/** The folders that `pteron convert` makes, dropped on the demo page. */
import type { Transcript } from "pteron";
import { beforeEach, expect, test } from "vitest";

import { Demo, expectOnScreen, exported, type Files } from "./demo-page.js";

const demo = new Demo();
const TEXT_FILES = ["tokenizer.json", "tokenizer_config.json", "generation_config.json"];
const filesOf = (model: string, ...names: string[]): Files =>
  Object.fromEntries(names.map((name) => [name, exported(`converted-${model}/${name}`)]));
const expectedOf = (model: string): unknown =>
  JSON.parse(exported(`converted-${model}/expected.json`).toString());
const { long } = expectedOf("whisper") as { long: Transcript };
const spoken = long.segments.filter(({ text }) => text);

beforeEach(() => demo.dismissAll());

async function dropFolder(model: string, ...names: string[]): Promise<void> {
  await demo.drop(demo.folder(filesOf(model, "model.pte", "config.json", ...names)));
}

/** Each load compiles its kernels again, which a software adapter takes long over. */
async function openWhisper(): Promise<void> {
  if (!(await demo.page.locator("#transcribe").count())) await dropFolder("whisper", ...TEXT_FILES);
}

async function transcribed(): Promise<string[]> {
  await demo.page.locator("#transcribe progress").waitFor({ state: "detached" });
  return demo.page.locator(".segments span").allTextContents();
}

test("transcribes a recording that comes before the model and its files", async () => {
  await demo.choose(filesOf("whisper", "long.wav"));
  expect(await demo.notes()).toEqual(["Kept for the next model: long.wav"]);
  await demo.choose(filesOf("whisper", "model.pte"));
  expect(await demo.text("#transcribe")).toContain("tokenizer.json to transcribe long.wav");
  await demo.choose(filesOf("whisper", "tokenizer.json"));
  expect(await demo.text("#transcribe")).toContain("Drop the model's generation_config.json");
  await demo.choose(filesOf("whisper", "generation_config.json"));
  expect(await transcribed()).toEqual(spoken.map(({ text }) => text));
  const times = await demo.page.locator(".segments time").allTextContents();
  spoken.forEach(({ start, end }, i) => {
    const [, from, to] = /^0:(\d\d\.\d)–0:(\d\d\.\d)$/.exec(times[i]!)!.map(Number);
    expect([from, to]).toEqual([expect.closeTo(start, 1), expect.closeTo(end, 1)]);
  });
  expect(await demo.page.locator("#chat").count()).toBe(0);
});

test("shows segments as they come, until it is stopped or given another recording", async () => {
  await openWhisper();
  for (const stops of [true, false]) {
    await demo.choose(filesOf("whisper", "endless.flac"));
    await demo.page.locator(".segments p").first().waitFor();
    if (stops) await demo.button("Stop").press("Enter");
    else await demo.choose(filesOf("whisper", "long.wav"));
    await expect.poll(() => demo.button("Stop").isVisible(), { timeout: 90_000 }).toBe(false);
    if (stops) expect(await demo.text("#transcribe")).toContain("Stopped.");
    else expect(await transcribed()).toEqual(spoken.map(({ text }) => text));
    expect(await demo.errors()).toEqual([]);
  }
});

test("transcribes each format with a dropped folder, and shows markup as text", async () => {
  const tokenizer = JSON.parse(exported("converted-whisper/tokenizer.json").toString()) as object;
  const markup = { type: "Replace", pattern: { Regex: "^" }, content: "<b>" };
  await openWhisper();
  const files = filesOf("whisper", "preprocessor_config.json", ...TEXT_FILES);
  files["tokenizer.json"] = JSON.stringify({ ...tokenizer, decoder: markup });
  await demo.drop(demo.folder(files));
  for (const name of ["short.flac", "short.mp3", "short.ogg"]) {
    await demo.choose(filesOf("whisper", name));
    expect((await transcribed())[0]).toMatch(/^<b>/);
    expect(await demo.text("#transcribe")).toMatch(RegExp(`${name}, 0:01.[56], language: \\w\\w`));
  }
  expect(await demo.page.locator(".segments b").count()).toBe(0);
});

test.each([
  ["nothing.wav", "", /^nothing\.wav is empty, damaged/],
  ["empty.wav", exported("converted-whisper/empty.wav"), /^empty\.wav.* is empty/],
  ["cut.flac", exported("converted-whisper/short.flac").subarray(0, 30), /^cut\.flac .*damaged/],
  ["silent.wav", exported("converted-whisper/silent.wav"), /^silent\.wav: the recording is silent/],
])("says what is wrong with %s", async (name, contents, message) => {
  await openWhisper();
  await demo.choose({ [name]: contents });
  expect(await transcribed()).toEqual([]);
  expect(await demo.errors()).toEqual([expect.stringMatching(message)]);
  await expectOnScreen(demo.page.getByRole("alert"));
});

test("chats from a folder", async () => {
  const { chat } = expectedOf("llama") as { chat: { prompt: string; text: string } };
  await dropFolder("llama", "chat_template.jinja", ...TEXT_FILES);
  await demo.page.getByPlaceholder("Message").fill(chat.prompt);
  await demo.button("Send").press("Enter");
  const shown = async () =>
    (await demo.page.locator(".assistant").textContent())?.slice(0, chat.text.length);
  await expect.poll(shown, { timeout: 90_000 }).toBe(chat.text);
});

test("classifies with a folder's labels, and prepares the picture as transformers does", async () => {
  const chances = Object.entries(expectedOf("vit") as Record<string, number>);
  chances.sort(([, a], [, b]) => b - a);
  await dropFolder("vit", "preprocessor_config.json", "picture.png");
  const column = (name: string) => demo.page.locator(`#classify .${name}`).allInnerTexts();
  expect(await column("name")).toEqual(chances.map(([name]) => name));
  // The page rounds to a tenth of a percent.
  (await column("value")).forEach((value, i) => {
    expect(Math.abs(parseFloat(value) - 100 * chances[i]![1])).toBeLessThan(0.1);
  });
  expect(await demo.page.locator("#classify input").count()).toBe(0);
});
