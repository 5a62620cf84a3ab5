/** The memory of the WebAssembly module. */
import { outOfMemory } from "./errors.js";

export type Pointer = number;

export interface MemoryExports {
  memory: WebAssembly.Memory;
  malloc(size: number): Pointer;
  free(pointer: Pointer): void;
}

const MOST_BYTES = 2 ** 31 - 1;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** A view is good only until the next call into the module, which may grow the memory. */
export class Memory {
  /** Set once the module is instantiated, which is after its imports are made. */
  exports!: MemoryExports;

  bytes(at: Pointer, size?: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.exports.memory.buffer, at >>> 0, size);
  }

  view(at: Pointer): DataView {
    return new DataView(this.exports.memory.buffer, at >>> 0);
  }

  readString(at: Pointer): string {
    const rest = this.bytes(at);
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** Cuts the text short if it does not fit. */
  writeString(at: Pointer, capacity: number, text: string): void {
    const room = this.bytes(at, capacity);
    room[encoder.encodeInto(text, room.subarray(0, -1)).written] = 0;
  }

  allocate(size: number): Pointer {
    const at = size <= MOST_BYTES ? this.exports.malloc(Math.max(size, 1)) : 0;
    if (!at) throw outOfMemory();
    return at;
  }
}

/** Copies of one call's arguments, which are freed together. */
export class Scratch {
  readonly #blocks: Pointer[] = [];

  constructor(private readonly memory: Memory) {}

  copy({ buffer, byteOffset, byteLength }: ArrayBufferView): Pointer {
    const at = this.memory.allocate(byteLength);
    this.#blocks.push(at);
    if (byteLength) this.memory.bytes(at).set(new Uint8Array(buffer, byteOffset, byteLength));
    return at;
  }

  string(text: string): Pointer {
    return this.copy(encoder.encode(`${text}\0`));
  }

  free(): void {
    for (const at of this.#blocks.splice(0)) this.memory.exports.free(at);
  }
}
