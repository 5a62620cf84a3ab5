/** The files that the core reads by offset. None of them is ever whole in its memory. */
import type { Download } from "./download.js";
import { messageOf, PteronError } from "./errors.js";
import type { Memory, Pointer } from "./memory.js";

export interface OpenFile {
  name: string;
  contents: Blob | Download | Uint8Array;
}

/** A part of a Blob, which can only be read by waiting. */
interface Part {
  name: string;
  blob: Blob;
  start: number;
  end: number;
  /** What opening the program read is kept, since later calls import it again. */
  isKept: boolean;
  bytes?: Uint8Array;
}

/** Parts start and end on pages, since each read of a Blob costs a trip to another process. */
const KEPT_PAGE_BYTES = 64 << 10;
const PASSING_PAGE_BYTES = 2 << 20;
const PASSING_PARTS = 6;

export class Files {
  #parts: Part[] = [];

  constructor(private readonly files: readonly OpenFile[]) {}

  /** For wasm/system.c and wasm/program.c. A file's handle is one more than its index. */
  importsFor(memory: Memory) {
    let guesses = false;
    let hasGuessed = false;
    return {
      findFile: (path: Pointer): number => {
        const wanted = memory.readString(path);
        return this.files.findIndex(({ name }) => name === wanted) + 1;
      },
      fileSize: (handle: number): number => {
        const { contents } = this.#file(handle);
        return contents instanceof Blob ? contents.size : contents.length;
      },
      guessReads: (isOn: number): void => {
        [guesses, hasGuessed] = [isOn !== 0, false];
      },
      hasGuessed: (): boolean => hasGuessed,
      readFile: (handle: number, offset: number, size: number, at: Pointer): boolean => {
        const into = memory.bytes(at, size);
        if (this.#read(this.#file(handle), offset, into, guesses)) return true;
        into.fill(0);
        return (hasGuessed = guesses);
      },
    };
  }

  /** Fetches what reads have asked for in vain. */
  async catchUp(): Promise<void> {
    const wanted = this.#parts.filter(({ bytes }) => !bytes);
    if (wanted.length === 0) return;
    const stale = new Set(this.#parts.filter(({ isKept }) => !isKept).slice(0, -PASSING_PARTS));
    this.#parts = this.#parts.filter((part) => !stale.has(part));
    await Promise.all(wanted.map(fetchPart));
  }

  #file(handle: number): OpenFile {
    const file = this.files[handle - 1];
    if (!file) throw new RangeError(`there is no file ${handle}`);
    return file;
  }

  /** False if the bytes are not at hand. */
  #read({ name, contents }: OpenFile, offset: number, into: Uint8Array, keeps: boolean): boolean {
    if (!(contents instanceof Blob)) return copy(name, contents, offset, into);
    const { start, bytes } = this.#partOf(name, contents, offset, offset + into.length, keeps);
    return bytes !== undefined && copy(name, bytes, offset - start, into);
  }

  #partOf(name: string, blob: Blob, from: number, to: number, isKept: boolean): Part {
    const known = this.#parts.find(
      (part) =>
        part.blob === blob && part.start <= from && to <= part.end && (part.isKept || !isKept),
    );
    if (known) return known;
    const page = isKept ? KEPT_PAGE_BYTES : PASSING_PAGE_BYTES;
    const part = { name, blob, start: from - (from % page), end: to - (to % page) + page, isKept };
    this.#parts.push(part);
    return part;
  }
}

function copy(name: string, from: Download | Uint8Array, offset: number, into: Uint8Array): true {
  for (let done = 0; done < into.length;) {
    const bytes = from.subarray(offset + done, offset + into.length);
    if (bytes.length === 0) throw unreadable(name, "it shrank, or its buffer was transferred");
    into.set(bytes, done);
    done += bytes.length;
  }
  return true;
}

async function fetchPart(part: Part): Promise<void> {
  try {
    part.bytes = new Uint8Array(await part.blob.slice(part.start, part.end).arrayBuffer());
  } catch (cause) {
    throw unreadable(part.name, messageOf(cause));
  }
}

function unreadable(name: string, cause: string): PteronError {
  return new PteronError("io", `cannot read ${name} (${cause}); load the model again`);
}
