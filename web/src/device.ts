/** Finding an adapter, and opening a device on it. */
import { messageOf, PteronError } from "./errors.js";
import { findMatrices, matrixFeatures } from "./matrices.js";

export interface DeviceOptions {
  /** `navigator.gpu` by default. In Node, pass `create([])` of the `webgpu` package. */
  gpu?: GPU;
  /** "high-performance" by default. */
  powerPreference?: GPUPowerPreference;
}

const USEFUL_FEATURES: readonly GPUFeatureName[] = ["subgroups", "timestamp-query"];
const USEFUL_LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
] as const;

/** In Node, a device crashes the process once its `GPU` is collected. */
const origins = new WeakMap<GPUDevice, GPU>();

function findGpu({ gpu }: DeviceOptions): GPU | undefined {
  return gpu ?? (globalThis as { navigator?: { gpu?: GPU } }).navigator?.gpu;
}

/** An older GPU shows only to those who ask for compatibility mode. */
async function findAdapter(gpu: GPU, options: DeviceOptions): Promise<GPUAdapter | null> {
  const { powerPreference = "high-performance" } = options;
  const older = { powerPreference, featureLevel: "compatibility" };
  return (await gpu.requestAdapter({ powerPreference })) ?? gpu.requestAdapter(older);
}

/** Whether there is WebGPU, with an adapter. It never rejects. */
export async function isSupported(options: DeviceOptions = {}): Promise<boolean> {
  const gpu = findGpu(options);
  return Boolean(gpu && (await findAdapter(gpu, options).catch(() => null)));
}

/** A device with all the features and limits that Pteron can use, for `load` to share. */
export async function requestDevice(options: DeviceOptions = {}): Promise<GPUDevice> {
  const gpu = findGpu(options);
  if (!gpu) {
    throw new PteronError(
      "device",
      "there is no WebGPU here; use a browser that has it, on an https: or localhost page, " +
        "or in Node pass { gpu } from the webgpu package",
    );
  }
  const refuse = (cause: unknown): never => {
    const message = `the adapter did not open (${messageOf(cause)}); update the GPU's driver`;
    throw new PteronError("device", message, { cause });
  };
  const adapter = await findAdapter(gpu, options).catch(refuse);
  if (!adapter) {
    const fix = "turn on hardware acceleration, or update the GPU's driver";
    throw new PteronError("device", `WebGPU found no adapter; ${fix}`);
  }
  const requiredFeatures = USEFUL_FEATURES.filter((name) => adapter.features.has(name)).concat(
    matrixFeatures(adapter),
  );
  const requiredLimits = Object.fromEntries(
    USEFUL_LIMITS.map((name) => [name, adapter.limits[name]]),
  );
  const device = await adapter.requestDevice({ requiredFeatures, requiredLimits }).catch(refuse);
  origins.set(device, gpu);
  await findMatrices(device, adapter);
  return device;
}

const lossListeners = new WeakMap<GPUDevice, Set<(error: PteronError) => void>>();

/** Returns a function that stops listening. A promise of its own would keep each listener alive. */
export function onLoss(device: GPUDevice, listener: (error: PteronError) => void): () => void {
  const listeners = lossListeners.get(device) ?? new Set();
  lossListeners.set(device, listeners.add(listener));
  tellOfLoss(device, listeners);
  return () => listeners.delete(listener);
}

function tellOfLoss(device: GPUDevice, listeners: Set<(error: PteronError) => void>): void {
  void device.lost.then(({ message, reason }) => {
    const text = `the GPU was lost (${message || reason}); load the model again`;
    for (const listener of listeners) listener(new PteronError("device", text));
  });
}

export function adapterName({ description, vendor, architecture }: GPUAdapterInfo): string {
  return description || `${vendor} ${architecture}`.trim() || "WebGPU";
}

export function isSoftware(info: GPUAdapterInfo): boolean {
  return info.isFallbackAdapter || ["software", "swiftshader"].includes(info.architecture);
}
