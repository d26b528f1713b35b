/** Each item followed by its descendants, with its depth. An item whose parent is not in the list is at the top. */
export function treeOrder<Item, Key>(
  items: Item[],
  keyOf: (item: Item) => Key,
  parentOf: (item: Item) => Key | undefined,
): { item: Item; depth: number }[] {
  const keys = new Set<Key | undefined>(items.map(keyOf));
  const childrenOf = Map.groupBy(items, (item) => (keys.has(parentOf(item)) ? parentOf(item) : undefined));
  const below = (key: Key | undefined, depth: number): { item: Item; depth: number }[] =>
    (childrenOf.get(key) ?? []).flatMap((item) => [{ item, depth }, ...below(keyOf(item), depth + 1)]);
  return below(undefined, 0);
}
