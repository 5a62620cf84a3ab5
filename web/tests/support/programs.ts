/** What the tests that run in Node and in each browser share. */
import {
  load,
  requestDevice,
  type LoadOptions,
  type Model,
  type Source,
  type Tensor,
} from "pteron";
import { expect, inject, onTestFinished } from "vitest";

import { parseNpy } from "./npy.js";

/** The error allowed, as a share of the largest expected value. Other dtypes must be equal. */
const TOLERANCE = 1e-4;

export const isBrowser = "document" in globalThis;
export const gpu = isBrowser ? navigator.gpu : await nodeGpu();

/** Shared, because a software adapter takes seconds to compile a pipeline. */
const device = await requestDevice({ gpu });

export async function nodeGpu(flags: string[] = []): Promise<GPU> {
  const hiddenFromVite = "webgpu";
  const dawn = (await import(/* @vite-ignore */ hiddenFromVite)) as {
    create(flags: string[]): GPU;
  };
  return dawn.create(flags);
}

export interface Case {
  inputs: [Tensor, ...Tensor[]];
  outputs: [Tensor, ...Tensor[]];
}

export const url = (path: string): string => `${inject("origin")}/${path}`;

export async function bytesOf(path: string): Promise<ArrayBuffer> {
  const response = await fetch(url(path));
  expect(response.status, path).toBe(200);
  return response.arrayBuffer();
}

export async function jsonOf<T>(path: string): Promise<T> {
  return JSON.parse(new TextDecoder().decode(await bytesOf(path))) as T;
}

function filesIn(folder: string, pattern: RegExp): string[] {
  return (inject("programs")[folder] ?? [])
    .filter((name) => pattern.test(name))
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((name) => `${folder}/${name}`);
}

export async function casesOf(folder: string): Promise<[Case, ...Case[]]> {
  const read = (k: number, kind: string) =>
    Promise.all(filesIn(folder, RegExp(`^case${k}/${kind}`)).map(tensorAt));
  const cases = filesIn(folder, /^case\d+$/).map(async (_, k) => ({
    inputs: await read(k, "input"),
    outputs: await read(k, "output"),
  }));
  expect(cases.length).toBeGreaterThan(0);
  return (await Promise.all(cases)) as [Case, ...Case[]];
}

export async function tensorAt(path: string): Promise<Tensor> {
  return parseNpy(await bytesOf(path));
}

export async function fashionCase(): Promise<Case> {
  return {
    inputs: [await tensorAt("fashion/ankle_boot.npy")],
    outputs: [await tensorAt("fashion/expected.npy")],
  };
}

/** Loads a model for the length of a test. */
export async function open(source: Source, options: LoadOptions = {}): Promise<Model> {
  const model = await load(source, { device, ...options });
  onTestFinished(() => {
    model.dispose();
  });
  return model;
}

/** The `.pte`, and then any `.ptd` files. */
export function filesOf(folder: string): string[] {
  return [`${folder}/model.pte`, ...filesIn(folder, /\.ptd$/)];
}

export function openProgram(folder: string, options: LoadOptions = {}): Promise<Model> {
  const [file, ...data] = filesOf(folder).map(url);
  return open(file!, { data, ...options });
}

export function expectClose(got: readonly unknown[], wanted: readonly Tensor[]): void {
  expect(got.length).toBe(wanted.length);
  wanted.forEach(({ data, dtype, shape }, i) => {
    const output = got[i] as Tensor;
    expect({ dtype: output.dtype, shape: output.shape }, `output ${i}`).toEqual({ dtype, shape });
    if (!(data instanceof Float32Array || data instanceof Float64Array)) {
      expect(output.data, `output ${i}`).toEqual(data);
      return;
    }
    let [largest, error] = [0, 0];
    data.forEach((value, k) => {
      largest = Math.max(largest, Math.abs(value));
      error = Math.max(error, Math.abs(value - Number(output.data[k])));
    });
    expect(error, `output ${i}`).toBeLessThanOrEqual(TOLERANCE * largest);
  });
}

export async function expectRight(model: Pick<Model, "run">, cases: Case[]): Promise<void> {
  for (const { inputs, outputs } of cases) expectClose(await model.run(inputs), outputs);
}

export async function expectRefusal(
  call: Promise<unknown>,
  code: string,
  message: RegExp,
): Promise<void> {
  await expect(call).rejects.toThrow(message);
  await expect(call).rejects.toMatchObject({ name: "PteronError", code });
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
