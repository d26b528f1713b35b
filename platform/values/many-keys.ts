// Listing the keys of a very large record cannot be done in steps, so it is done once.
const MANY = 8192;

const lists = new WeakMap<object, string[]>();
// The guest runs this too, and may have replaced the method by then.
const keep = lists.set.bind(lists);

/** Caches the keys of a record that will not change. */
export function noteKeys(record: object, keys: string[]): string[] {
  if (keys.length > MANY) keep(record, keys);
  return keys;
}

export function keysOf(record: object): string[] {
  return lists.get(record) ?? noteKeys(record, Object.keys(record));
}
