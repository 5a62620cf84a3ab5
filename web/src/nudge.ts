/**
 * Firefox looks for finished work only every 100 ms, and whenever something is submitted. So this
 * submits nothing now and then while it waits. Each pause is a small part of the time so far.
 */
export async function nudging<T>(queue: GPUQueue, work: Promise<T>): Promise<T> {
  const start = performance.now();
  const nudge = (): void => {
    queue.submit([]);
    timer = setTimeout(nudge, (performance.now() - start) / 32);
  };
  let timer = setTimeout(nudge, 1);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
  }
}
