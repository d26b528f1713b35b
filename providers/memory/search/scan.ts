// Runs patterns over the entries themselves, under a time limit.
import { FabricError } from "../../../guest-types/errors.js";
import { formatBytes, MiB } from "../../../guest-types/limits.js";
import { isMatchTimeout, matchWithTimeout } from "../../../platform/timed-regex.js";
import type { ScopeView } from "../scope.js";
import type { MemoryIndex } from "../store/memory-index.js";
import type { Row } from "../store/sources.js";

const TIMEOUT_MS = 2000;
/** The time budget grows with the text scanned, at a rate that any reasonable pattern keeps up with. */
const CHARS_PER_MS = 2000;
const BATCH_CHARS = MiB;
const REPORT_CHARS = 64 * MiB;
const MAX_SLOW_ENTRIES = 2;

/** Returns undefined if `work` runs out of time or overflows the stack. */
export function tryMatch<Result>(work: () => Result, milliseconds = TIMEOUT_MS): Result | undefined {
  try {
    return matchWithTimeout(work, milliseconds);
  } catch (error) {
    if (error instanceof RangeError || isMatchTimeout(error)) return undefined;
    throw error;
  }
}

function regexTimeout(): FabricError {
  return new FabricError("regex_timeout", "The pattern takes too long to match.", {
    hint: "Avoid repetition within repetition, as in (a+)+, and a leading .*",
  });
}

/** Returns the rows whose text passes the test. `rowsOf` gives the candidates of each source. */
export function scan<Given extends Row>(
  index: MemoryIndex,
  { sources, gaps }: ScopeView,
  rowsOf: (source: number) => Given[],
  test: (text: string) => boolean,
): Given[] {
  const matches: Given[] = [];
  let batch: [Given, string][] = [];
  let batchChars = 0;
  let totalChars = 0;
  let slowEntries = 0;
  let budgetMs = TIMEOUT_MS;
  const flush = (): void => {
    const start = performance.now();
    budgetMs = Math.min(budgetMs, TIMEOUT_MS) + batchChars / CHARS_PER_MS;
    const passed = tryMatch(() => batch.filter(([, text]) => test(text)), budgetMs);
    if (!passed) throw regexTimeout();
    budgetMs -= performance.now() - start;
    for (const [row] of passed) matches.push(row);
    batch = [];
    batchChars = 0;
  };
  for (const source of sources) {
    for (const [row, entry] of index.read(source, rowsOf(source.id))) {
      const text = entry.searchText ?? entry.text;
      if (totalChars % REPORT_CHARS > (totalChars + text.length) % REPORT_CHARS)
        index.report(`Scanning: ${formatBytes(totalChars)}`);
      totalChars += text.length;
      if (text.length <= BATCH_CHARS) {
        batch.push([row, text]);
        batchChars += text.length;
        if (batchChars > BATCH_CHARS) flush();
        continue;
      }
      // Even a reasonable pattern may time out on one huge entry, which must not lose the other hits.
      const passes = tryMatch(() => test(text));
      if (passes) matches.push(row);
      if (passes !== undefined) continue;
      gaps.add("slow_entries", `${source.session} ${row.name}`);
      if (++slowEntries > MAX_SLOW_ENTRIES) throw regexTimeout();
    }
  }
  flush();
  if (slowEntries > 0 && matches.length === 0) throw regexTimeout();
  return matches;
}
