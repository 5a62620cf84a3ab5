/** The WebGPU calls that wasm/gpu.c imports. */
import { adapterName, isSoftware } from "./device.js";
import { ErrorScopes } from "./error-scopes.js";
import { messageOf, PteronError, statusOf } from "./errors.js";
import { MAP_MODE_READ, Usage } from "./flags.js";
import { Handles } from "./handles.js";
import { matrixSize } from "./matrices.js";
import type { Memory, Pointer } from "./memory.js";
import { Nudger } from "./nudger.js";
import type { Pacer } from "./pacer.js";
import { providePipeline, type Pipeline } from "./pipelines.js";

type Handle = number;

/** As src/gpu/gpu.h has them. */
enum GpuUsage {
  Storage,
  Parameters,
  Readback,
}
enum ReadState {
  Pending,
  Mapped,
  Failed,
}
const BINDING_BYTES = 24;
const COPY_BYTES = 32;
const DISPATCH_BYTES = 16;
const SPAN_BYTES = 16;

const USAGE_FLAGS = {
  [GpuUsage.Storage]: Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST,
  [GpuUsage.Parameters]: Usage.UNIFORM | Usage.COPY_DST,
  [GpuUsage.Readback]: Usage.MAP_READ | Usage.COPY_DST,
};
const LEAST_SUBGROUP_SIZE = 4;
const MOST_TIMED_DISPATCHES = 1024;

/** More has not been tried in browsers, and can leave a phone too few registers. */
const MOST_THREADS = 256;
/** With many bytes on their way, a write blocks until there is room. */
const MAX_BACKLOG_BYTES = 4 << 20;

interface Read {
  state: ReadState;
  ended: Promise<unknown>;
}

export class Gpu {
  #backlogBytes = 0;
  readonly #buffers = new Handles<GPUBuffer>();
  readonly #pipelines = new Handles<Pipeline>();
  readonly #bindGroups = new Handles<GPUBindGroup>();
  readonly #owned = new Set<GPUBuffer>();
  readonly #reads = new Map<Handle, Read>();
  /** What the core cannot go on without. */
  readonly #awaited = new Set<Promise<unknown>>();
  /** Buffers whose errors are not known yet, and those that may be invalid. */
  readonly #unconfirmed: GPUBuffer[] = [];
  readonly #invalid = new WeakSet<GPUBuffer>();
  /** Until then the core is not asked to rest, so it always gets somewhere. */
  #hasConfirmed = false;
  readonly #errors: ErrorScopes;
  readonly #nudger: Nudger;

  constructor(
    readonly device: GPUDevice,
    private readonly memory: Memory,
    private readonly pacer: Pacer,
  ) {
    this.#errors = new ErrorScopes(device);
    this.#nudger = new Nudger(device.queue);
  }

