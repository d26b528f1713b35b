import type { BuiltInContext } from "../../guest-types/built-in.js";
import { KiB } from "../../guest-types/limits.js";

const INTERVAL_MS = 250;
const SHOWN_BYTES = 4 * KiB;

/** Shows the end of an output a moment after it has `changed`, so that a quick command shows nothing. */
export function liveTail(source: { tail(bytes: number): string }, context: Pick<BuiltInContext, "showOutput">) {
  let timer: NodeJS.Timeout | undefined;
  const show = (): void => {
    timer = undefined;
    context.showOutput(source.tail(SHOWN_BYTES));
  };
  return {
    changed(): void {
      timer ??= setTimeout(show, INTERVAL_MS);
    },
    stop: (): void => clearTimeout(timer),
  };
}
