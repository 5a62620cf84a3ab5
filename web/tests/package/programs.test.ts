import { describe, inject, onTestFinished, test } from "vitest";

import { casesOf, expectRight, gpu, openProgram } from "../support/programs.js";

const folders = Object.keys(inject("programs")).filter((name) => name.startsWith("checked/"));

describe.each(folders)("%s gives PyTorch's results", (folder) => {
  test("with all that the adapter offers", async () => {
    await expectRight(await openProgram(folder), await casesOf(folder));
  });

  test("on the caller's device, at the default limits", async () => {
    const device = await (await gpu.requestAdapter())!.requestDevice();
    onTestFinished(() => {
      device.destroy();
    });
    await expectRight(await openProgram(folder, { device }), await casesOf(folder));
  });
});
