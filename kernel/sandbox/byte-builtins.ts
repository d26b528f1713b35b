// The host built-ins that take a large value in pieces: those behind `Buffer`, `crypto` and long regex searches.
import { createRegExpBuiltins } from "./regexp-builtins.js";

/** The last piece of a large value, and how many pieces were sent to `stage` before it. */
export type Staged<Piece> = [last: Piece, stagedCount: number];
type Encoding = BufferEncoding | undefined;

/** Node's small buffers share one pool, of which a guest must see only its own part. */
function ownBytes({ buffer, byteOffset, length }: Buffer): ArrayBuffer {
  return (buffer.byteLength === length ? buffer : buffer.slice(byteOffset, byteOffset + length)) as ArrayBuffer;
}

/** `node:crypto` is loaded on first use, since importing it would slow the start of every worker. */
function hash(algorithm: string, data: string | Buffer, outputLength?: number): ArrayBuffer {
  const { createHash } = process.getBuiltinModule("node:crypto");
  return ownBytes(createHash(algorithm, { outputLength }).update(data).digest());
}

export function createByteBuiltins(limitBytes: number) {
  const staged: (string | ArrayBuffer)[] = [];
  const piecesOf = <Piece>([last, stagedCount]: Staged<Piece>): Piece[] => [
    ...(staged.splice(0).slice(0, stagedCount) as Piece[]),
    last,
  ];
  const textOf = (text: Staged<string>): string => piecesOf(text).join("");
  const bytesOf = (bytes: Staged<ArrayBuffer>): Buffer =>
    Buffer.concat(piecesOf(bytes).map((piece) => new Uint8Array(piece)));
  return {
    ...createRegExpBuiltins(textOf, limitBytes),
    stage(index: number, piece: string | ArrayBuffer): void {
      staged[index] = piece;
    },
    textToBytes: (text: Staged<string>, encoding: Encoding): ArrayBuffer =>
      ownBytes(Buffer.from(textOf(text), encoding)),
    bytesToText: (bytes: Staged<ArrayBuffer>, encoding: Encoding): string => bytesOf(bytes).toString(encoding),
    byteLength: (text: Staged<string>, encoding: Encoding): number => Buffer.byteLength(textOf(text), encoding),
    /** The bytes of as many whole characters as fit. */
    fitText(given: Staged<string>, room: number, encoding: Encoding): ArrayBuffer {
      const text = textOf(given);
      const target = Buffer.alloc(Math.min(room, text.length * 3));
      return ownBytes(target.subarray(0, target.write(text, encoding)));
    },
    isEncoding: (name: string): boolean => Buffer.isEncoding(name),
    digest: (algorithm: string, bytes: Staged<ArrayBuffer>): ArrayBuffer => hash(algorithm, bytesOf(bytes)),
    expandSeed: (seed: string, length: number): ArrayBuffer => hash("shake256", seed, length),
  };
}
