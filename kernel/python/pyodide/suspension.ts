// A waiting program's state as bytes, from which any process can go on: the pages that differ from the snapshot, and the open files.
import { deserialize, serialize } from "node:v8";
import type { Stream } from "pyodide/pyodide.asm.mjs";
import { KiB } from "../../../guest-types/limits.js";
import type { Engine } from "./engine.js";

const PAGE_BYTES = 16 * KiB;

interface State {
  usedBytes: number;
  pages: [offset: number, content: Uint8Array][];
  files: Stream[];
}

export function suspend(engine: Engine): Buffer {
  const memory = engine.usedMemory();
  const pages: State["pages"] = [];
  for (let offset = 0; offset < memory.length; offset += PAGE_BYTES) {
    const page = memory.subarray(offset, offset + PAGE_BYTES);
    if (!page.equals(engine.snapshot.subarray(offset, offset + PAGE_BYTES))) pages.push([offset, page]);
  }
  const files = engine.openFiles().map(({ fd, path, flags, position }) => ({ fd, path, flags, position }));
  return serialize({ usedBytes: memory.length, pages, files } satisfies State);
}

export function resume(engine: Engine, bytes: Buffer): void {
  const { usedBytes, pages, files }: State = deserialize(bytes);
  engine.reset();
  engine.growTo(usedBytes);
  const { memory } = engine;
  for (const [offset, content] of pages) memory.set(content, offset);
  for (const file of files) engine.reopen(file);
}
