import { onLoss, requestDevice, type DeviceOptions } from "./device.js";
import { PteronError } from "./errors.js";
import { Instance } from "./instance.js";
import { Model } from "./model.js";
import { Sources, type DownloadOptions, type Source } from "./sources.js";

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
  /** Runs sizes and constants that a file from ExecuTorch's own exporter cannot prove right. */
  trustExport?: boolean;
}

/** Reads a `.pte` file, and puts its weights on the GPU. */
export async function load(source: Source, options: LoadOptions = {}): Promise<Model> {
  const { signal } = options;
  signal?.throwIfAborted();
  const device = options.device ?? (await requestDevice(options));
  const instance = new Instance(device, () => {
    stopListening();
    if (!options.device) device.destroy();
  });
  const ended = new AbortController();
  const end = (reason: unknown): void => {
    ended.abort(reason);
    instance.end(reason);
  };
  const stopListening = onLoss(device, end);
  const abort = (): void => {
    end(signal?.reason);
  };
  signal?.addEventListener("abort", abort);

  const sources = new Sources({ ...options, signal: ended.signal });
  try {
    signal?.throwIfAborted();
    const model = await loadInto(instance, source, sources, options);
    await sources.keepDownloads();
    ended.signal.throwIfAborted();
    return model;
  } catch (error) {
    end(error);
    if (error instanceof PteronError && error.code === "format") await sources.evictCacheHits();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

async function loadInto(
  instance: Instance,
  source: Source,
  sources: Sources,
  { data = [], lineage, onProgress, ...flags }: LoadOptions,
): Promise<Model> {
  if (!Array.isArray(data)) throw new PteronError("argument", "`data` is no array; pass [file]");
  const file = await sources.add(source, "the model");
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

  const { halfCache = false, halfPrecision = false, trustExport = false } = flags;
  const program = { files: sources.files, paths, hasLineage: Boolean(lineage), trustExport };
  await instance.start(program, (loaded, total) => {
    onProgress?.({ phase: "upload", file, loaded, total });
  });
  const loaded = await instance.enqueue(
    () => (call) => call("loadModel", instance.program, +halfCache, +halfPrecision),
  );
  return new Model(instance, loaded);
}
