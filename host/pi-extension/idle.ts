import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** An input's run may never start, as when another extension handles the input, so it counts only this long. */
const PREPARING_MS = 10_000;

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
