/** The files that the core reads by offset. None of them is ever whole in its memory. */
import type { Download } from "./download.js";
import { messageOf, PteronError } from "./errors.js";
import type { Memory, Pointer } from "./memory.js";
import { Pacer } from "./pacer.js";

export interface OpenFile {
  name: string;
  contents: Blob | Download | Uint8Array;
}

/** A Blob is read in pages, since each read of it costs a trip to another process. */
const PAGE_BYTES = 2 << 20;
const KEPT_PAGES = 8;

export class Files {
  /** The most recently used comes last. */
  readonly #pages = new Map<string, Uint8Array>();
  readonly #pacer = new Pacer();

  constructor(
    private readonly files: readonly OpenFile[],
    private readonly memory: Memory,
    private readonly catchUp: () => Promise<unknown> | undefined,
  ) {}

  /** A file's handle is one more than its index. */
  readonly imports = {
    findFile: (path: Pointer): number => {
      const wanted = this.memory.readString(path);
      return this.files.findIndex(({ name }) => name === wanted) + 1;
    },
    fileSize: (handle: number): number => {
      const { contents } = this.#file(handle);
      return contents instanceof Blob ? contents.size : contents.length;
    },
  };

  readonly waitingImports = {
    readFile: (handle: number, offset: number, size: number, into: Pointer) =>
      this.#read(this.#file(handle), offset, size, into),
  };

  #file(handle: number): OpenFile {
    const file = this.files[handle - 1];
    if (!file) throw new RangeError(`there is no file ${handle}`);
    return file;
  }

  /** Returns a promise only if it has to wait. */
  #read(file: OpenFile, offset: number, size: number, into: Pointer): Promise<void> | undefined {
    const { name, contents } = file;
    for (let done = 0; done < size;) {
      const at = offset + done;
      const readRest = () => this.#read(file, at, size - done, into + done);
      const pause = this.#pacer.isTired ? this.#pacer.rest() : this.catchUp();
      if (pause) return pause.then(readRest);
      let bytes: Uint8Array;
      if (contents instanceof Blob) {
        const start = at - (at % PAGE_BYTES);
        const page = this.#touch(`${start} ${name}`);
        if (!page) return this.#fetchPage(name, contents, start).then(readRest);
        bytes = page.subarray(at - start, at - start + size - done);
      } else {
        bytes = contents.subarray(at, offset + size);
      }
      if (bytes.length === 0) throw unreadable(name, "it shrank, or its buffer was transferred");
      this.memory.bytes(into + done).set(bytes);
      done += bytes.length;
    }
    return undefined;
  }

  #touch(key: string): Uint8Array | undefined {
    const page = this.#pages.get(key);
    if (page) {
      this.#pages.delete(key);
      this.#pages.set(key, page);
    }
    return page;
  }

  async #fetchPage(name: string, blob: Blob, start: number): Promise<void> {
    try {
      const page = await blob.slice(start, start + PAGE_BYTES).arrayBuffer();
      this.#pages.set(`${start} ${name}`, new Uint8Array(page));
    } catch (cause) {
      throw unreadable(name, messageOf(cause));
    }
    for (const key of [...this.#pages.keys()].slice(0, -KEPT_PAGES)) this.#pages.delete(key);
  }
}

function unreadable(name: string, cause: string): PteronError {
  return new PteronError("io", `cannot read ${name} (${cause}); load the model again`);
}
