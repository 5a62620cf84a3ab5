/** What a browser tells only later, and how long that takes. */
import { expect, test, vi } from "vitest";

import {
  casesOf,
  collect,
  expectRefusal,
  expectRight,
  jsonOf,
  openProgram,
} from "../support/programs.js";

const ACCUMULATOR = "checked/accumulator";

/** Makes the next buffer that `fails` picks invalid, as a lack of memory would. */
function spoilNextBuffer(device: GPUDevice, fails: (size: number) => boolean = () => true): void {
  const create = device.createBuffer.bind(device);
  const spy = vi.spyOn(device, "createBuffer").mockImplementation((wanted) => {
    if (!fails(wanted.size)) return create(wanted);
    spy.mockRestore();
    return create({ ...wanted, usage: 0 });
  });
}

test("a small run takes far less than Firefox's 100 ms between polls", async () => {
  const [model, [{ inputs }]] = [await openProgram(ACCUMULATOR), await casesOf(ACCUMULATOR)];
  const times = [];
  for (let run = 0; run < 21; run++) {
    const start = performance.now();
    await model.run(inputs);
    times.push(performance.now() - start);
  }
  expect(times.sort((a, b) => a - b)[10]).toBeLessThan(25);
});

test("a buffer that fails leaves the state, and is made again", async () => {
  const [model, cases] = [await openProgram(ACCUMULATOR), await casesOf(ACCUMULATOR)];
  spoilNextBuffer(model.device);
  await expectRefusal(model.run(cases[0].inputs), "device", /refused/);
  await model.seed(0);
  spoilNextBuffer(model.device);
  await expectRefusal(model.run(cases[0].inputs), "device", /refused/);
  await expectRight(model, cases);
});

interface Continuation {
  prompt: number[];
  tokens: number[];
}

function continuations(folder: string) {
  return jsonOf<[Continuation, Continuation]>(`${folder}/expected.json`);
}

test("a model that the host must wait for within a run generates PyTorch's tokens", async () => {
  const model = await openProgram("programs/staged");
  for (const { prompt, tokens } of await continuations("programs/staged")) {
    expect(await collect(model.generate(prompt, { maxTokens: tokens.length }))).toEqual(tokens);
  }
});

test("after any of a prompt's first buffers has failed, another prompt is right", async () => {
  const [first, { prompt, tokens }] = await continuations("programs/split");
  const model = await openProgram("programs/split");
  spoilNextBuffer(model.device);
  await expectRefusal(model.generator(), "device", /refused/);
  for (let spared = 0; spared < 6; spared++) {
    const generator = await model.generator();
    let seen = 0;
    spoilNextBuffer(model.device, () => spared === seen++);
    await expectRefusal(collect(generator.generate(first.prompt)), "device", /refused/);
    expect(await collect(generator.generate(prompt, { maxTokens: 6 }))).toEqual(tokens);
  }
});

test("two models on one device each get their own errors", async () => {
  const [a, b] = [await openProgram(ACCUMULATOR), await openProgram(ACCUMULATOR)];
  await Promise.all([a.seed(0), b.seed(0)]);
  const create = a.device.createCommandEncoder.bind(a.device);
  const spy = vi.spyOn(a.device, "createCommandEncoder").mockImplementation(() => {
    spy.mockRestore();
    a.device.createBuffer({ size: 4, usage: 0 });
    return create();
  });
  const outcomes = await Promise.allSettled([a.reset(), b.reset()]);
  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
});

test("a weight's buffer that fails, fails the load", async () => {
  const { device } = await openProgram(ACCUMULATOR);
  spoilNextBuffer(device, (size) => size >= 1 << 20);
  await expectRefusal(openProgram("programs/wide"), "device", /refused/);
});
