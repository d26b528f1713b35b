import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** An input's run may never start, as when another extension handles the input, so it counts only this long. */
const PREPARING_MS = 10_000;

export type Halt = "aborted" | "error" | undefined;

/**
 * Gives a test of whether a run may be started now. Pi itself counts as idle while it prepares the user's prompt, and
 * rejects that prompt if another run starts meanwhile.
 */
export function idleTest(pi: ExtensionAPI, ctx: ExtensionContext): () => boolean {
  let inputAt = 0;
  pi.on("input", () => {
    if (ctx.isIdle()) inputAt = Date.now();
  });
  pi.on("agent_start", () => {
    inputAt = 0;
  });
  return () => ctx.isIdle() && Date.now() - inputAt >= PREPARING_MS;
}

/** Gives a test of whether the last run ended by Escape or by an error, with no input from the user since. */
export function haltTest(pi: ExtensionAPI, ctx: ExtensionContext): () => Halt {
  let halt = lastHalt(ctx);
  pi.on("input", () => {
    halt = undefined;
  });
  pi.on("agent_settled", ({ aborted }) => {
    halt = aborted ? "aborted" : lastHalt(ctx) && "error";
  });
  return () => halt;
}

/** It is read from the conversation, so that a reload or a restart does not forget it. */
function lastHalt({ sessionManager }: ExtensionContext): Halt {
  const last = sessionManager.getBranch().findLast((entry) => entry.type === "message");
  const reason = last?.message.role === "assistant" && last.message.stopReason;
  return reason === "aborted" || reason === "error" ? reason : undefined;
}
