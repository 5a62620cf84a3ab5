/** Finds the GPU, or says what someone in a browser can do about its absence. */
import { requestDevice } from "pteron";

const BROWSERS = "a current Chrome or Edge, Safari 26 or later, or a current Firefox on Windows";

/** Undefined if there is no adapter that opens. */
export async function adapterName(): Promise<string | undefined> {
  const device = await requestDevice().catch(() => undefined);
  if (!device) return undefined;
  const { description, vendor, architecture } = device.adapterInfo;
  device.destroy();
  return description || `${vendor} ${architecture}`.trim() || "GPU";
}

export function adviceWithoutAdapter(): string {
  if (!isSecureContext) {
    return "Browsers offer WebGPU only to secure pages. Open this one over https, or on localhost.";
  }
  if (!("gpu" in navigator)) return `This browser has no WebGPU. Open the page in ${BROWSERS}.`;
  return (
    "This browser has WebGPU, but no GPU that it can use. Turn on graphics acceleration in its " +
    `settings, update the GPU's driver, or try ${BROWSERS}.`
  );
}
