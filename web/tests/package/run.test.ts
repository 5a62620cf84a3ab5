import { load, type Input } from "pteron";
import { expect, test } from "vitest";

import {
  casesOf,
  expectClose,
  expectRefusal,
  expectRight,
  fashionCase,
  gpu,
  open,
  openProgram,
  url,
} from "../support/programs.js";

const ACCUMULATOR = "checked/accumulator";
const HEADS = "checked/heads";
const TYPES = "checked/types";

test("reset restores state, and sessions keep their own", async () => {
  const [model, cases] = [await openProgram(ACCUMULATOR), await casesOf(ACCUMULATOR)];
  const session = model.session();
  await expectRight(model, cases.slice(0, 1));
  await expectRight(session, cases);
  await expectRight(model, cases.slice(1));
  await model.reset();
  await expectRight(model, cases);

  session.dispose();
  await expectRefusal(session.run(cases[0].inputs), "argument", /session is disposed/);
  await model.reset();
  await expectRight(model, cases);
});

test("overlapping calls run in order, on the inputs as they were at the call", async () => {
  const [model, cases] = [await openProgram(ACCUMULATOR), await casesOf(ACCUMULATOR)];
  const data = new Float32Array(8);
  const runAll = () =>
    cases.map(async ({ inputs: [input], outputs }) => {
      data.set(input.data as Float32Array);
      expectClose(await model.run([{ data, shape: input.shape }]), outputs);
    });
  const refused = () => expectRefusal(model.run([]), "argument", /takes 1 input/);
  await Promise.all([...runAll(), refused(), model.reset(), ...runAll()]);
});

test("runs a method by name", async () => {
  const model = await openProgram("programs/methods");
  const [{ inputs, outputs }] = await casesOf("programs/methods");
  expectClose(await model.run(inputs, { method: "decode" }), outputs);
  await expectRefusal(model.run(inputs), "argument", /no method 'forward'; choose.*decode/);
});

test("takes plain numbers, and arrays of another width", async () => {
  const model = await openProgram(TYPES);
  const [{ inputs, outputs }] = await casesOf(TYPES);
  const wide = { data: Float64Array.from(inputs[0].data as Float32Array), shape: [8] };
  const narrow = { data: Int32Array.of(2, 0, 7), shape: [3] };
  for (const count of [3, 3n]) {
    expectClose(await model.run([wide, ...inputs.slice(1, 3), narrow, count]), outputs);
  }
});

test("refuses a wrong input, and runs on", async () => {
  const [model, right] = [await open(url("fashion/model.pte")), await fashionCase()];
  const [{ data, shape }] = right.inputs;
  const wrong: [unknown, RegExp][] = [
    [right.inputs[0], /inputs are no array/],
    [[], /takes 1 input, and got 0/],
    [[null], /input 0 is no tensor/],
    [[data], /input 0 is no tensor/],
    [[{ data: [1, 2], shape: [2] }], /no typed array/],
    [[{ data: data.subarray(1), shape }], /783 elements, and its shape \[1, 1, 28, 28\] needs 784/],
    [[{ data, shape: [784] }], /has rank 1, and the method takes rank 4/],
    [[{ data, shape: [1, 1, 14, 56] }], /has shape \[1, 1, 14, 56\]/],
    [[{ data, shape: [1, 1, -28, -28] }], /whole numbers/],
    [[{ data: new Int32Array(784), shape }], /is int32, and the method takes float32/],
    [[{ data, shape, dtype: "int32" }], /pass a Int32Array/],
    [[{ data, shape, dtype: "float" }], /choose one of: float32/],
  ];
  for (const [inputs, message] of wrong) {
    await expectRefusal(model.run(inputs as Input[]), "argument", message);
  }
  await expectRight(model, [right]);
});

test("reports a bad index that only the GPU sees", async () => {
  const [model, cases] = [await openProgram(TYPES), await casesOf(TYPES)];
  const inputs = cases[0].inputs.with(1, {
    dtype: "int8",
    shape: [8],
    data: new Int8Array(8).fill(99),
  });
  await expectRefusal(model.run(inputs), "argument", /index is out of range/);
  await expectRight(model, cases);
});

