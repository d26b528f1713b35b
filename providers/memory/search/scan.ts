// Runs patterns over the entries themselves, under a time limit.
import { FabricError } from "../../../guest-types/errors.js";
import { formatBytes, MiB } from "../../../guest-types/limits.js";
import { isMatchTimeout, matchWithTimeout } from "../../../platform/timed-regex.js";
import type { View } from "../scope.js";
import type { MemoryIndex } from "../store/memory-index.js";
import type { Row } from "../store/sources.js";

const PATIENCE_MS = 2000;
/** A pattern earns more time as it gets through text, at a rate that any sound one keeps up with. */
const CHARS_PER_MS = 2000;
const BATCH_CHARS = MiB;
const REPORT_CHARS = 64 * MiB;
const MOST_SLOW_ENTRIES = 2;

/** Undefined if it ran out of time or of stack. */
export function within<Result>(work: () => Result, milliseconds = PATIENCE_MS): Result | undefined {
  try {
    return matchWithTimeout(work, milliseconds);
  } catch (error) {
    if (error instanceof RangeError || isMatchTimeout(error)) return undefined;
    throw error;
  }
}

function runaway(): FabricError {
  return new FabricError("regex_timeout", "The pattern takes too long to match.", {
    hint: "Avoid repetition within repetition, as in (a+)+, and a leading .*",
  });
}

/** The rows, of those that `rowsOf` gives for each source, whose text passes the test. */
export function scan<Given extends Row>(
  library: MemoryIndex,
  { sources, gaps }: View,
  rowsOf: (source: number) => Given[],
  test: (text: string) => boolean,
): Given[] {
  const matches: Given[] = [];
  let batch: [Given, string][] = [];
  let [batchChars, totalChars, slowEntries, creditMs] = [0, 0, 0, PATIENCE_MS];
  const flush = (): void => {
    const start = performance.now();
    creditMs = Math.min(creditMs, PATIENCE_MS) + batchChars / CHARS_PER_MS;
    const passed = within(() => batch.filter(([, text]) => test(text)), creditMs);
    if (!passed) throw runaway();
    creditMs -= performance.now() - start;
    for (const [row] of passed) matches.push(row);
    [batch, batchChars] = [[], 0];
  };
  for (const source of sources) {
    for (const [row, entry] of library.read(source, rowsOf(source.id))) {
      const text = entry.searchText ?? entry.text;
      if (totalChars % REPORT_CHARS > (totalChars + text.length) % REPORT_CHARS)
        library.report(`Scanning: ${formatBytes(totalChars)}`);
      totalChars += text.length;
      if (text.length <= BATCH_CHARS) {
        batch.push([row, text]);
        batchChars += text.length;
        if (batchChars > BATCH_CHARS) flush();
        continue;
      }
      // Even a fair pattern may be too slow for one huge line, which must not cost the other hits.
      const passes = within(() => test(text));
      if (passes) matches.push(row);
      if (passes !== undefined) continue;
      gaps.add("slow_entries", `${source.session} ${row.name}`);
      if (++slowEntries > MOST_SLOW_ENTRIES) throw runaway();
    }
  }
  flush();
  if (slowEntries > 0 && matches.length === 0) throw runaway();
  return matches;
}
