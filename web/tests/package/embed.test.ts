import { Tokenizer } from "@huggingface/tokenizers";
import type { Tensor } from "pteron";
import { expect, test } from "vitest";

import { expectClose, expectRefusal, jsonOf, open, url } from "../support/programs.js";

const BERT = "programs/converted-bert";
const { texts, vectors, joined } = await jsonOf<{
  texts: string[];
  vectors: number[][];
  joined: number[];
}>(`${BERT}/expected.json`);

function expectVectors(got: Float32Array[], wanted: number[][]): void {
  const tensor = (data: Float32Array): Tensor => ({ data, shape: [data.length], dtype: "float32" });
  expectClose(
    got.map(tensor),
    wanted.map((each) => tensor(Float32Array.from(each))),
  );
}

test("gives sentence-transformers' vectors, to calls that overlap", async () => {
  const model = await open(url(`${BERT}/`));
  const long = texts.at(-1)!;
  const [all, one, cut, whole] = await Promise.all([
    model.embed(texts),
    model.embed(texts[0]!),
    model.embed(long.repeat(1e5)),
    model.embed(long, { truncate: false }),
  ]);
  expectVectors([...all, one, cut, whole], [...vectors, vectors[0]!, vectors.at(-1)!, joined]);
  expect(await model.embed([])).toEqual([]);
});

test("takes more texts than one batch holds, with the caller's tokenizer", async () => {
  const model = await open(url(`${BERT}/model.pte`));
  await expectRefusal(model.embed(texts), "argument", /needs a tokenizer/);
  const tokenizer = new Tokenizer(await jsonOf(`${BERT}/tokenizer.json`), {});
  const repeated = <T>(items: T[]): T[] => Array<T[]>(60).fill(items).flat();
  expectVectors(await model.embed(repeated(texts), { tokenizer }), repeated(vectors));
});

test("refuses what is no text, and a model that gives no embeddings", async () => {
  const model = await open(url("fashion/model.pte"));
  await expectRefusal(model.embed(["a", 1 as never]), "argument", /text 1 is no string/);
  await expectRefusal(model.embed(undefined as never), "argument", /text 0 is no string/);
  await expectRefusal(model.embed("a"), "unsupported", /gives no embeddings/);
});