test("dispose rejects calls that are under way, queued or later", async () => {
  const [model, [{ inputs }]] = [await openProgram(HEADS), await casesOf(HEADS)];
  const session = model.session();
  const calls: Promise<unknown>[] = [model.run(inputs), model.run(inputs)];
  await Promise.resolve();
  model.dispose();
  model.dispose();
  calls.push(model.run(inputs), model.reset(), session.run(inputs), model.certify({ output: 1 }));
  await Promise.all(calls.map((call) => expectRefusal(call, "argument", /model is disposed/)));
});

test("dispose leaves the caller's device to other models, and closes its own", async () => {
  const [first, second] = await Promise.all([openProgram(HEADS), openProgram(HEADS)]);
  const cases = await casesOf(HEADS);
  await Promise.all([expectRight(first, cases), expectRight(second, cases)]);
  first.dispose();
  await expectRight(second, cases);

  const owner = await load(url(`${HEADS}/model.pte`), { gpu });
  owner.dispose();
  expect((await owner.device.lost).reason).toBe("destroyed");
});

test("a lost device rejects calls, and loads", async () => {
  const [model, cases] = [await load(url(`${HEADS}/model.pte`), { gpu }), await casesOf(HEADS)];
  await expectRight(model, cases);
  const underWay = model.run(cases[0].inputs);
  await Promise.resolve();
  model.device.destroy();
  await expectRefusal(underWay, "device", /lost/);
  await model.device.lost;
  await expectRefusal(model.run(cases[0].inputs), "device", /the GPU was lost/);
  await expectRefusal(openProgram(HEADS, { device: model.device }), "device", /the GPU was lost/);
});

test("a certificate skips its output, and changes no other", async () => {
  const [model, [{ inputs }]] = [await openProgram(HEADS), await casesOf(HEADS)];
  const [hidden, , gates] = await model.run(inputs);
  const normal = model.lastRun!;
  const discard = await model.certify({ output: 1 });
  expect(discard).toMatch(/^pteron-certificate 1 sha256=\w{64} proof=strict output=1/);

  expect(await model.run(inputs, { discard })).toEqual([hidden, null, gates]);
  expect(model.lastRun).toMatchObject({ suppressed: true, reason: "" });
  expect(model.lastRun!.dispatches).toBeLessThan(normal.dispatches);
  expect(model.lastRun!.bytesReadBack).toBeLessThan(normal.bytesReadBack);
});

test("a claim that does not hold is refused, or leaves a normal run", async () => {
  const [model, [{ inputs, outputs }]] = [await openProgram(HEADS), await casesOf(HEADS)];
  await expectRefusal(model.certify({ output: 0 }), "argument", /output 0/);
  await expectRefusal(model.certify({ output: -1 }), "argument", /whole number/);
  const foreign = await (await openProgram(TYPES)).certify({ output: 0, proof: "liveness" });
  for (const [discard, reason] of [
    [foreign, /for another file/],
    ["nonsense", /malformed/],
  ] as const) {
    expectClose(await model.run(inputs, { discard }), outputs);
    expect(model.lastRun!.reason).toMatch(reason);
  }
});

test("profiles each dispatch, down to the line with lineage", async () => {
  const lineage = url("programs/lineage/model.pte.lineage");
  const model = await openProgram("programs/lineage", { lineage });
  const [{ inputs }] = await casesOf("programs/lineage");
  await model.run(inputs);
  const profile = await model.profile(inputs, { runs: 3 });

  expect(profile.dispatches.length).toBe(model.lastRun!.dispatches);
  expect(profile.seconds).toBeGreaterThan(0);
  const total = profile.byOperator.reduce((sum, { seconds }) => sum + seconds, 0);
  expect(total / profile.seconds).toBeCloseTo(1, 6);
  expect(profile.byOperator.map(({ name }) => name).join()).toMatch(/addmm/);
  const product = profile.dispatches.find(({ operators }) => operators[0]?.op.includes("addmm"));
  expect(product?.inputShapes[0]).toEqual(inputs[0].shape);
  expect(product?.shape).toEqual([product?.inputShapes[0]?.[0], product?.inputShapes[1]?.[1]]);
  expect(profile.byLine[0]?.source?.text).toMatch(/self\.linear\(x\)/);
  expect(JSON.parse(profile.trace)).toHaveProperty("traceEvents.length", profile.dispatches.length);
});
