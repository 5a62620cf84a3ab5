/** Runs each JavaScript example of docs/web.md in Node, against the test programs. */
import { Tokenizer } from "@huggingface/tokenizers";
import { readFileSync } from "node:fs";
import { runInThisContext } from "node:vm";
import type { GpuTensor, LoadOptions, Tensor, Transcript } from "pteron";
import { expect, test, vi } from "vitest";

import { download, emptyBuffer, upload } from "../support/buffers.js";
import {
  casesOf,
  expectClose,
  jsonOf,
  open,
  openProgram,
  tensorAt,
  url,
} from "../support/programs.js";

/** Runs the example with these free variables, and gives the constants that it declares. */
type Run = (variables: object) => Promise<Record<string, unknown>>;

const HEADS = "checked/heads";
const LLAMA = "programs/converted-llama";
const WHISPER = "programs/converted-whisper";
const BERT = "programs/converted-bert";
const SITE: Record<string, string> = {
  "/model.pte": `${HEADS}/model.pte`,
  "/tokenizer.json": `${LLAMA}/tokenizer.json`,
  "/tokenizer_config.json": `${LLAMA}/tokenizer_config.json`,
  "/whisper/": `${WHISPER}/`,
  "/minilm/": `${BERT}/`,
};
const onSite = (path: string) => url(SITE[path] ?? path);
const load = (path: string, options?: LoadOptions) => open(onSite(path), options);
const PACKAGES = { pteron: { load }, "@huggingface/tokenizers": { Tokenizer } };

/** transformers wrote only the first few tokens. */
async function expectText(run: Run, name: string): Promise<void> {
  const { text } = (await jsonOf<Record<string, { text: string }>>(`${LLAMA}/expected.json`))[
    name
  ]!;
  let said = "";
  const output = { append: (piece: string) => (said += piece) };
  const model = await load(`${LLAMA}/`);
  await run({ model, output, fetch: (path: string) => fetch(onSite(path)) });
  expect(text).not.toBe("");
  expect(said.slice(0, text.length)).toBe(text);
}

/** By a piece of their example's text. */
const CASES: Record<string, (run: Run) => Promise<void>> = {
  "console.log": async (run) => {
    const log = vi.fn();
    await run({ console: { log } });
    expect(log.mock.calls).toEqual([[[1, 784], new Float32Array(784)]]);
  },
  onDevice: async (run) => {
    const [{ inputs, outputs }] = await casesOf("programs/picker");
    const [encoder, [ids, features]] = [await openProgram("programs/same"), inputs];
    const { logits } = await run({ url: "programs/picker/model.pte", encoder, ids, features });
    expectClose([logits], outputs);
  },
  "buffer: frame": async (run) => {
    const [{ inputs, outputs }] = await casesOf("programs/mask");
    const { device } = await openProgram("programs/same");
    const frame = upload(device, inputs[0]).buffer;
    const target = emptyBuffer(device, outputs[0].data.byteLength);
    const { mask } = await run({ url: "programs/mask/model.pte", device, frame, target });
    expect((mask as GpuTensor).buffer).toBe(target);
    expectClose([await download(device, mask as GpuTensor)], outputs);
  },
  "model.certify": async (run) => {
    const [{ inputs, outputs }] = await casesOf(HEADS);
    const { hidden, logits, ...profile } = await run({ model: await openProgram(HEADS), inputs });
    expectClose([hidden], [outputs[0]]);
    expect(logits).toBeNull();
    expect(profile.byOperator).toHaveProperty("0");
    expect(profile.dispatches).toHaveProperty("0");
    expect(JSON.parse(profile.trace as string)).toHaveProperty("traceEvents.0");
  },
  "model.generate": (run) => expectText(run, "story"),
  "model.chat": (run) => expectText(run, "brief"),
  transcribe: async (run) => {
    const { english } = await jsonOf<{ english: Transcript }>(`${WHISPER}/expected.json`);
    const { pair } = await jsonOf<{ pair: number[][] }>(`${BERT}/expected.json`);
    const got = await run({ samples: (await tensorAt(`${WHISPER}/short.npy`)).data });
    expect(got).toMatchObject({ text: english.text, segments: english.segments, language: "en" });
    expectClose((got.vectors as Float32Array[]).map(vector), pair.map(vector));
  },
};

function vector(values: ArrayLike<number>): Tensor {
  return { data: Float32Array.from(values), shape: [values.length], dtype: "float32" };
}

function runnerOf(example: string): Run {
  const code = example.replace(/^import (.*) from (".*");$/gm, "const $1 = PACKAGES[$2];");
  const declared = example.match(/(?<=^const )[^=]*/gm)?.flatMap((names) => names.match(/\w+/g));
  return (variables) => {
    // An example may use what an earlier one imported.
    const scope = { PACKAGES, load, Tokenizer, ...variables };
    const body = `{\n${code}\nreturn { ${declared?.join() ?? ""} }; }`;
    const source = `"use strict"; async ({ ${Object.keys(scope).join()} }) => { ${body} }`;
    return (runInThisContext(source) as Run)(scope);
  };
}

const page = readFileSync(new URL("../../../docs/web.md", import.meta.url), "utf8");
const examples = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, code = ""]) => code);

test("each example has one case, and each case one example", () => {
  const pieces = Object.keys(CASES);
  const found = examples.map((code) => pieces.filter((piece) => code.includes(piece)));
  expect(found).toEqual(pieces.map((piece) => [piece]));
});

test.each(Object.entries(CASES))("the example with %s", (piece, check) =>
  check(runnerOf(examples.find((code) => code.includes(piece))!)),
);
