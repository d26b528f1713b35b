// This Pi session, as the parent of child agents.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { realLocation } from "../../platform/fs/paths.js";
import { escapeControls } from "../../platform/terminal.js";
import type { ParentSession } from "../../providers/agents/dependencies.js";
import { modelsOf, skillsOf } from "../../providers/agents/runners/pi/catalog.js";
import { toolsOf } from "../../providers/agents/runners/pi/inventory.js";
import type { SessionEntry } from "../../providers/agents/runners/pi/transcript.js";
import { ASSETS } from "../wiring/fabric.js";
import type { PiHost } from "./pi-host.js";

/** A child loads the same extensions as this session, since one of them may be a sandbox or supply the model. */
function extensionFlags({ agent }: PiHost, isSameProject: boolean): string[] {
  const {
    extensions = [],
    noExtensions,
    noMcp,
    projectTrustOverride,
    unknownFlags,
  } = agent.parseArgs(process.argv.slice(2));
  return [
    ...extensions.flatMap((source) => ["--extension", existsSync(source) ? resolve(source) : source]),
    ...(noExtensions ? ["--no-extensions"] : []),
    ...(noMcp ? ["--no-mcp"] : []),
    ...(projectTrustOverride === false ? ["--no-approve"] : []),
    ...(projectTrustOverride && isSameProject ? ["--approve"] : []),
    // Unknown flags belong to extensions, and one of them may enable a sandbox.
    ...[...unknownFlags].map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`)),
  ];
}

/** Pi lists no extension that has only hooks, so this looks at what Pi would load. */
async function hasOtherExtensions({ agent }: PiHost, ctx: ExtensionContext): Promise<boolean> {
  const { extensions: given = [], noExtensions } = agent.parseArgs(process.argv.slice(2));
  const [cwd, agentDir] = [ctx.cwd, agent.getAgentDir()];
  const settingsManager = agent.SettingsManager.create(cwd, agentDir, { projectTrusted: ctx.isProjectTrusted() });
  const packages = new agent.DefaultPackageManager({ cwd, agentDir, settingsManager });
  const found = noExtensions
    ? []
    : (await packages.resolve(async () => "skip")).extensions.filter(({ enabled }) => enabled);
  // Pi keeps a package that a flag names in a scope that its types leave out.
  const named = given
    .filter((source) => !source.startsWith("builtin:"))
    .map((source) => packages.getInstalledPath(source, "temporary" as "user") ?? source);
  const own = [dirname(ASSETS), resolve(ASSETS, "../host/pi-extension/fabric-exec.ts")];
  return [...named, ...found.map(({ path }) => path)].some((path) => !own.includes(realLocation(resolve(path))));
}

export function parentSession(
  host: PiHost,
  ctx: ExtensionContext,
  own: Pick<ParentSession, "vet" | "setWorking" | "presentation">,
): ParentSession {
  const { pi } = host;
  return {
    ...own,
    branch: () => ctx.sessionManager.getBranch() as SessionEntry[],
    catalog: () => ({
      models: modelsOf(ctx.modelRegistry.getAvailable()),
      skills: skillsOf(pi.getCommands()),
      tools: toolsOf(pi),
    }),
    current: () => ({ model: ctx.model && `${ctx.model.provider}/${ctx.model.id}`, thinking: ctx.thinkingLevel }),
    extensionFlags: (cwd) => extensionFlags(host, cwd === realLocation(ctx.cwd)),
    async relay({ method, title, message = "", options = [], timeout }, signal) {
      if (!ctx.hasUI) return undefined;
      if (method === "confirm")
        return ctx.ui.confirm(escapeControls(title), escapeControls(message), { signal, timeout });
      if (method === "input") return ctx.ui.input(escapeControls(title), undefined, { signal, timeout });
      const shown = options.map(escapeControls);
      return options[shown.indexOf((await ctx.ui.select(escapeControls(title), shown, { signal, timeout })) as string)];
    },
    observe: (event, listener) => pi.on(event as "input", (fields) => listener({ ...fields })),
    hasOtherExtensions: () => hasOtherExtensions(host, ctx),
    addUsage({ cost, ...tokens }, { name, model }) {
      const [provider = "", ...id] = model.split("/");
      const usage = { ...tokens, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: cost } };
      pi.appendUsage({ kind: "subagent", provider, model: id.join("/") || provider, usage, note: name });
    },
  };
}
