import { expect, test } from "vitest";

import { expectRefusal, openProgram } from "../support/programs.js";

const ones = (rows: number, width: number) => ({
  data: new Float32Array(rows * width).fill(1),
  shape: [rows, width],
});

test("keeps to a signature", async () => {
  const model = await openProgram("programs/signed");
  const [mean] = await model.run([ones(3, 6), "double", null]);
  expect(mean?.data).toEqual(Float32Array.of(2, 2, 2));
  await expectRefusal(model.run([ones(3, 3), "double", null]), "argument", /fixed it at 6/);
  await expectRefusal(model.run([ones(2, 6), "double", null]), "argument", />= 3 does not hold/);
  await expectRefusal(model.run([ones(3, 6), "triple", null]), "argument", /'double'/);
  await expectRefusal(model.run([ones(3, 6), "double", 1]), "argument", /None/);
});

test("runs an unproven size only on trust", async () => {
  const inputs = [ones(2, 3), null, null];
  const model = await openProgram("programs/unsigned");
  await expectRefusal(model.run(inputs), "argument", /trustExport/);
  const [mean] = await (await openProgram("programs/unsigned", { trustExport: true })).run(inputs);
  expect(mean?.data).toEqual(Float32Array.of(1, 1));
});

test("a seed repeats its draws", async () => {
  const model = await openProgram("programs/signed");
  const draw = async (seed: number) => {
    await model.seed(seed);
    return (await model.run([ones(3, 6), "double", null]))[1]?.data;
  };
  const first = await draw(7);
  expect(await draw(8)).not.toEqual(first);
  expect(await draw(7)).toEqual(first);
});
