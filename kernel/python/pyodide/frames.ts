// What crosses the pipes between the host and a sandbox's process: a byte for the kind, four for the length, and the content.

export const HEADER_BYTES = 5;

export const TO_PROCESS = {
  /** JSON for the guest. `done` follows the guest's answers. */
  message: 1,
  /** Answered by `ready`. */
  reset: 2,
  /** Answered by `state`, and then as a reset is. */
  suspend: 3,
  /** Holds the content of a `state`. Answered by `done`. */
  resume: 4,
} as const;

export const FROM_PROCESS = {
  message: 1,
  done: 2,
  /** The interpreter is fresh. A process that has grown large exits in place of sending this. */
  ready: 3,
  state: 4,
  /** These two are the process's last words. */
  outOfMemory: 5,
  crashed: 6,
} as const;

export function frameHeader(kind: number, length: number): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, kind);
  header.writeUInt32LE(length, 1);
  return header;
}

export function parseHeader(header: Buffer): { kind: number; length: number } {
  return { kind: header.readUInt8(0), length: header.readUInt32LE(1) };
}

/** Gives a function that takes a stream's chunks. It throws at a frame of more than `maxBytes`. */
export function frameReader(
  maxBytes: number,
  onFrame: (kind: number, content: Buffer) => void,
): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let [held, needed] = [0, HEADER_BYTES];
  return (chunk) => {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) return;
    let rest = chunks.length > 1 ? Buffer.concat(chunks) : chunk;
    for (needed = HEADER_BYTES; rest.length >= HEADER_BYTES; needed = HEADER_BYTES) {
      const { kind, length } = parseHeader(rest);
      if (length > maxBytes) throw new Error(`it sent ${length} bytes at once`);
      needed += length;
      if (rest.length < needed) break;
      onFrame(kind, rest.subarray(HEADER_BYTES, needed));
      rest = rest.subarray(needed);
    }
    [chunks, held] = [rest.length > 0 ? [rest] : [], rest.length];
  };
}
