import { isSupported, load, type Progress } from "pteron";
import { expect, test, vi } from "vitest";

import {
  bytesOf,
  casesOf,
  expectClose,
  expectRefusal,
  expectRight,
  fashionCase,
  gpu,
  isBrowser,
  open,
  openProgram,
  url,
} from "../support/programs.js";

const FASHION = "fashion/model.pte";

test("loads from a URL, a Blob, a buffer and a view into one", async () => {
  const bytes = await bytesOf(FASHION);
  const padded = new Uint8Array(bytes.byteLength + 7);
  padded.set(new Uint8Array(bytes), 3);
  for (const source of [new URL(url(FASHION)), new Blob([bytes]), bytes, padded.subarray(3, -4)]) {
    await expectRight(await open(source), [await fashionCase()]);
  }
});

test("streams weights past the module's memory, and tells of its progress", async () => {
  const events: Progress[] = [];
  const model = await openProgram("programs/tables", { onProgress: (event) => events.push(event) });
  await expectRight(model, await casesOf("programs/tables"));
  expect(model.wasmBytes).toBeLessThan(16 << 20);

  for (const phase of ["download", "upload"]) {
    const steps = events.filter((event) => event.phase === phase);
    const loaded = steps.map((step) => step.loaded);
    expect(loaded.length).toBeGreaterThan(2);
    expect(loaded).toEqual(loaded.toSorted((a, b) => a - b));
    expect(loaded.at(-1)).toBeGreaterThanOrEqual(192 << 20);
    expect(steps.at(-1)).toMatchObject({ file: "model.pte", total: loaded.at(-1) });
  }
});

test("reads weights that lie more than 2 GiB into a file", async () => {
  const SEGMENT_BASE_AT = 24;
  const bytes = await bytesOf(FASHION);
  const header = new DataView(bytes);
  const base = Number(header.getBigUint64(SEGMENT_BASE_AT, true));
  const filler = new Blob([new Uint8Array(16 << 20)]);
  const gap = new Blob(Array<Blob>(130).fill(filler));
  header.setBigUint64(SEGMENT_BASE_AT, BigInt(base + gap.size), true);
  const model = await open(new Blob([bytes.slice(0, base), gap, bytes.slice(base)]));
  await expectRight(model, [await fashionCase()]);
});

test("describes methods and metadata", async () => {
  const model = await openProgram("programs/methods");
  expect(model.metadata).toEqual({
    get_max_seq_len: 128,
    get_rope_base: 0.5,
    use_kv_cache: true,
    get_name: "piñata",
    get_eos_ids: [2, 0, 7],
  });
  expect(model.methods.encode).toMatchObject({
    inputs: [{ kind: "tensor", dtype: "float32", shape: [3, 6], dynamic: false }],
    outputs: [{ shape: [3, 4] }],
  });
  expect("toString" in model.methods).toBe(false);
});

test("keeps a download in the Cache API, where there is one", async () => {
  const once = url(`once/${crypto.randomUUID()}`);
  await open(once, { cache: true });
  await expectRefusal(open(once), "io", /HTTP 404/);
  if (isBrowser) await expectRight(await open(once, { cache: true }), [await fashionCase()]);
  else await expectRefusal(open(once, { cache: true }), "io", /HTTP 404/);
});

if (isBrowser) {
  test("never keeps a bad download, and evicts a bad entry", async () => {
    const cache = await caches.open("bad");
    await expectRefusal(open(url("page"), { cache: "bad" }), "format", /HTML page/);
    expect(await cache.keys()).toEqual([]);

    await cache.put(url(FASHION), new Response("damaged"));
    await expectRefusal(open(url(FASHION), { cache: "bad" }), "format", /truncated/);
    await expectRight(await open(url(FASHION), { cache: "bad" }), [await fashionCase()]);
  });
}

