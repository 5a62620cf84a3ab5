import { Tokenizer } from "@huggingface/tokenizers";
import type { Segment, Transcript } from "pteron";
import { expect, test } from "vitest";

import { expectRefusal, jsonOf, open, tensorAt, url } from "../support/programs.js";

const WHISPER = "programs/converted-whisper";
const expected = await jsonOf<Record<"long" | "short" | "timed", Transcript>>(
  `${WHISPER}/expected.json`,
);
const long = (await tensorAt(`${WHISPER}/long.npy`)).data as Float32Array;
const short = (await tensorAt(`${WHISPER}/short.npy`)).data as Float32Array;
const openWhisper = () => open(url(`${WHISPER}/`));

/** transformers leaves out a segment with no tokens. */
function expectTranscript(got: Transcript, { segments, ...rest }: Transcript): void {
  expect(got).toMatchObject(rest);
  const near = (seconds: number): unknown => expect.closeTo(seconds, 5);
  expect(got.segments.filter(({ tokens }) => tokens.length)).toEqual(
    segments.map((each) => ({ ...each, start: near(each.start), end: near(each.end) })),
  );
}

test("overlapping calls give transformers' transcripts, and each its own segments", async () => {
  const model = await openWhisper();
  const [heard, refilled] = [[] as Segment[], short.slice()];
  const calls = [
    model.transcribe(long, { onSegment: (segment) => heard.push(segment) }),
    model.transcribe(refilled),
    model.transcribe(short, { timestamps: true, language: "FR-ca" }),
  ] as const;
  refilled.fill(0);
  const [first, second, third] = await Promise.all(calls);
  expect(expected.long.segments.length).toBeGreaterThan(3);
  expectTranscript(first, expected.long);
  expect(heard).toEqual(first.segments);
  expectTranscript(second, expected.short);
  expectTranscript(third, expected.timed);
});

test("the event loop turns between segments, and after an abort the next call is right", async () => {
  const [model, controller, reason] = [await openWhisper(), new AbortController(), new Error("no")];
  const heard: Segment[] = [];
  const onSegment = (segment: Segment): void => {
    heard.push(segment);
    setTimeout(() => {
      controller.abort(reason);
    });
  };
  const { signal } = controller;
  await expect(model.transcribe(long, { signal, onSegment })).rejects.toBe(reason);
  const count = heard.length;
  expect(count).toBeLessThan(expected.long.segments.length);
  await expect(model.transcribe(long, { signal })).rejects.toBe(reason);
  const fail = (): never => {
    throw reason;
  };
  await expect(model.transcribe(long, { onSegment: fail })).rejects.toBe(reason);
  expectTranscript(await model.transcribe(short), expected.short);
  expect(heard.length).toBe(count);

  const dispose = (): void => {
    model.dispose();
  };
  await expectRefusal(model.transcribe(long, { onSegment: dispose }), "argument", /disposed/);
});

test("takes the caller's tokenizer files, and refuses what cannot be heard", async () => {
  const model = await open(url(`${WHISPER}/model.pte`));
  await expectRefusal(model.transcribe(short), "argument", /needs a tokenizer/);
  const tokenizer = new Tokenizer(await jsonOf(`${WHISPER}/tokenizer.json`), {});
  const generationConfig = await jsonOf<Record<string, unknown>>(
    `${WHISPER}/generation_config.json`,
  );
  const files = { tokenizer, generationConfig };
  for (const [samples, message] of [
    [new Float32Array(), /is empty/],
    [new Float32Array(16_000), /is silent/],
    [Float32Array.of(0, NaN), /sample 1 is nan/],
    [new Int16Array(4) as never, /no Float32Array/],
  ] as const) {
    await expectRefusal(model.transcribe(samples, files), "argument", message);
  }
  const klingon = model.transcribe(short, { ...files, language: "tlh" });
  await expectRefusal(klingon, "argument", /no language "tlh"; choose from de, en, fr/);
  const english = { tokenizer, generationConfig: { is_multilingual: false, max_length: 6 } };
  expect((await model.transcribe(short, english)).language).toBe("en");
  expectTranscript(await model.transcribe(short, files), expected.short);

  const llama = await open(url("programs/converted-llama/"));
  await expectRefusal(llama.transcribe(short), "unsupported", /lacks Whisper's special tokens/);
  await expectRefusal(llama.transcribe(short, files), "unsupported", /cannot transcribe/);
});
