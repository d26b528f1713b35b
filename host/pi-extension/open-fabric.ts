import { delimiter, join, resolve } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Provider } from "../../guest-types/action.js";
import { absolutePath, realLocation } from "../../platform/fs/paths.js";
import type { ShellSettings } from "../../platform/process/shell.js";
import { withModels } from "../../providers/extensions/models.js";
import { builtInLayer } from "../config/layers.js";
import { APPROVAL_KEYS } from "../config/ref-patterns.js";
import { createFabric } from "../wiring/fabric.js";
import type { Fabric, FabricOptions } from "../wiring/fabric-types.js";
import { notify, type PiHost } from "./pi-host.js";

/** Pi asks for no approvals, so inside Pi the defaults allow everything. */
const PI_APPROVALS = Object.fromEntries(APPROVAL_KEYS.map((key) => [key, "allow" as const]));

/** The environment that Pi gives its own shell commands. */
function sessionEnvironment({ agent }: PiHost, ctx: ExtensionContext): NodeJS.ProcessEnv {
  const pathKey = Object.keys(process.env).find((key) => key.toLowerCase() === "path") ?? "PATH";
  const folders = (process.env[pathKey] ?? "").split(delimiter).filter(Boolean);
  const bin = join(agent.getAgentDir(), "bin");
  return {
    ...process.env,
    [pathKey]: (folders.includes(bin) ? folders : [bin, ...folders]).join(delimiter),
    PI_SESSION_ID: ctx.sessionManager.getSessionId(),
    PI_SESSION_FILE: ctx.sessionManager.getSessionFile(),
    PI_PROVIDER: ctx.model?.provider,
    PI_MODEL: ctx.model?.id,
    PI_REASONING_LEVEL: ctx.thinkingLevel,
  };
}

export function shellSettings(host: PiHost, ctx: ExtensionContext): ShellSettings {
  const { shellPath, shellCommandPrefix } = host.pi.getSettings();
  return {
    shellPath: shellPath?.startsWith("~") ? absolutePath(shellPath, ctx) : shellPath || undefined,
    commandPrefix: shellCommandPrefix,
    env: () => sessionEnvironment(host, ctx),
  };
}

/**
 * Returns the `pi` provider separately from the Fabric, so that it can be put behind Pi's hooks. Fabric keeps its own trust
 * in the project's config: Pi calls a project trusted whenever it holds nothing that Pi would ask about.
 */
export async function openFabric(
  host: PiHost,
  ctx: ExtensionContext,
  {
    filterOutput,
    ...options
  }: Pick<FabricOptions, "approve" | "onResultWaiting" | "agents" | "participant" | "hostProviders"> &
    Pick<ShellSettings, "filterOutput">,
): Promise<{ fabric: Fabric; core: Provider }> {
  let core: Provider | undefined;
  const fabric = await createFabric({
    ...options,
    cwd: ctx.cwd,
    defaults: builtInLayer({ approvals: PI_APPROVALS }),
    protectedPaths: [realLocation(resolve(host.agent.getAgentDir()))],
    // Pi runs the MCP servers, so that its flags and hooks apply to all of them.
    mcpServers: false,
    shell: { ...shellSettings(host, ctx), filterOutput },
    conversation: () => ({ file: ctx.sessionManager.getSessionFile(), folder: ctx.sessionManager.getSessionDir() }),
    onNotice: (message) => notify(ctx, message, "warning"),
    adapt(provider) {
      if (provider.name === "tools") return withModels(provider, () => ctx.modelRegistry.getAvailable());
      if (provider.name !== "pi") return provider;
      core = provider;
      return undefined;
    },
  });
  return { fabric, core: core as Provider };
}