  readonly imports = {
    adapterName: (into: Pointer, capacity: number): void => {
      this.memory.writeString(into, capacity, adapterName(this.device.adapterInfo));
    },
    isSoftware: (): boolean => isSoftware(this.device.adapterInfo),
    hasTimestamps: (): boolean => this.device.features.has("timestamp-query"),
    subgroupSize: (): number =>
      this.device.features.has("subgroups")
        ? Math.max(this.device.adapterInfo.subgroupMinSize, LEAST_SUBGROUP_SIZE)
        : 1,
    matrixSize: (): number => matrixSize(this.device),
    workgroupBytes: (): number => this.device.limits.maxComputeWorkgroupStorageSize,
    mostThreads: (): number => {
      const { maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupSizeX } = this.device.limits;
      return Math.min(maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupSizeX, MOST_THREADS);
    },
    bufferBytes: (): number => this.device.limits.maxBufferSize,
    bindingBytes: (): number =>
      Math.min(this.device.limits.maxStorageBufferBindingSize, this.device.limits.maxBufferSize),

    takeFailure: (into: Pointer, capacity: number): number => {
      const failure = this.takeFailure();
      if (failure) this.memory.writeString(into, capacity, failure.message);
      return failure ? statusOf(failure) : 0;
    },

    isConfirmed: (): boolean => {
      if (this.#backlogBytes >= MAX_BACKLOG_BYTES) {
        this.#backlogBytes = 0;
        this.#awaited.add(this.device.queue.onSubmittedWorkDone());
      }
      if (this.#awaited.size || this.#unconfirmed.length) return false;
      if (this.#hasConfirmed && this.pacer.isTired) return false;
      return (this.#hasConfirmed = true);
    },

    createBuffer: (usage: GpuUsage, size: number): Handle => {
      const buffer = this.#createBuffer(USAGE_FLAGS[usage], size);
      this.#unconfirmed.push(buffer);
      return this.#buffers.add(buffer);
    },
    isValid: (handle: Handle): boolean => !this.#invalid.has(this.#buffers.get(handle)),
    releaseBuffer: (handle: Handle): void => {
      this.#reads.delete(handle);
      this.#destroy(this.#buffers.remove(handle));
    },
    writeBuffer: (handle: Handle, offset: number, bytes: Pointer, size: number): void => {
      const buffer = this.#buffers.get(handle);
      this.#watched().queue.writeBuffer(buffer, offset, this.memory.bytes(bytes, size));
      this.#backlogBytes += size;
    },
    clearBuffer: (handle: Handle): void => {
      this.#submit((encoder) => {
        encoder.clearBuffer(this.#buffers.get(handle));
      });
    },

    startCompiling: (text: Pointer, storageCount: number, writable: number, subgroups: number) => {
      const source = this.memory.readString(text);
      const shader = { source, storageCount, writable, usesSubgroups: subgroups !== 0 };
      return this.#pipelines.add(providePipeline(this.#watched(), shader));
    },
    needPipeline: (handle: Handle): void => {
      const { compiled, ready } = this.#pipelines.get(handle);
      if (!compiled) this.#awaited.add(ready);
    },
    bind: (pipeline: Handle, bindings: Pointer, count: number): Handle => {
      const entries = Array.from({ length: count }, (_, binding) => {
        const fields = this.memory.view(bindings + binding * BINDING_BYTES);
        const buffer = this.#buffers.get(u32(fields, 0));
        return { binding, resource: { buffer, offset: u64(fields, 8), size: u64(fields, 16) } };
      });
      const { layout } = this.#pipelines.get(pipeline);
      return this.#bindGroups.add(this.#watched().createBindGroup({ layout, entries }));
    },
    unbind: (handle: Handle): void => {
      this.#bindGroups.remove(handle);
    },

    submit: (
      before: Pointer,
      beforeCount: number,
      dispatches: Pointer,
      count: number,
      after: Pointer,
      afterCount: number,
    ): void => {
      this.#submit((encoder) => {
        for (let i = 0; i < beforeCount; i++) this.#encodeCopy(encoder, before + i * COPY_BYTES);
        if (count) this.#encodePass(encoder.beginComputePass(), dispatches, count);
        for (let i = 0; i < afterCount; i++) this.#encodeCopy(encoder, after + i * COPY_BYTES);
      });
    },

    time: (dispatches: Pointer, count: number, spans: Pointer): void => {
      for (let done = 0; done < count; done += MOST_TIMED_DISPATCHES) {
        const batch = Math.min(count - done, MOST_TIMED_DISPATCHES);
        this.#awaited.add(
          this.#time(dispatches + done * DISPATCH_BYTES, batch, spans + done * SPAN_BYTES),
        );
      }
    },

