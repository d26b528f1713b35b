import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { Type } from "@sinclair/typebox";
import { type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Flag, Limit } from "../../guest-types/fields.js";
import { formatBytes, LIMITS, MiB } from "../../guest-types/limits.js";
import { isQueued, queueFileWork } from "../../platform/fs/file-queue.js";
import { absolutePath, realPathOf, requireRegularFile } from "../../platform/fs/paths.js";
import { SMALL_FILE_BYTES } from "../../platform/fs/small-file.js";
import { concatBuffers, decodeUtf8 } from "../../platform/fs/text-bytes.js";
import { STEP_ITEMS, type Steps } from "../../platform/scheduler/steps.js";
import { inSlices, isSliceUsedUp } from "../../platform/scheduler/time-slices.js";
import { Full, MAX_BYTES, MAX_LINES, MAX_TEXT_LENGTH } from "./caps.js";
import { remember } from "./facts.js";
import { missingPathHint } from "./missing-path.js";
import { PathField, readsFile } from "./paths.js";
import { binaryStart } from "./text/binary.js";
import type { Codec } from "./text/codec.js";
import { EncodingField, mayNeedCodec, readingCodec } from "./text/encoding.js";
import { attachImage, imageType } from "./text/images.js";
import { LineWindow, type WindowRequest } from "./text/line-window.js";
import { readView } from "./text/read-view.js";

/** To say how many lines follow a range, the rest of a file is read, but only of one up to this size. */
const MAX_COUNTED_BYTES = 4 * MiB;

const ReadInput = Fields({
  path: PathField("The file."),
  offset: Type.Optional(
    Type.Integer({ minimum: 0, description: "The first line, from 1.", "x-aliases": ["start", "startLine"] }),
  ),
  limit: Limit("The most lines."),
  lineNumbers: Flag("Give each line as `12: text`.", ["numbered", "showLineNumbers", "withLineNumbers"]),
  encoding: EncodingField,
  full: Full,
});
type ReadArgs = typeof ReadInput.static;

export const read = defineBuiltInAction({
  description: `Read a text file, or attach an image to the result. Returned as it is, ${MAX_LINES} lines or 50KB are shown.`,
  risk: "read",
  positional: ["path"],
  input: ReadInput,
  output: Type.String(),
  footprint: readsFile,
  hasRealPaths: true,
  view: readView,
  run(args, context) {
    const real = realPathOf(args.path, context);
    const isSmall = !isQueued(real) && !isSliceUsedUp() && sizeOf(real, args.path, context) <= SMALL_FILE_BYTES;
    return isSmall ? readFile(args, real, context) : queueFileWork(real, () => readFile(args, real, context));
  },
});

function sizeOf(real: string, path: string, context: BuiltInContext): number {
  const stats = statSync(real, { throwIfNoEntry: false });
  if (!stats) {
    context.seen.noteAbsent(real);
    const hint = missingPathHint(absolutePath(path, context), context);
    throw new FabricError("ENOENT", `ENOENT: no such file or directory: ${path}${hint ? "." : ""}`, { hint });
  }
  requireRegularFile(stats, path);
  return stats.size;
}

