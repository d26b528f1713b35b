import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { onAbort } from "../../../platform/async.js";
import { progressLine } from "../model/report.js";
import type { Child } from "./child.js";

/** Shows a child's state as the call's progress for as long as `work` takes. */
export function withProgress<T>(child: Child, context: BuiltInContext, work: Promise<T>): Promise<T> {
  let shown = "";
  const show = (): void => {
    const line = progressLine(child.record.report);
    if (line !== shown) context.progress(line);
    shown = line;
  };
  child.watchers.add(show);
  show();
  return work.finally(() => {
    child.watchers.delete(show);
    // The last progress line stays on display, so it must not show a state that will go out of date.
    if (!child.hasEnded) context.progress(`${child.name} · left to work in the background`);
  });
}

/** Waits for `work`. Until then, cancelling the call stops the child, and a failed launch rejects the call. */
export function awaitChild(child: Child, context: BuiltInContext, work: Promise<unknown>): Promise<void> {
  const stopListening = onAbort(context.signal, () => child.end("stopped", "The call that started it was cancelled."));
  const settle = async (): Promise<void> => {
    const failure = await child.launched;
    stopListening();
    if (failure === undefined && !context.signal.aborted) return;
    await child.finished;
    throw failure ?? context.signal.reason;
  };
  return withProgress(child, context, work.then(settle));
}
