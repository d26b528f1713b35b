import type { ViewContext } from "../../../guest-types/action.js";
import { formatBytes } from "../../../guest-types/limits.js";
import { spell } from "../../../platform/declarations/wording.js";
import { countLineFeeds } from "../../../platform/diff/byte-lines.js";
import { BYTE_LIMIT_NAME, leadingLines, MAX_LINES } from "../caps.js";
import { factsOfKind } from "../facts.js";
import { binaryStart } from "./binary.js";

export function readView(
  text: string,
  { path, offset = 1, full }: { path: string; offset?: number; full?: boolean },
  context: ViewContext,
): string {
  if (full) return text;
  const uncapped = spell(context.kernel, "full: true");
  if (binaryStart(text))
    return `[${path} is binary, so it is not shown. If it is text, pass its \`encoding\`, such as "utf-16le", or \`${uncapped}\`.]`;
  const [counted] = factsOfKind(context, "lines");
  const first = Math.max(1, offset);
  const { lines, isAll } = leadingLines(text);
  // A cap that leaves out only the empty piece after the last line feed has cut nothing.
  const isCapped = !isAll || lines.length > MAX_LINES + (lines.at(-1) === "" && !counted?.hasMore ? 1 : 0);
  if (!isCapped && !counted?.hasMore) return text;
  if (lines.length === 0) {
    const bytes = counted?.firstBytes ?? Buffer.byteLength(text.split("\n", 1)[0] as string);
    return `[Line ${first} is ${formatBytes(bytes)}, exceeds ${BYTE_LIMIT_NAME}. Return a slice of it, or use ${uncapped}.]`;
  }
  const shown = lines.slice(0, MAX_LINES);
  const last = first + shown.length - 1;
  // The view counts the lines itself if the read recorded no count, as for a whole small file.
  // A final line feed starts no line.
  const total = counted ? counted.total : first + countLineFeeds(Buffer.from(text.slice(0, -1)));
  const reason = lines.length > MAX_LINES ? "" : ` (${BYTE_LIMIT_NAME})`;
  const extent = isCapped
    ? `Showing lines ${first}-${last}${total === undefined ? "" : ` of ${total}`}${reason}`
    : `${total === undefined ? "More" : `${total - last} more`} lines in file`;
  return `${shown.join("\n")}\n\n[${extent}. Use offset=${last + 1} to continue.]`;
}
