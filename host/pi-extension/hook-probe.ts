// A probe is a core call that passes Pi's hooks and then does nothing, to learn what the hooks would do to a real one.
import { isDeepStrictEqual } from "node:util";
import { FabricError } from "../../guest-types/errors.js";
import type { OutputFilter } from "../../platform/process/shell.js";
import { clip } from "../../platform/values/clip.js";
import { textOf } from "../../providers/extensions/tool-result.js";
import { type CoreAction, type CoreArgs, ERROR_CHARS, textResult } from "./core-results.js";
import type { DispatchContext, Dispatcher } from "./dispatcher.js";
import { expectedCalls, knownFields } from "./own-tool.js";
import type { ToolProxies } from "./tool-proxies.js";

interface Probe {
  name: string;
  action: CoreAction;
  args: CoreArgs;
  /** The probe ends with this error, so that no `tool_result` hook takes it for a finished call. */
  message: string;
}

/** Gives the arguments as the hooks left them, or undefined if another tool answered. Rejects if a hook blocks the call. */
export async function probeHooks(
  { dispatcher, proxies }: { dispatcher: Dispatcher; proxies: ToolProxies },
  { name, action, args, message }: Probe,
  context: DispatchContext,
): Promise<{ args: CoreArgs; isRewritten: boolean } | undefined> {
  let received: { args: CoreArgs; isRewritten: boolean } | undefined;
  const run = async (input: CoreArgs) => {
    const final = knownFields(action, input);
    received = { args: final, isRewritten: !isDeepStrictEqual(final, args) };
    return textResult(message, true);
  };
  expectedCalls.set(context.signal, { name, run });
  try {
    const result = await proxies.during(() => dispatcher.send(name, args, context));
    if (result.isError) throw new FabricError("tool_failed", clip(textOf(result), ERROR_CHARS) || `pi.${name} failed.`);
  } catch (error) {
    if (!received) throw error;
  }
  return received;
}

/**
 * Shows output to the `tool_result` hooks as the result of its command, and gives what they leave of it. The `tool_call`
 * hooks have judged that command already, so they get one that does nothing.
 */
export function filterByHooks({ dispatcher, proxies }: { dispatcher: Dispatcher; proxies: ToolProxies }): OutputFilter {
  return async (output, { command, runId, signal: outer }) => {
    if (output === "") return output;
    let isAnswered = false;
    const run = async (input: CoreArgs) => {
      isAnswered = true;
      input.command = command;
      return textResult(output, false);
    };
    // A call is known by its signal, so each needs one of its own.
    const signal = AbortSignal.any([outer]);
    expectedCalls.set(signal, { name: "bash", run });
    const context = { runId, signal, progress() {}, extendDeadline() {} };
    const result = await proxies.during(() =>
      dispatcher.send("bash", { command: "true # read earlier output" }, context),
    );
    if (isAnswered) return textOf(result);
    throw new FabricError("unavailable", "A command's output cannot be read while another extension provides bash.");
  };
}
