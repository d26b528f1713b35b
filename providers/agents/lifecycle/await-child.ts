// A call's part in the life of a child that it waits for.
import type { CallContext } from "../../../guest-types/action.js";
import { progressLine } from "../model/report.js";
import type { Child } from "./child.js";

/** Shows a child's state as the call's progress for as long as `work` takes. */
export function withProgress<T>(child: Child, context: CallContext, work: Promise<T>): Promise<T> {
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
    // The last line is kept, so it must stay true.
    if (!child.hasEnded) context.progress(`${child.name} · left to work in the background`);
  });
}

/** Until `work` is done the child belongs to the call: it is stopped with it, and a failed launch is the call's failure. */
export function awaitChild(child: Child, context: CallContext, work: Promise<unknown>): Promise<void> {
  const cancel = (): void => child.end("stopped", "The call that started it was cancelled.");
  context.signal.addEventListener("abort", cancel);
  if (context.signal.aborted) cancel();
  const settle = async (): Promise<void> => {
    const failure = await child.launched;
    context.signal.removeEventListener("abort", cancel);
    if (failure === undefined && !context.signal.aborted) return;
    await child.finished;
    throw failure ?? context.signal.reason;
  };
  return withProgress(child, context, work.then(settle));
}
