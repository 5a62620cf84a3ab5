import { requestDevice } from "pteron";
import { expect, onTestFinished, test, vi } from "vitest";

import { casesOf, expectRight, isBrowser, nodeGpu, openProgram } from "../support/programs.js";

// The browser's software adapter has no subgroup matrices, and there the model runs without them.
test("half precision uses subgroup matrices where Dawn offers them", async () => {
  const flags = ["enable-dawn-features=allow_unsafe_apis"];
  const device = await requestDevice({ gpu: isBrowser ? navigator.gpu : await nodeGpu(flags) });
  onTestFinished(() => {
    device.destroy();
  });
  const { subgroupMinSize } = device.adapterInfo;
  const value = { description: "NVIDIA", architecture: "", subgroupMinSize };
  Object.defineProperty(device, "adapterInfo", { value });
  const compile = vi.spyOn(device, "createShaderModule");

  const model = await openProgram("programs/wide", { device, halfPrecision: true });
  await expectRight(model, await casesOf("programs/wide"));
  const sources = compile.mock.calls.map(([{ code }]) => code);
  expect(sources.some((code) => code.includes("subgroupMatrixLoad"))).toBe(!isBrowser);
});
