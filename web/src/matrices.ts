/** Subgroup matrices, which Dawn offers behind a flag. The core multiplies halves with them. */

const FEATURES = ["shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"];

interface MatrixShape {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

/** The proposal is a draft, and this is its youngest part that the core's shaders use. */
const PROBE = `enable chromium_experimental_subgroup_matrix;
var<workgroup> tile: array<vec4f, 16>;
fn load() { _ = subgroupMatrixLoad<subgroup_matrix_left<f32, 8, 8>, row_major>(&tile, 0u, 2u); }`;

const sizes = new WeakMap<GPUDevice, number>();

function largestSquare(info: GPUAdapterInfo & { subgroupMatrixConfigs?: MatrixShape[] }): number {
  const shapes = [...(info.subgroupMatrixConfigs ?? [])].filter(
    (shape) => shape.componentType === "f16" && shape.resultComponentType === "f32",
  );
  const isOffered = (size: number): boolean =>
    shapes.some(({ M, N, K }) => M === size && N === size && K === size);
  return (info.subgroupMinSize === info.subgroupMaxSize && [16, 8].find(isOffered)) || 0;
}

/** What to ask of an adapter for them: all of it, or nothing. */
export function matrixFeatures(adapter: GPUAdapter): GPUFeatureName[] {
  const hasAll = FEATURES.every((name) => adapter.features.has(name));
  return hasAll && largestSquare(adapter.info) ? (FEATURES as GPUFeatureName[]) : [];
}

/** For a device that was asked for those. Only its adapter tells the shapes. */
export async function findMatrices(device: GPUDevice, adapter: GPUAdapter): Promise<void> {
  if (matrixFeatures(adapter).length === 0) return;
  device.pushErrorScope("validation");
  device.createShaderModule({ code: PROBE });
  if (!(await device.popErrorScope())) sizes.set(device, largestSquare(adapter.info));
}

/** The side of a fragment, or 0. */
export function matrixSize(device: GPUDevice): number {
  return sizes.get(device) ?? 0;
}
