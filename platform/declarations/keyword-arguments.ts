// In `store.set("k", value=1)` the last argument names a field, while in `store.set("k", {"value": 1})` it is one.
const marked = new WeakSet<object>();

/** Marks the record of a Python call's keyword arguments, which goes last among its arguments. */
export function keywordArguments<Fields extends object>(fields: Fields): Fields {
  marked.add(fields);
  return fields;
}

export function isKeywordArguments(value: unknown): value is Record<string, unknown> {
  return marked.has(value as object);
}
