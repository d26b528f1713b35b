import { isUtf8 } from "node:buffer";
import { createReadStream, readFileSync, statSync } from "node:fs";
import { Type } from "@sinclair/typebox";
import { type CallContext, defineAction } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { formatBytes, KiB, LIMITS, MiB } from "../../guest-types/limits.js";
import { fileResource } from "../../guest-types/resources.js";
import { BYTE_LIMIT_NAME, Full, MAX_BYTES, MAX_LINES, remember } from "./caps.js";
import { inTurn, isQueued } from "./file-queue.js";
import { attachImage, imageType } from "./images.js";
import { LineWindow } from "./line-window.js";
import { PathField, realPathOf, requireRegularFile } from "./paths.js";

/** Up to this size a file is read at once: that is over sooner than a trip to the thread pool. */
const SMALL_FILE_BYTES = 256 * KiB;

const ReadInput = Fields({
  path: PathField("The file."),
  offset: Type.Optional(
    Type.Integer({ minimum: 0, description: "The first line, from 1.", "x-aliases": ["start", "startLine"] }),
  ),
  limit: Limit("The most lines."),
  full: Full,
});
type ReadArgs = typeof ReadInput.static;

export const read = defineAction({
  description: `Read a text file, or attach an image to the result. Text is cut at ${MAX_LINES} lines or 50KB, with a notice, unless \`full\`.`,
  risk: "read",
  positional: ["path"],
  input: ReadInput,
  output: Type.String(),
  footprint: ({ path }, workspace) => ({ reads: [fileResource(realPathOf(path, workspace))] }),
  run(args, context) {
    const real = realPathOf(args.path, context);
    const isSmall = !isQueued(real) && statSync(real).size <= SMALL_FILE_BYTES;
    return isSmall ? readFile(args, real, context) : inTurn(real, () => readFile(args, real, context));
  },
});

async function readFile(args: ReadArgs, real: string, context: CallContext): Promise<string> {
  const { path, offset = 1, limit = Number.POSITIVE_INFINITY, full } = args;
  const stats = statSync(real);
  requireRegularFile(stats, path);
  const first = Math.max(1, offset);
  const window = new LineWindow({
    first,
    maxLines: full ? limit : Math.min(limit, MAX_LINES),
    maxBytes: full ? LIMITS.valueBytes : MAX_BYTES,
  });
  let mimeType: string | undefined | null = null;
  const isText = (chunk: Buffer): boolean => {
    if (mimeType === null) mimeType = imageType(chunk);
    if (!mimeType) window.add(chunk);
    return !mimeType;
  };
  if (stats.size <= SMALL_FILE_BYTES) isText(readFileSync(real));
  else
    for await (const chunk of createReadStream(real, { highWaterMark: MiB / 2, signal: context.signal }))
      if (!isText(chunk)) break;
  if (mimeType) return attachImage({ path, real, size: stats.size }, mimeType, context);
  if (first > window.totalLines)
    throw new FabricError(
      "invalid_arguments",
      `Offset ${offset} is beyond end of file (${window.totalLines} lines total)`,
    );
  return present(window, { ...args, offset: first, limit }, real, context);
}

function present(
  window: LineWindow,
  args: ReadArgs & { offset: number; limit: number },
  file: string,
  context: CallContext,
): string {
  const { path, offset: first, limit, full } = args;
  const { totalLines: total } = window;
  const { bytes, last, overBytes } = window.finish();
  if (full && overBytes) {
    throw new FabricError(
      "limit_exceeded",
      `${path} is larger than the limit of ${formatBytes(LIMITS.valueBytes)} for one read.`,
      {
        hint: "Read it in parts, with `offset` and `limit`.",
      },
    );
  }
  const text = bytes.toString();
  const lossy = text.includes("\ufffd") && !isUtf8(bytes) ? path : undefined;
  const capped = overBytes || (!full && limit > MAX_LINES && last < total);
  // A cap that leaves out only the empty piece after the last line feed has cut nothing.
  const onlyLineFeedLeft = capped && last === total - 1 && window.endsInLineFeed;
  if (last === total || onlyLineFeedLeft || full) {
    remember(context, {
      window: { file, first, last, toEnd: last === total || onlyLineFeedLeft, capped: false },
      lossy,
    });
    return onlyLineFeedLeft ? `${text}\n` : text;
  }
  const next = `Use offset=${last + 1} to continue.`;
  const notice =
    last < first
      ? `[Line ${first} is ${formatBytes(window.firstLineBytes)}, exceeds ${BYTE_LIMIT_NAME}. Use full: true to read it.]`
      : capped
        ? `[Showing lines ${first}-${last} of ${total}${overBytes ? ` (${BYTE_LIMIT_NAME})` : ""}. ${next}]`
        : `[${total - last} more lines in file. ${next}]`;
  const warning = capped
    ? `pi.read of ${path} was cut short and ended in a notice. Pass \`full: true\` to get it all.`
    : undefined;
  const toEnd = last === total - 1 && window.endsInLineFeed;
  remember(context, { notice, warning, window: { file, first, last, toEnd, capped }, lossy });
  return last < first ? notice : `${text}\n\n${notice}`;
}