test("aborts before, during and after the download", async () => {
  const reason = new Error("enough");
  await expect(open(url(FASHION), { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
  for (const [path, phase] of [
    ["stalled", "download"],
    [FASHION, "upload"],
  ] as const) {
    const controller = new AbortController();
    const onProgress = (progress: Progress): void => {
      if (progress.phase === phase) controller.abort(reason);
    };
    await expect(open(url(path), { signal: controller.signal, onProgress })).rejects.toBe(reason);
  }
});

test("aborts while the device opens, and late in the upload", async () => {
  const reason = new Error("enough");
  for (const uploads of [0, 3]) {
    const controller = new AbortController();
    let seen = 0;
    const onProgress = ({ phase }: Progress): void => {
      if (phase === "upload" && ++seen === uploads) controller.abort(reason);
    };
    const options = { gpu, signal: controller.signal, onProgress };
    const loading = load(url("programs/tables/model.pte"), options);
    if (uploads === 0) controller.abort(reason);
    await expect(loading).rejects.toBe(reason);
    expect(seen).toBe(uploads);
  }
});

test("a lost device ends a stalled download", async () => {
  const device = await (await gpu.requestAdapter())!.requestDevice();
  const onProgress = (): void => {
    device.destroy();
  };
  await expectRefusal(load(url("stalled"), { device, onProgress }), "device", /lost/);
});

test("refuses a page in place of lineage", async () => {
  await expectRefusal(open(url(FASHION), { lineage: url("page") }), "format", /not a lineage/);
});

test("a signal has no hold on a model that has loaded", async () => {
  const controller = new AbortController();
  const model = await open(url(FASHION), { signal: controller.signal });
  controller.abort();
  await expectRight(model, [await fashionCase()]);
});

test.each([
  ["fashion/missing.pte", "io", /cannot download missing\.pte \(HTTP 404/],
  ["page/model.pte", "format", /model\.pte is an HTML page/],
  ["cut/model.pte", "io", /model\.pte.*\(/],
  ["fashion/expected.npy", "format", /is a NumPy array/],
  ["programs/unsupported/model.pte", "unsupported", /acme::twist/],
  ["checked/external/model.pte", "io", /\.ptd/],
])("refuses %s", async (path, code, message) => {
  await expectRefusal(open(url(path)), code, message);
});

test.each([
  ["pointer", /is a Git LFS pointer.*git lfs pull/],
  ["page", /is an HTML page.*raw file/],
  ["reserved", /is blank at its start.*incomplete/],
  ["checkpoint", /is a PyTorch \.pt file/],
  ["exported.pt2", /is a \.pt2 file/],
  ["onnx", /is an ONNX model/],
  ["gguf", /is a GGUF model/],
])("names a %s in place of a model or its weights", async (name, message) => {
  const wrong = url(`programs/wrong/${name}`);
  await expectRefusal(open(wrong), "format", message);
  await expectRefusal(open(url(FASHION), { data: [wrong] }), "format", message);
});

test("runs a bundled program, from a file with spaces and accents in its name", async () => {
  const bytes = await bytesOf("programs/bundled/model.bpte");
  const name = "mes modèles (é, 模型).bpte";
  await expectRight(await open(new File([bytes], name)), await casesOf("programs/bundled"));
  const cut = new File([bytes.slice(0, 200)], name);
  await expectRefusal(
    open(cut),
    "format",
    /模型\)\.bpte is truncated, like an incomplete download/,
  );
});

test("takes float64 for a float32 input", async () => {
  const { inputs, outputs } = await fashionCase();
  const wide = { data: new Float64Array(inputs[0].data as Float32Array), shape: inputs[0].shape };
  expectClose(await (await open(url(FASHION))).run([wide]), outputs);
});

test("refuses bytes that are cut short, and what is no source", async () => {
  const bytes = await bytesOf(FASHION);
  for (const size of [0, 100, bytes.byteLength - 1000]) {
    await expectRefusal(open(bytes.slice(0, size)), "format", /the model is truncated/);
  }
  await expectRefusal(open(42 as never), "argument", /pass a URL, a Blob or bytes/);
  await expectRefusal(open(bytes, { data: "a.ptd" as never }), "argument", /no array/);
});

test("says when there is no WebGPU, or no adapter", async () => {
  expect(await isSupported({ gpu })).toBe(true);

  const empty = { requestAdapter: () => Promise.resolve(null) } as unknown as GPU;
  expect(await isSupported({ gpu: empty })).toBe(false);
  await expectRefusal(load(url(FASHION), { gpu: empty }), "device", /no adapter/);

  vi.stubGlobal("navigator", {});
  expect(await isSupported()).toBe(false);
  await expectRefusal(load(url(FASHION)), "device", /there is no WebGPU/);
});
