// Splits a value that is too large to write or read in one step into pieces. The journal and the store keep each piece
// in a row, so their shape is part of both stored formats.
import { setOwn } from "../../guest-types/json-schema.js";
import { isLight, partsOf } from "../scheduler/large-value.js";
import { chunksOf } from "../scheduler/text-chunks.js";

type Path = (string | number)[];
/** A value to put at a path, or to append to the string, array or record that is there. */
type Piece = [path: Path, content: unknown];
type Container = Record<string | number, unknown>;

export function* piecesOf(value: unknown, path: Path = []): Generator<Piece> {
  if (isLight(value)) yield [path, value];
  else if (typeof value === "string") for (const slice of chunksOf(value)) yield [path, slice];
  else {
    yield [path, Array.isArray(value) ? [] : {}];
    for (const part of partsOf(value as object)) {
      if ("light" in part) yield [path, part.light];
      else yield* piecesOf(part.heavy, [...path, part.key]);
    }
  }
}

/** Adds a piece to the value that is being rebuilt in `root.fields`. */
export function applyPiece(root: Container, [path, content]: Piece): void {
  let parent = root;
  let key: string | number = "fields";
  for (const step of path) {
    parent = parent[key] as Container;
    key = step;
  }
  const existing = Object.hasOwn(parent, key) ? parent[key] : undefined;
  if (existing === undefined) setOwn(parent, `${key}`, content);
  else if (typeof existing === "string") parent[key] = existing + content;
  else if (Array.isArray(existing)) for (const item of content as unknown[]) existing.push(item);
  else for (const [name, item] of Object.entries(content as Container)) setOwn(existing as Container, name, item);
}
