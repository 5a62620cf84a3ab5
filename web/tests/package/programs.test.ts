import { isSupported } from "pteron";
import { describe, expect, inject, onTestFinished, test } from "vitest";

import {
  bytesOf,
  casesOf,
  expectRight,
  filesOf,
  gpu,
  isBrowser,
  open,
  openProgram,
} from "../support/programs.js";

type AdapterOptions = GPURequestAdapterOptions & { featureLevel?: string };

const blobOf = async (path: string) => new Blob([await bytesOf(path)]);
const folders = Object.keys(inject("programs")).filter((name) => name.startsWith("checked/"));

describe.each(folders)("%s gives PyTorch's results", (folder) => {
  test("with all that the adapter offers", async () => {
    await expectRight(await openProgram(folder), await casesOf(folder));
  });

  test("from Blobs, which cannot be read without waiting", async () => {
    const [file, ...data] = await Promise.all(filesOf(folder).map(blobOf));
    await expectRight(await open(file!, { data }), await casesOf(folder));
  });

  // A browser's software adapter is too slow to compile everything twice.
  if (isBrowser) return;
  test("on an adapter that has only compatibility mode, at its default limits", async () => {
    const older = Object.create(gpu, {
      requestAdapter: {
        value: (options?: AdapterOptions) =>
          options?.featureLevel ? gpu.requestAdapter(options) : Promise.resolve(null),
      },
    }) as GPU;
    expect(await isSupported({ gpu: older })).toBe(true);
    const options: AdapterOptions = { featureLevel: "compatibility" };
    const device = await (await older.requestAdapter(options))!.requestDevice();
    onTestFinished(() => {
      device.destroy();
    });
    expect(device.limits.maxComputeInvocationsPerWorkgroup).toBe(128);
    await expectRight(await openProgram(folder, { device }), await casesOf(folder));
  });
});
