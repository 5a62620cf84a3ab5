import { describe, inject, onTestFinished, test } from "vitest";

import { casesOf, expectRight, gpu, isBrowser, openProgram } from "../support/programs.js";

const folders = Object.keys(inject("programs")).filter((name) => name.startsWith("checked/"));

describe.each(folders)("%s gives PyTorch's results", (folder) => {
  test("with all that the adapter offers", async () => {
    await expectRight(await openProgram(folder), await casesOf(folder));
  });

  // Chromium's software adapter is too slow to compile everything twice.
  if (isBrowser) return;
  test("at WebGPU's default limits", async () => {
    const device = await (await gpu.requestAdapter())!.requestDevice();
    onTestFinished(() => {
      device.destroy();
    });
    await expectRight(await openProgram(folder, { device }), await casesOf(folder));
  });
});
