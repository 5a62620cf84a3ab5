import { Tokenizer } from "@huggingface/tokenizers";
import { decodeStream, type SamplingOptions } from "pteron";
import { expect, test } from "vitest";

import { collect, expectRefusal, jsonOf, open, openProgram, url } from "../support/programs.js";

const LLAMA = "programs/llama";
const greedy = await jsonOf<
  Record<"prompt" | "first" | "second" | "afterText", number[]> & { text: string }
>(`${LLAMA}/expected.json`);
/** Each byte's id is its value. */
const tokenizer = new Tokenizer(await jsonOf(`${LLAMA}/tokenizer.json`), {});
const idsOf = (text: string): number[] => [...new TextEncoder().encode(text)];
const eight = { maxTokens: 8, ignoreStopTokens: true };

test("generates PyTorch's tokens, and continues its history", async () => {
  const generator = await (await openProgram(LLAMA)).generator();
  expect(generator.info).toMatchObject({ contextLength: 300, chunkLength: 40, beginToken: 257 });
  for (let round = 0; round < 2; round++) {
    expect(await collect(generator.generate(greedy.prompt, eight))).toEqual(greedy.first);
    expect(await collect(generator.generate(idsOf(greedy.text), eight))).toEqual(greedy.second);
    expect(generator.report).toMatchObject({ finish: "maxTokens", historyTokens: 83 + 16 + 16 });
    await generator.reset();
  }
});

test("generates text with a Hugging Face tokenizer", async () => {
  const model = await openProgram(LLAMA);
  const options = { tokenizer, maxTokens: greedy.afterText.length, ignoreStopTokens: true };
  const bytes = Uint8Array.from(greedy.afterText.filter((id) => id < 256));
  const text = new TextDecoder().decode(bytes).replace(/\uFFFD+$/, "");
  expect(text).not.toBe("");
  expect((await collect(model.generate(greedy.text, options))).join("")).toBe(text);
});

test("a piece of text never splits a character", async () => {
  const tokens = new ReadableStream<number>({
    start(controller) {
      for (const id of idsOf("é 🦋!")) controller.enqueue(id);
      controller.close();
    },
  });
  const pieces = await collect(decodeStream(tokenizer, tokens, idsOf("naï")));
  expect(pieces).toEqual(["é", " ", "🦋", "!"]);
});

test("stops at a stop token, and samples alike from one seed", async () => {
  const model = await openProgram(LLAMA);
  const sample = (options: SamplingOptions) => collect(model.generate(greedy.prompt, options));
  const stop = greedy.first[3]!;
  expect(await sample({ stopTokens: [stop] })).toEqual(
    greedy.first.slice(0, greedy.first.indexOf(stop)),
  );
  const hot = { ...eight, temperature: 5 };
  expect(await sample({ ...hot, seed: 1 })).toEqual(await sample({ ...hot, seed: 1 }));
  expect(await sample({ ...hot, seed: 1 })).not.toEqual(await sample({ ...hot, seed: 2 }));
  expect(await sample({ ...hot, topK: 1 })).toEqual(greedy.first);
});

test("a new prompt ends an unfinished generation where it is", async () => {
  const generator = await (await openProgram(LLAMA)).generator();
  const unfinished = generator.generate(greedy.prompt, { ignoreStopTokens: true });
  for (const token of greedy.first) expect((await unfinished.next()).value).toBe(token);
  expect(await collect(generator.generate(idsOf(greedy.text), eight))).toEqual(greedy.second);
  expect(await collect(unfinished)).toEqual([]);
});

test("ends at a signal, and at dispose", async () => {
  const model = await openProgram(LLAMA);
  const controller = new AbortController();
  const aborted = model.generate(greedy.prompt, { signal: controller.signal });
  await aborted.next();
  controller.abort();
  await expect(aborted.next()).rejects.toMatchObject({ name: "AbortError" });

  const orphan = model.generate(greedy.prompt);
  await orphan.next();
  model.dispose();
  await expectRefusal(orphan.next(), "argument", /model is disposed/);
});

test("refuses a bad prompt or option, and changes nothing", async () => {
  const generator = await (await openProgram(LLAMA)).generator();
  const wrong: [number[], SamplingOptions, RegExp][] = [
    [[], {}, /prompt is empty/],
    [[268], {}, /outside the vocabulary/],
    [[1.5], {}, /a token id is 1.5/],
    [Array<number>(300).fill(1), {}, /leaves no room/],
    [[1], { maxTokens: 0 }, /maxTokens is 0/],
    [[1], { temperature: NaN }, /temperature is nan/],
    [[1], { topP: 2 }, /from 0 to 1/],
  ];
  for (const [prompt, options, message] of wrong) {
    await expectRefusal(collect(generator.generate(prompt, options)), "argument", message);
  }
  await expectRefusal(collect(generator.generate("text")), "argument", /needs a tokenizer/);
  expect(await collect(generator.generate(greedy.prompt, eight))).toEqual(greedy.first);

  const classifier = await open(url("fashion/model.pte"));
  await expectRefusal(classifier.generator(), "unsupported", /not a language model/);
});
