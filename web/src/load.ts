import { onLoss, requestDevice, type DeviceOptions } from "./device.js";
import { PteronError } from "./errors.js";
import { Fetcher, type DownloadOptions } from "./fetcher.js";
import type { Folder } from "./folder.js";
import { Instance } from "./instance.js";
import { Model } from "./model.js";
import { Sources, type Source } from "./sources.js";
import type { LoadedModel } from "./wasm-calls.js";

export interface LoadOptions extends DeviceOptions, DownloadOptions {
  /** A device of the caller's, which `dispose` leaves open. By default the model opens its own. */
  device?: GPUDevice;
  /** `.ptd` files that hold external weights. */
  data?: readonly Source[];
  /** The program's lineage file, which adds source lines to profiles and errors. */
  lineage?: Source;
  /** Holds the KV caches of fused attention operators in 16-bit floats. */
  halfCache?: boolean;
  /** Does that for the weights of products and convolutions too. */
  halfPrecision?: boolean;
  /** Computes float64 tensors in float32, which is far faster. */
  float64AsFloat32?: boolean;
  /** Runs sizes and constants that a file from ExecuTorch's own exporter cannot prove right. */
  trustExport?: boolean;
}

/**
 * Reads a `.pte` file, and puts its weights on the GPU. A URL can be that of a folder with a
 * `model.pte`, which also brings its tokenizer.
 */
export async function load(source: Source, options: LoadOptions = {}): Promise<Model> {
  const { signal } = options;
  signal?.throwIfAborted();
  const device = options.device ?? (await requestDevice(options));
  const ended = new AbortController();
  const instance = new Instance(device, (reason) => {
    ended.abort(reason);
    stopListening();
    if (!options.device) device.destroy();
  });
  const end = (reason: unknown): void => {
    instance.end(reason);
  };
  const stopListening = onLoss(device, end);
  const abort = (): void => {
    end(signal?.reason);
  };
  signal?.addEventListener("abort", abort);

  const fetcher = new Fetcher({ ...options, signal: ended.signal });
  const sources = new Sources(fetcher);
  try {
    signal?.throwIfAborted();
    const loaded = await loadInto(instance, source, sources, options);
    await fetcher.keepDownloads();
    ended.signal.throwIfAborted();
    const later = { cache: options.cache ?? false, signal: ended.signal };
    return new Model(instance, loaded, folderOpener(sources.folder, later));
  } catch (error) {
    end(error);
    if (error instanceof PteronError && error.code === "format") await fetcher.evictCacheHits();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** Few pages need a folder's other files, so the code that reads them comes with the first. */
function folderOpener(url: string | undefined, options: DownloadOptions) {
  let folder: Folder | undefined;
  return async (): Promise<Folder | undefined> => {
    if (url === undefined) return undefined;
    const { Folder } = await import("./folder.js");
    return (folder ??= new Folder(url, options));
  };
}

async function loadInto(
  instance: Instance,
  source: Source,
  sources: Sources,
  { data = [], lineage, onProgress, ...flags }: LoadOptions,
): Promise<LoadedModel> {
  if (!Array.isArray(data)) throw new PteronError("argument", "`data` is no array; pass [file]");
  const file = await sources.addProgram(source);
  const paths = [file];
  for (const [i, weights] of (data as readonly Source[]).entries()) {
    paths.push(await sources.add(weights, `data[${i}]`));
  }
  // The core looks for it beside the program.
  if (lineage) {
    const name = await sources.add(lineage, "", `${file}.lineage`);
    // The core reads it only when asked, by which time it would be in the cache.
    if (!(await sources.startsWith(name, "pteron lineage "))) {
      throw new PteronError("format", "`lineage` is not a lineage file; check its URL");
    }
    await sources.holdInMemory(name);
  }

  const {
    halfCache = false,
    halfPrecision = false,
    float64AsFloat32 = false,
    trustExport = false,
  } = flags;
  const program = { files: sources.files, paths, hasLineage: Boolean(lineage), trustExport };
  await instance.start(program, (loaded, total) => {
    onProgress?.({ phase: "upload", file, loaded, total });
  });
  return instance.enqueue(
    () => (call) =>
      call("loadModel", instance.program, +halfCache, +halfPrecision, +float64AsFloat32),
  );
}
