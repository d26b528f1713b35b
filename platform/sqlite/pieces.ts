// A field that is too large to write or read in one step is kept apart from its entry, in pieces.

import { setOwn } from "../../guest-types/json-schema.js";
import type { Chunked } from "../../host/journal/records.js";
import { prunedError, type Query } from "../../host/journal/tombstones.js";
import { isLight, partsOf } from "../scheduler/large-value.js";
import { slicesOf } from "../scheduler/slices.js";
import type { Steps } from "../scheduler/steps.js";

type Path = (string | number)[];
/** What to put at a path, or to add to the string, array or record that is there. */
type Piece = [path: Path, content: unknown];
type Holder = Record<string | number, unknown>;

export function* piecesOf(value: unknown, path: Path = []): Generator<Piece> {
  if (isLight(value)) yield [path, value];
  else if (typeof value === "string") for (const slice of slicesOf(value)) yield [path, slice];
  else {
    yield [path, Array.isArray(value) ? [] : {}];
    for (const part of partsOf(value as object)) {
      if ("light" in part) yield [path, part.light];
      else yield* piecesOf(part.heavy, [...path, part.key]);
    }
  }
}

/** Adds a piece to the value that is being rebuilt in `root.fields`. */
export function place(root: Holder, [path, content]: Piece): void {
  let [holder, key]: [Holder, string | number] = [root, "fields"];
  for (const step of path) [holder, key] = [holder[key] as Holder, step];
  const there = Object.hasOwn(holder, key) ? holder[key] : undefined;
  if (there === undefined) setOwn(holder, `${key}`, content);
  else if (typeof there === "string") holder[key] = there + content;
  else if (Array.isArray(there)) for (const item of content as unknown[]) there.push(item);
  else for (const [name, item] of Object.entries(content as Holder)) setOwn(there as Holder, name, item);
}

/** Gives an entry its large fields back. */
export function* rejoined<Body extends Chunked>(all: Query, run: string, body: Body): Steps<Body> {
  if (body.apart === undefined) return body;
  const root: Holder = {};
  const sql = "SELECT json FROM pieces WHERE run = ? AND name = ? AND part = ?";
  for (let part = 0; part < body.apart.parts; part++) {
    const [row] = all<{ json: string }>(sql, run, body.apart.name, part);
    if (!row) throw prunedError(all, run);
    place(root, JSON.parse(row.json));
    yield;
  }
  return { ...body, ...(root.fields as object), apart: undefined };
}
