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

/** Makes the next buffer of at least this size invalid, as a lack of memory would. */
function spoilNextBuffer(device: GPUDevice, leastSize = 0): void {
  const create = device.createBuffer.bind(device);
  const spy = vi.spyOn(device, "createBuffer").mockImplementation((wanted) => {
    if (wanted.size < leastSize) return create(wanted);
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

test("a generation that fails at a new buffer can be asked for again", async () => {
  const { prompt, first } = await jsonOf<{ prompt: number[]; first: number[] }>(
    "programs/llama/expected.json",
  );
  const model = await openProgram("programs/llama");
  spoilNextBuffer(model.device);
  await expectRefusal(model.generator(), "device", /refused/);
  const generator = await model.generator();
  const generate = () => collect(generator.generate(prompt, { maxTokens: first.length }));
  spoilNextBuffer(model.device);
  await expectRefusal(generate(), "device", /refused/);
  expect(await generate()).toEqual(first);
});

test("a weight's buffer that fails, fails the load", async () => {
  const { device } = await openProgram(ACCUMULATOR);
  spoilNextBuffer(device, 1 << 20);
  await expectRefusal(openProgram("programs/wide"), "device", /refused/);
});