/** The buffer is reused, so a chunk is valid only until the next is requested. */
async function* chunksOf(file: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const handle = await open(file);
  try {
    const buffer = Buffer.allocUnsafe(MiB);
    for (;;) {
      const { bytesRead } = await handle.read(buffer, 0, buffer.length);
      signal.throwIfAborted();
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await handle.close();
  }
}

interface Range {
  window: LineWindow;
  /** The range's bytes, converted to UTF-8. Without a codec they may be invalid UTF-8. */
  bytes: Buffer;
  mimeType?: string;
  codec?: Codec;
  /** The file was read to its end, so `window` has counted all its lines. */
  isCounted: boolean;
}

interface RangeRequest extends WindowRequest {
  encoding: string | undefined;
  /** The lines past the range are to be counted. */
  counts: boolean;
}

async function rangeOf(chunks: AsyncIterable<Buffer> | Buffer[], request: RangeRequest, signal: AbortSignal) {
  const range: Range = { window: new LineWindow(request), bytes: Buffer.alloc(0), isCounted: true };
  const { window } = range;
  const pieces: Buffer[] = [];
  let toUtf8: ReturnType<Codec["utf8Converter"]> | undefined;
  for await (const chunk of chunks) {
    if (pieces.length === 0) {
      range.mimeType = imageType(chunk);
      if (range.mimeType) return range;
      range.codec = await readingCodec(chunk, request.encoding);
      toUtf8 = range.codec?.utf8Converter();
    }
    pieces.push(Buffer.from(window.add(toUtf8?.(chunk) ?? chunk)));
    range.isCounted = request.counts || !(window.isComplete || window.overBytes);
    if (!range.isCounted) break;
  }
  if (toUtf8 && range.isCounted) pieces.push(window.add(toUtf8(undefined)));
  return { ...range, bytes: await inSlices(concatBuffers(pieces), signal) };
}

/** Reads a small file synchronously and, unless it needs a codec, without a copy. */
function smallRange(real: string, request: RangeRequest, context: BuiltInContext): Range | Promise<Range> {
  const whole = readFileSync(real);
  if (mayNeedCodec(whole, request.encoding)) return rangeOf([whole], request, context.signal);
  const window = new LineWindow(request);
  return { window, bytes: window.add(whole), mimeType: imageType(whole), isCounted: true };
}

/** The empty piece after a last line feed is no line, so it gets no number. */
function* numbered(text: string, first: number, endsFile: boolean): Steps<string> {
  let result = "";
  let start = 0;
  for (let number = first; start < text.length || (start === text.length && !endsFile); number++) {
    const end = text.indexOf("\n", start) + 1 || text.length + 1;
    result += `${number}: ${text.slice(start, end)}`;
    start = end;
    if (number % STEP_ITEMS === 0) yield;
  }
  return result;
}

async function readFile(args: ReadArgs, real: string, context: BuiltInContext, isForView = false): Promise<string> {
  const { path, offset = 1, limit = Number.POSITIVE_INFINITY, lineNumbers, encoding, full } = args;
  const size = sizeOf(real, path, context);
  const pastLimit = (): Promise<string> => {
    if (full || !context.allowsPartial("size")) throw tooLarge(path);
    return readFile(args, real, context, true);
  };
  isForView ||= !full && size > SMALL_FILE_BYTES && context.allowsPartial("speed");
  const first = Math.max(1, offset);
  if (!isForView && size > MAX_TEXT_LENGTH && first === 1 && args.limit === undefined) return pastLimit();
  const endRead = context.seen.beginRead(real);
  const counts = isForView || size <= MAX_COUNTED_BYTES;
  const request = { first, maxLines: limit, maxBytes: isForView ? MAX_BYTES : MAX_TEXT_LENGTH, encoding, counts };
  const { window, bytes, mimeType, codec, isCounted } = await (size <= SMALL_FILE_BYTES
    ? smallRange(real, request, context)
    : rangeOf(chunksOf(real, context.signal), request, context.signal));
  const lineCount = window.totalLines - (isCounted && window.endsInLineFeed ? 1 : 0);
  const hasMore = window.overBytes || window.last < lineCount;
  await endRead({
    bytes: codec ? undefined : bytes,
    lines: { first, last: hasMore && args.limit ? window.last : Number.POSITIVE_INFINITY },
  });
  if (mimeType) return attachImage({ path, real, size }, mimeType, context);
  if (first > window.totalLines) {
    const message = `Offset ${offset} is beyond end of file (${lineCount} lines total)`;
    throw new FabricError("invalid_arguments", message);
  }
  if (window.overBytes && !isForView) return pastLimit();
  if (hasMore || size > SMALL_FILE_BYTES) {
    const total = isCounted ? lineCount : undefined;
    remember(context, { lines: { total, hasMore, firstBytes: window.firstLineBytes } });
  }
  const text = bytes.length <= SMALL_FILE_BYTES ? bytes.toString() : await inSlices(decodeUtf8(bytes), context.signal);
  const name = codec?.name ?? "utf-8";
  // The cap may have cut the last character in two.
  const intact = window.overBytes ? bytes.subarray(0, bytes.lastIndexOf("\n") + 1) : bytes;
  if (name === "utf-8" ? !isUtf8(intact) : intact.includes("\ufffd"))
    remember(context, { lossy: path, ...(!binaryStart(text) && { undecodable: { path, encoding: name } }) });
  else if (encoding !== undefined && name !== "utf-8") remember(context, { readAs: { file: real, encoding: name } });
  if (!lineNumbers) return text;
  const result = await inSlices(numbered(text, first, window.last === window.totalLines), context.signal);
  return result.length > MAX_TEXT_LENGTH ? pastLimit() : result;
}

function tooLarge(path: string): FabricError {
  const message = `${path} is larger than the limit of ${formatBytes(LIMITS.valueBytes)} for one read.`;
  return new FabricError("limit_exceeded", message, { hint: "Read it in parts, with `offset` and `limit`." });
}
