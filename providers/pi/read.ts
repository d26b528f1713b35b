import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { Type } from "@sinclair/typebox";
import { type CallContext, defineAction } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Flag, Limit } from "../../guest-types/fields.js";
import { formatBytes, LIMITS, MiB } from "../../guest-types/limits.js";
import { inSlices, isBusy } from "../../guest-types/pace.js";
import { STEP_ITEMS, type Steps } from "../../guest-types/steps.js";
import { Full, MAX_BYTES, MAX_LINES, SMALL_FILE_BYTES } from "./caps.js";
import { remember } from "./facts.js";
import { inTurn, isQueued } from "./file-queue.js";
import { attachImage, imageType } from "./images.js";
import { LineWindow, type WindowRequest } from "./line-window.js";
import { missingPathHint } from "./missing-path.js";
import { absolutePath, PathField, realPathOf, requireRegularFile } from "./paths.js";
import { readView } from "./read-view.js";
import { readsFile } from "./secret-files.js";
import { decoded, joined } from "./text-bytes.js";

/** Room below the limit on values for what a value costs beside its characters. */
const MAX_READ_BYTES = LIMITS.valueBytes - 100;
/** To say how many lines follow a range, the rest of a file is read, but only of one up to this size. */
const MAX_COUNTED_BYTES = 4 * MiB;

const ReadInput = Fields({
  path: PathField("The file."),
  offset: Type.Optional(
    Type.Integer({ minimum: 0, description: "The first line, from 1.", "x-aliases": ["start", "startLine"] }),
  ),
  limit: Limit("The most lines."),
  lineNumbers: Flag("Give each line as `12: text`.", ["numbered", "showLineNumbers", "withLineNumbers"]),
  full: Full,
});
type ReadArgs = typeof ReadInput.static;

export const read = defineAction({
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
    const isSmall = !isQueued(real) && !isBusy() && sizeOf(real, args.path, context) <= SMALL_FILE_BYTES;
    return isSmall ? readFile(args, real, context) : inTurn(real, () => readFile(args, real, context));
  },
});

function sizeOf(real: string, path: string, context: CallContext): number {
  const stats = statSync(real, { throwIfNoEntry: false });
  if (!stats) {
    const hint = missingPathHint(absolutePath(path, context), context);
    throw new FabricError("ENOENT", `ENOENT: no such file or directory: ${path}${hint ? "." : ""}`, { hint });
  }
  requireRegularFile(stats, path);
  return stats.size;
}

/** A chunk is good only until the next is asked for. */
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
  bytes: Buffer;
  mimeType: string | undefined;
  /** The file was read to its end, so `window` has counted all its lines. */
  isCounted: boolean;
}

function smallRange(real: string, request: WindowRequest): Range {
  const [window, whole] = [new LineWindow(request), readFileSync(real)];
  return { window, bytes: window.add(whole), mimeType: imageType(whole), isCounted: true };
}

async function largeRange(real: string, request: WindowRequest, counts: boolean, signal: AbortSignal): Promise<Range> {
  const window = new LineWindow(request);
  const pieces: Buffer[] = [];
  let [mimeType, isCounted]: [string | undefined, boolean] = [undefined, true];
  for await (const chunk of chunksOf(real, signal)) {
    if (pieces.length === 0) mimeType = imageType(chunk);
    pieces.push(Buffer.from(window.add(chunk)));
    isCounted = !mimeType && (counts || !(window.isComplete || window.overBytes));
    if (!isCounted) break;
  }
  return { window, bytes: await inSlices(joined(pieces), signal), mimeType, isCounted };
}

/** The empty piece after a last line feed is no line, so it gets no number. */
function* numbered(text: string, first: number, endsFile: boolean): Steps<string> {
  let [result, start] = ["", 0];
  for (let number = first; start < text.length || (start === text.length && !endsFile); number++) {
    const end = text.indexOf("\n", start) + 1 || text.length + 1;
    result += `${number}: ${text.slice(start, end)}`;
    start = end;
    if (number % STEP_ITEMS === 0) yield;
  }
  return result;
}

async function readFile(args: ReadArgs, real: string, context: CallContext, isForView = false): Promise<string> {
  const { path, offset = 1, limit = Number.POSITIVE_INFINITY, lineNumbers, full } = args;
  const size = sizeOf(real, path, context);
  const pastLimit = (): Promise<string> => {
    if (full || !context.allowsPartial("too large")) throw tooLarge(path);
    return readFile(args, real, context, true);
  };
  isForView ||= !full && size > SMALL_FILE_BYTES && context.allowsPartial("to save time");
  const first = Math.max(1, offset);
  if (!isForView && size > MAX_READ_BYTES && first === 1 && args.limit === undefined) return pastLimit();
  const request = { first, maxLines: limit, maxBytes: isForView ? MAX_BYTES : MAX_READ_BYTES };
  const { window, bytes, mimeType, isCounted } =
    size <= SMALL_FILE_BYTES
      ? smallRange(real, request)
      : await largeRange(real, request, isForView || size <= MAX_COUNTED_BYTES, context.signal);
  if (mimeType) return attachImage({ path, real, size }, mimeType, context);
  if (first > window.totalLines) {
    const message = `Offset ${offset} is beyond end of file (${window.totalLines} lines total)`;
    throw new FabricError("invalid_arguments", message);
  }
  if (window.overBytes && !isForView) return pastLimit();
  const hasMore = window.overBytes || window.last < window.totalLines - (isCounted && window.endsInLineFeed ? 1 : 0);
  if (hasMore || size > SMALL_FILE_BYTES) {
    const total = isCounted ? window.totalLines : undefined;
    remember(context, { lines: { total, hasMore, firstBytes: window.firstLineBytes } });
  }
  if (!window.overBytes && !isUtf8(bytes)) remember(context, { lossy: path });
  const text = bytes.length <= SMALL_FILE_BYTES ? bytes.toString() : await inSlices(decoded(bytes), context.signal);
  if (!lineNumbers) return text;
  const result = await inSlices(numbered(text, first, window.last === window.totalLines), context.signal);
  return result.length > MAX_READ_BYTES ? pastLimit() : result;
}

function tooLarge(path: string): FabricError {
  const message = `${path} is larger than the limit of ${formatBytes(LIMITS.valueBytes)} for one read.`;
  return new FabricError("limit_exceeded", message, { hint: "Read it in parts, with `offset` and `limit`." });
}
