/** Compiles the core's shaders. */
import { messageOf } from "./errors.js";
import { STAGE_COMPUTE } from "./flags.js";

export interface Shader {
  source: string;
  storageCount: number;
  /** A bit for each storage buffer. */
  writable: number;
  usesSubgroups: boolean;
}

/** The core's shaders leave this out, because Naga refuses it. */
export const SUBGROUPS_PREAMBLE = "enable subgroups;\n";

/** Models on one device share their pipelines. */
const pipelinesOf = new WeakMap<GPUDevice, Map<string, Pipeline>>();

/** Starts compiling, unless the device already has this shader. */
export function providePipeline(device: GPUDevice, shader: Shader): Pipeline {
  const known = pipelinesOf.get(device) ?? new Map<string, Pipeline>();
  pipelinesOf.set(device, known);
  let pipeline = known.get(shader.source);
  if (!pipeline) {
    pipeline = new Pipeline(device, shader);
    known.set(shader.source, pipeline);
    pipeline.ready.catch(() => known.delete(shader.source));
  }
  return pipeline;
}

export class Pipeline {
  readonly layout: GPUBindGroupLayout;
  readonly ready: Promise<void>;
  /** Set once it is ready. */
  compiled: GPUComputePipeline | undefined;

  /** Binding 0 holds the parameters, and storage buffers follow. */
  constructor(device: GPUDevice, { source, storageCount, writable, usesSubgroups }: Shader) {
    const storage = Array.from({ length: storageCount }, (_, i) =>
      (writable >> i) & 1 ? "storage" : "read-only-storage",
    );
    this.layout = device.createBindGroupLayout({
      entries: (["uniform", ...storage] as const).map((type, binding) => ({
        binding,
        visibility: STAGE_COMPUTE,
        buffer: { type },
      })),
    });
    const code = usesSubgroups ? SUBGROUPS_PREAMBLE + source : source;
    this.ready = device
      .createComputePipelineAsync({
        layout: device.createPipelineLayout({ bindGroupLayouts: [this.layout] }),
        compute: { module: device.createShaderModule({ code }), entryPoint: "main" },
      })
      .then(
        (compiled) => {
          this.compiled = compiled;
        },
        (cause: unknown) => {
          throw new Error(`the GPU refused a shader: ${messageOf(cause)}`, { cause });
        },
      );
  }
}
