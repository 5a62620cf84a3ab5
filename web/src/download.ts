import { messageOf, PteronError } from "./errors.js";
import { Pacer } from "./pacer.js";

const PART_BYTES = 2 << 20;

/**
 * A file in parts, since one array may not hold it. Blobs would not do: Chromium's store of them
 * can be as small as 500 MB, and once it is full, they cannot be read.
 */
export class Download {
  length = 0;
  readonly #parts: Uint8Array<ArrayBuffer>[] = [];

  append(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length;) {
      const filled = this.length % PART_BYTES;
      const piece = bytes.subarray(done, done + PART_BYTES - filled);
      const part = (this.#parts[(this.length - filled) / PART_BYTES] ??= new Uint8Array(
        PART_BYTES,
      ));
      part.set(piece, filled);
      this.length += piece.length;
      done += piece.length;
    }
  }

  /** Stops early at the end of a part. */
  subarray(start: number, end: number): Uint8Array<ArrayBuffer> {
    const first = start - (start % PART_BYTES);
    const part = this.#parts[first / PART_BYTES] ?? new Uint8Array();
    return part.subarray(start - first, Math.min(end, this.length) - first);
  }

  stream(): ReadableStream<Uint8Array> {
    let at = 0;
    return new ReadableStream({
      pull: (controller) => {
        controller.enqueue(this.subarray(at, this.length));
        at += PART_BYTES;
        if (at >= this.length) controller.close();
      },
    });
  }
}

/** No byte of a file came. `status` is that of HTTP, or 0 if there was no answer. */
export class NotServed extends PteronError {
  constructor(
    readonly status: number,
    message: string,
    options?: ErrorOptions,
  ) {
    super("io", message, options);
  }
}

export async function download(
  url: string,
  file: string,
  signal: AbortSignal | null,
  onProgress: (loaded: number, total: number | null) => void,
): Promise<Download> {
  const response = await fetch(url, { signal }).catch((cause: unknown) => {
    signal?.throwIfAborted();
    const fix =
      "location" in globalThis
        ? "check the URL, the network and the server's CORS headers"
        : "check the URL and the network";
    throw new NotServed(0, `cannot download ${file} (${messageOf(cause)}); ${fix}`, { cause });
  });
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    const status = `${response.status} ${response.statusText}`.trim();
    throw new NotServed(response.status, `cannot download ${file} (HTTP ${status}); check the URL`);
  }

  const stated = Number(response.headers.get("Content-Length"));
  const reader = response.body.getReader();
  const cutShort = (cause: unknown): never => {
    signal?.throwIfAborted();
    const message = `the download of ${file} was cut short (${messageOf(cause)}); try again`;
    throw new PteronError("io", message, { cause });
  };
  const contents = new Download();
  const pacer = new Pacer();
  try {
    for (;;) {
      const { done, value } = await reader.read().catch(cutShort);
      if (done) return contents;
      contents.append(value);
      // The length of a compressed response is not that of the file.
      const isKnown = contents.length <= stated && !response.headers.has("Content-Encoding");
      onProgress(contents.length, isKnown ? stated : null);
      if (pacer.isTired) await pacer.rest();
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
