import { KiB } from "../../guest-types/limits.js";

/** A smaller block would save no whole page. */
const MIN_BLOCK_BYTES = 6 * KiB;
const MAX_BLOCK_BYTES = 256 * KiB;
/** The allocator keeps its own records at both ends of a free block. */
const MARGIN_BYTES = 64;

interface Allocator {
  _malloc(bytes: number): number;
  _free(pointer: never): void;
}

/**
 * The large free blocks of a heap, in order. Loading the guest code leaves several. The image omits them, so that
 * restoring it never touches their pages.
 */
export function freeBlocksIn(allocator: Allocator, heapEnd: number): [start: number, end: number][] {
  const blocks: [start: number, size: number][] = [];
  for (let size = MAX_BLOCK_BYTES; size >= MIN_BLOCK_BYTES; ) {
    const start = allocator._malloc(size);
    if (start + size < heapEnd) blocks.push([start, size]);
    else {
      allocator._free(start as never);
      size -= KiB;
    }
  }
  for (const [start] of blocks) allocator._free(start as never);
  return blocks.sort(([a], [b]) => a - b).map(([start, size]) => [start + MARGIN_BYTES, start + size - MARGIN_BYTES]);
}