    startRead: (handle: Handle, size: number): void => {
      const read: Read = {
        state: ReadState.Pending,
        ended: this.#map(this.#buffers.get(handle), size).then((isMapped) => {
          read.state = isMapped ? ReadState.Mapped : ReadState.Failed;
        }),
      };
      this.#reads.set(handle, read);
    },
    readState: (handle: Handle): ReadState => {
      const read = this.#reads.get(handle);
      if (read?.state === ReadState.Pending) this.#awaited.add(read.ended);
      return read?.state ?? ReadState.Failed;
    },
    copyRead: (handle: Handle, size: number, into: Pointer): void => {
      const mapped = this.#buffers.get(handle).getMappedRange(0, size);
      this.memory.bytes(into).set(new Uint8Array(mapped));
    },
    endRead: (handle: Handle): void => {
      this.#reads.delete(handle);
      const buffer = this.#buffers.get(handle);
      if (buffer.mapState !== "unmapped") buffer.unmap();
    },
  };

  /** Gives the core a handle on one of the caller's buffers. */
  borrow(buffer: GPUBuffer): Handle {
    return this.#buffers.add(buffer);
  }

  /** Takes a buffer that the core has made, for good. */
  adopt(handle: Handle): GPUBuffer {
    const buffer = this.#buffers.remove(handle);
    this.#owned.delete(buffer);
    return buffer;
  }

  giveBack(handle: Handle): void {
    this.#buffers.remove(handle);
  }

  closeErrorScopes(): void {
    this.#errors.close();
  }

  /** Waits for what the core has asked for, and until the errors of every call so far are known. */
  async catchUp(): Promise<void> {
    const awaited = [...this.#awaited];
    const unconfirmed = this.#unconfirmed.splice(0);
    this.#awaited.clear();
    this.#hasConfirmed = false;
    const work = Promise.allSettled([this.#errors.collect(), ...awaited]);
    for (const outcome of await (awaited.length ? this.#nudger.during(work) : work)) {
      if (outcome.status === "rejected") {
        this.#errors.fail(new PteronError("device", messageOf(outcome.reason)));
      }
    }
    if (this.#errors.hasFailed) for (const buffer of unconfirmed) this.#invalid.add(buffer);
  }

  takeFailure(): PteronError | undefined {
    return this.#errors.take();
  }

  close(): void {
    this.#nudger.stop();
    this.#errors.close();
    for (const buffer of this.#owned) this.#destroy(buffer);
  }

  /** The device, for a call that can fail. */
  #watched(): GPUDevice {
    this.#errors.open();
    return this.device;
  }

  #createBuffer(usage: number, size: number): GPUBuffer {
    const buffer = this.#watched().createBuffer({ usage, size });
    this.#owned.add(buffer);
    return buffer;
  }

  #destroy(buffer: GPUBuffer): void {
    if (this.#owned.delete(buffer)) buffer.destroy();
  }

  #map(buffer: GPUBuffer, size: number): Promise<boolean> {
    this.#errors.open();
    return buffer.mapAsync(MAP_MODE_READ, 0, size).then(
      () => true,
      () => false,
    );
  }

  #submit(encode: (encoder: GPUCommandEncoder) => void): void {
    const encoder = this.#watched().createCommandEncoder();
    encode(encoder);
    this.device.queue.submit([encoder.finish()]);
  }

  #encodePass(pass: GPUComputePassEncoder, dispatches: Pointer, count: number): void {
    const fields = this.memory.view(dispatches);
    let current: Handle = 0;
    for (let at = 0; at < count * DISPATCH_BYTES; at += DISPATCH_BYTES) {
      const pipeline = u32(fields, at);
      const { compiled } = this.#pipelines.get(pipeline);
      if (compiled && pipeline !== current) pass.setPipeline(compiled);
      current = pipeline;
      pass.setBindGroup(0, this.#bindGroups.get(u32(fields, at + 4)));
      pass.dispatchWorkgroups(u32(fields, at + 8), u32(fields, at + 12));
    }
    pass.end();
  }

  #encodeCopy(encoder: GPUCommandEncoder, copy: Pointer): void {
    const fields = this.memory.view(copy);
    const from = this.#buffers.get(u32(fields, 0));
    const to = this.#buffers.get(u32(fields, 4));
    encoder.copyBufferToBuffer(from, u64(fields, 8), to, u64(fields, 16), u64(fields, 24));
  }

  async #time(dispatches: Pointer, count: number, spans: Pointer): Promise<void> {
    const size = 2 * count * BigInt64Array.BYTES_PER_ELEMENT;
    const querySet = this.#watched().createQuerySet({ type: "timestamp", count: 2 * count });
    const resolved = this.#createBuffer(Usage.QUERY_RESOLVE | Usage.COPY_SRC, size);
    const readback = this.#createBuffer(USAGE_FLAGS[GpuUsage.Readback], size);
    this.#submit((encoder) => {
      for (let i = 0; i < count; i++) {
        const writes = { beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
        const pass = encoder.beginComputePass({ timestampWrites: { querySet, ...writes } });
        this.#encodePass(pass, dispatches + i * DISPATCH_BYTES, 1);
      }
      encoder.resolveQuerySet(querySet, 0, 2 * count, resolved, 0);
      encoder.copyBufferToBuffer(resolved, 0, readback, 0, size);
    });

    if (await this.#map(readback, size)) {
      const nanoseconds = new DataView(readback.getMappedRange());
      const seconds = this.memory.view(spans);
      for (let at = 0; at < size; at += SPAN_BYTES) {
        const start = nanoseconds.getBigUint64(at, true);
        const length = Number(nanoseconds.getBigUint64(at + 8, true) - start);
        seconds.setFloat64(at, 1e-9 * Number(start), true);
        seconds.setFloat64(at + 8, 1e-9 * Math.max(length, 0), true);
      }
    } else {
      this.#errors.fail(new PteronError("device", "the GPU did not return its timestamps"));
    }
    querySet.destroy();
    this.#destroy(resolved);
    this.#destroy(readback);
  }
}

function u32(fields: DataView, at: number): number {
  return fields.getUint32(at, true);
}

function u64(fields: DataView, at: number): number {
  return Number(fields.getBigUint64(at, true));
}
