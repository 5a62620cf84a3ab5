// Usage: node compare.js ZOO ONNX_FOLDER [MODEL...]
// Times the package and ONNX Runtime's WebGPU provider under Node, from host input to host output.
// Each runs in a process of its own, since each brings its own Dawn.
import { execFileSync } from "node:child_process";
import { openAsBlob, readFileSync } from "node:fs";
import { join } from "node:path";

const MODELS = ["resnet50", "mobilenet_v3_small", "vit_b_16"];
const SHAPE = [1, 3, 224, 224];
const WARM_UP_MILLISECONDS = 500;
const TIMED_MILLISECONDS = 2000;

async function openPteron({ pte }, flags) {
  const [{ load }, { create }] = await Promise.all([import("../dist/index.js"), import("webgpu")]);
  const model = await load(await openAsBlob(pte), { gpu: create(flags) });
  return async (data) => (await model.run([{ data, shape: SHAPE }]))[0].data;
}

async function openOnnxRuntime({ onnx }) {
  const { InferenceSession, Tensor } = (await import("onnxruntime-node")).default;
  const session = await InferenceSession.create(onnx, { executionProviders: ["webgpu"] });
  return async (data) => {
    const outputs = await session.run({ [session.inputNames[0]]: new Tensor(data, SHAPE) });
    return outputs[session.outputNames[0]].data;
  };
}

const RUNTIMES = {
  pteron: (files) => openPteron(files, []),
  // A page cannot turn off Dawn's bounds checks, but a Node program can.
  unchecked: (files) => openPteron(files, ["enable-dawn-features=disable_robustness"]),
  onnxruntime: openOnnxRuntime,
};

function readFloats(path) {
  const file = readFileSync(path);
  return new Float32Array(Uint8Array.from(file.subarray(10 + file.readUint16LE(8))).buffer);
}

async function medianMilliseconds(run, lasting) {
  const times = [];
  for (const end = performance.now() + lasting; performance.now() < end;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

async function measure(runtime, entry, onnx) {
  const run = await RUNTIMES[runtime]({ pte: join(entry, "model.pte"), onnx });
  const input = readFloats(join(entry, "case0/input0.npy"));
  const wanted = readFloats(join(entry, "case0/output0.npy"));
  const got = await run(input);
  const largest = (values) => Math.max(...values.map(Math.abs));
  const error = largest(wanted.map((value, i) => value - got[i])) / largest(wanted);
  await medianMilliseconds(() => run(input), WARM_UP_MILLISECONDS);
  return { error, milliseconds: await medianMilliseconds(() => run(input), TIMED_MILLISECONDS) };
}

function compare(model, zoo, onnxFolder) {
  const entry = join(zoo, `${model}-vulkan-b1`);
  const tolerance = Number(readFileSync(join(entry, "tolerance"), "utf8"));
  const times = Object.keys(RUNTIMES).map((runtime) => {
    const job = JSON.stringify([runtime, entry, join(onnxFolder, `${model}.onnx`)]);
    const output = execFileSync(process.execPath, [import.meta.filename, "--measure", job]);
    const { error, milliseconds } = JSON.parse(output.toString().trim().split("\n").at(-1));
    if (error === null || error > tolerance) {
      console.error(`${model}: ${runtime} is off by ${error} of the largest value`);
      process.exitCode = 1;
    }
    return [runtime, milliseconds];
  });
  const row = Object.fromEntries(times);
  row["pteron / onnxruntime"] = row.pteron / row.onnxruntime;
  return Object.fromEntries(Object.entries(row).map(([key, value]) => [key, +value.toFixed(2)]));
}

const [first, second, ...models] = process.argv.slice(2);
if (first === "--measure") {
  console.log(JSON.stringify(await measure(...JSON.parse(second))));
} else {
  const chosen = models.length ? models : MODELS;
  console.table(Object.fromEntries(chosen.map((name) => [name, compare(name, first, second)])));
  console.log("Medians of warm runs, in milliseconds.");
}
