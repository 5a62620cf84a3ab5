/** Numbers that stand for objects in the module. Zero is NULL. */
export class Handles<T> {
  readonly #items: (T | undefined)[] = [undefined];
  readonly #unused: number[] = [];

  add(item: T): number {
    const handle = this.#unused.pop() ?? this.#items.length;
    this.#items[handle] = item;
    return handle;
  }

  get(handle: number): T {
    const item = this.#items[handle];
    if (item === undefined) throw new RangeError(`there is no handle ${handle}`);
    return item;
  }

  remove(handle: number): T {
    const item = this.get(handle);
    this.#items[handle] = undefined;
    this.#unused.push(handle);
    return item;
  }
}
