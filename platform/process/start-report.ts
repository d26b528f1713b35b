// A forked script reports once over IPC, when it has started or has failed to.
import type { ChildProcess } from "node:child_process";
import { type ErrorData, FabricError } from "../../guest-types/errors.js";

/** Any number of notices may come before the report. */
type Message<Value> = { notice: string } | { value?: Value } | { error: ErrorData };

/** For the forked script. A parent that has gone is no error. */
export function reportToParent<Value>(message: Message<Value>): void {
  process.send?.(message, undefined, undefined, () => {});
}

/** Gives the reported value. After that, the child does not keep this process alive. */
export function startReport<Value = void>(
  child: ChildProcess,
  ifEnded: string,
  onNotice?: (notice: string) => void,
): Promise<Value> {
  return new Promise<Value>((resolve, reject) => {
    child.on("error", reject).on("disconnect", () => reject(new Error(ifEnded)));
    child.on("message", (message: Message<Value>) => {
      if ("notice" in message) onNotice?.(message.notice);
      else if ("error" in message) reject(new FabricError(message.error.code, message.error.message));
      else resolve(message.value as Value);
    });
  }).finally(() => {
    child.unref();
    child.channel?.unref();
  });
}
