import { load, type DeviceTensor } from "pteron";
import { expect, onTestFinished, test } from "vitest";

import { casesOf, expectClose, expectRefusal, gpu, openProgram, url } from "../support/programs.js";

const HEADS = "checked/heads";
const TYPES = "checked/types";
const onDevice = { onDevice: true };

test("results stay on the device, in their own dtypes", async () => {
  const [model, cases] = [await openProgram(TYPES), await casesOf(TYPES)];
  const kept = [];
  for (const { inputs } of cases) kept.push(await model.run(inputs, onDevice));
  for (const [i, results] of kept.entries()) {
    const read = results.map(async (result) =>
      result && "read" in result ? result.read() : result,
    );
    expectClose(await Promise.all(read), cases[i]!.outputs);
  }
});

test("another model takes one with no copy, even if it is disposed meanwhile", async () => {
  const [first, second] = [await openProgram("programs/same"), await openProgram(HEADS)];
  const [{ inputs, outputs }] = await casesOf(HEADS);
  const [x] = (await first.run(inputs, onDevice)) as [DeviceTensor];
  expect(first.lastRun).toMatchObject({ bytesReadBack: 0 });
  first.dispose();
  const run = second.run([x]);
  x.dispose();
  expectClose(await run, outputs);
  expect(second.lastRun).toMatchObject({ bytesUploaded: 0 });
  await expectRefusal(second.run([x]), "argument", /tensor is disposed/);
  await expectRefusal(x.read(), "argument", /tensor is disposed/);
});

test("indices that the host must check are read back", async () => {
  const [model, [{ inputs, outputs }]] = [
    await openProgram("programs/lookup"),
    await casesOf("programs/lookup"),
  ];
  const [, ids] = (await model.run(inputs, onDevice)) as [DeviceTensor, DeviceTensor];
  await model.run(inputs);
  const { submits, bytesReadBack } = model.lastRun!;
  expectClose(await model.run([ids]), outputs);
  expect(model.lastRun).toMatchObject({ submits: submits + 1, bytesReadBack: bytesReadBack + 12 });
});

test("one from another device is refused", async () => {
  const [{ inputs }] = await casesOf(HEADS);
  const [x] = (await (await openProgram("programs/same")).run(inputs, onDevice)) as [DeviceTensor];
  const elsewhere = await load(url(`${HEADS}/model.pte`), { gpu });
  onTestFinished(() => {
    elsewhere.dispose();
  });
  await expectRefusal(elsewhere.run([x]), "argument", /another device/);
});

test("inputs go by name, in any order", async () => {
  const [model, [{ inputs, outputs }]] = [await openProgram(TYPES), await casesOf(TYPES)];
  const names = model.methods.forward!.inputs.map(({ name }) => name!);
  expect(names).toEqual(["x", "small", "mask", "indices", "count"]);
  const named = Object.fromEntries(names.map((name, i) => [name, inputs[i]!] as const).reverse());
  expectClose(await model.run(named), outputs);
  await expectRefusal(model.run({ ...named, y: 1 }), "argument", /pass x, small, mask/);
});
