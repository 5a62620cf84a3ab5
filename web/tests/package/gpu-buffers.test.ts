import type { GpuTensor } from "pteron";
import { expect, test } from "vitest";

import { COPY_DST, download, emptyBuffer, upload } from "../support/buffers.js";
import { casesOf, expectClose, expectRefusal, openProgram } from "../support/programs.js";

const HEADS = "checked/heads";
const TYPES = "checked/types";

test("inputs and outputs stay on the GPU, at every shape", async () => {
  const [model, cases] = [await openProgram(HEADS), await casesOf(HEADS)];
  const { device } = model;
  const out = cases[0].outputs.map(({ data }) => emptyBuffer(device, data.byteLength));
  for (const { inputs, outputs } of cases) {
    const results = (await model.run([upload(device, inputs[0])], { out })) as GpuTensor[];
    expect(model.lastRun).toMatchObject({ bytesUploaded: 0, bytesReadBack: 0 });
    expectClose(await Promise.all(results.map((result) => download(device, result))), outputs);
  }
});

test("outputs that have no buffer are read back", async () => {
  const [model, [{ inputs, outputs }]] = [await openProgram(HEADS), await casesOf(HEADS)];
  const out = [null, emptyBuffer(model.device, 1 << 16)];
  const [hidden, logits, gates] = await model.run(inputs, { out });
  expectClose([hidden, await download(model.device, logits as GpuTensor), gates], outputs);
});

test("refuses a buffer that cannot serve, and runs on", async () => {
  const [model, [{ inputs, outputs }]] = [await openProgram(HEADS), await casesOf(HEADS)];
  const { device } = model;
  const good = upload(device, inputs[0]);
  const withInput = (change: Partial<GpuTensor>) => model.run([{ ...good, ...change }]);
  const withOutput = (buffer: GPUBuffer) => model.run([good], { out: [buffer] });

  const [small, unreadable] = [emptyBuffer(device, 4), emptyBuffer(device, 1 << 16, COPY_DST)];
  await expectRefusal(withInput({ buffer: small }), "argument", /input 0 needs 12544 bytes/);
  await expectRefusal(withInput({ buffer: unreadable }), "argument", /lacks the usage COPY_SRC/);
  await expectRefusal(withInput({ dtype: "int32" }), "argument", /fill one with float32/);
  await expectRefusal(withOutput(small), "argument", /output 0 needs 12544 bytes/);
  await expectRefusal(withOutput({} as GPUBuffer), "argument", /no GPUBuffer/);

  const destroyed = emptyBuffer(device, 1 << 16);
  destroyed.destroy();
  await expectRefusal(withInput({ buffer: destroyed }), "device", /refused a command/);
  await expectRefusal(withOutput(destroyed), "device", /refused a command/);
  expectClose(await model.run([good]), outputs);
});

test("refuses a buffer for what the CPU reads or computes", async () => {
  const [model, [{ inputs }]] = [await openProgram(TYPES), await casesOf(TYPES)];
  const count = upload(model.device, { data: Int32Array.of(3), shape: [] });
  const onGpu = [...inputs.slice(0, 4), { ...count, dtype: "int32" } as const];
  await expectRefusal(model.run(onGpu), "argument", /input 4 is read on the CPU/);
  const out = [null, count.buffer];
  await expectRefusal(model.run(inputs, { out }), "argument", /output 1 is no tensor/);
});
