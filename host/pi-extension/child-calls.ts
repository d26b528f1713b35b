// Applies this session's hooks and overrides to a child agent's calls.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { BuiltInContext, BuiltInProvider } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { absolutePath } from "../../platform/fs/paths.js";
import type { ParentSession } from "../../providers/agents/dependencies.js";
import { loadsProjectExtensions } from "../../providers/agents/runners/pi/project-extensions.js";
import { type CoreAction, type CoreArgs, isShell } from "./core-results.js";
import type { CoreTools } from "./core-tools.js";
import type { Dispatcher } from "./dispatcher.js";
import { probeHooks } from "./hook-probe.js";
import { knownFields } from "./own-tool.js";

/** Pi reads a relative path from the session's folder, which a child's program may not be in. */
export function withAbsolutePaths(
  action: CoreAction,
  args: CoreArgs,
  context: BuiltInContext,
  sessionCwd: string,
): CoreArgs {
  if (context.cwd === sessionCwd) return args;
  const field = isShell(action) ? "cwd" : "path";
  const resolvePath = (path: unknown): unknown => (typeof path === "string" ? absolutePath(path, context) : path);
  const given = args[field] ?? ".";
  return { ...args, [field]: Array.isArray(given) ? given.map(resolvePath) : resolvePath(given) };
}

function bypassDenial(ref: string, what: string): FabricError {
  return new FabricError(
    "denied",
    `${ref} was denied: an extension of the parent ${what}, and this child runs without it.`,
  );
}

/** Probes this session's hooks with a child's core call, since a hook may enforce a mode that only this session is in. */
export function childCallChecker(
  ctx: ExtensionContext,
  core: BuiltInProvider,
  tools: CoreTools,
  dispatcher: Dispatcher,
): ParentSession["vet"] {
  const hasProjectExtensions = loadsProjectExtensions(ctx);
  return async (ref, given, { extended, signal }) => {
    const name = ref.slice("pi.".length);
    if (!ref.startsWith("pi.") || !tools.has(name)) return;
    if (tools.offered.get(name)) {
      // A child in another folder, such as a worktree, does not load the project's extensions.
      if (!extended?.isOverridden) throw bypassDenial(ref, "replaces that tool");
      return;
    }
    const action = (core.actions as Record<string, CoreAction>)[name] as CoreAction;
    const probe = { name, action, args: knownFields(action, given), message: "A child agent makes this call itself." };
    const context = { runId: "", signal, progress() {}, extendDeadline() {} };
    const received = await probeHooks({ dispatcher, proxies: tools.proxies }, probe, context);
    // Pi does not say which hook rewrote the call, so the child must load every extension that the parent does.
    const hasAllExtensions = extended && (extended.hasProjectExtensions || !hasProjectExtensions);
    if (received?.isRewritten && !hasAllExtensions) throw bypassDenial(ref, "rewrites that call");
  };
}
