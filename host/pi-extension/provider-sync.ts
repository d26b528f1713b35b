import type { ExtensionAPI, ToolInfo, ToolLoadout } from "@earendil-works/pi-coding-agent";
import type { Action, Actions, Provider } from "../../guest-types/action.js";
import { errorMessage } from "../../guest-types/errors.js";
import { oneLine } from "../../platform/values/clip.js";
import { extensionAction } from "../../providers/extensions/index.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { SUPERSEDED_TOOLS } from "./code-mode.js";
import type { CoreTools } from "./core-tools.js";
import type { Dispatcher } from "./dispatcher.js";
import { mcpAction } from "./mcp-action.js";

const MCP_PREFIX = "mcp__";
/** The provider of Pi's tools for listing and reading its MCP servers' resources. */
const RESOURCES = "mcp_resources";
const EXTENSIONS = "extensions";
const OVERRIDE_BUDGET_CHARS = 300;

type Namespace = NonNullable<ToolInfo["namespace"]>;

function groupOf({ namespace, sourceInfo }: ToolInfo): string {
  if (namespace?.name.startsWith(MCP_PREFIX)) return namespace.name;
  return sourceInfo.path === "builtin:mcp" ? RESOURCES : EXTENSIONS;
}

function areSame(a: ToolInfo[], b: ToolInfo[]): boolean {
  return (
    a.length === b.length &&
    a.every(({ name, parameters }, at) => name === b[at]?.name && parameters === b[at].parameters)
  );
}

/** Other extensions and servers write the schemas of Pi's tools. */
const FOREIGN = { hasForeignSchemas: true };

/** Keeps a Fabric's providers in sync with Pi's tools: `pi`, `extensions`, and `mcp.<server>` for each server. */
export class ProviderSync {
  /** The callable tools outside the core, by `groupOf`. */
  #groups = new Map<string, ToolInfo[]>();
  #labels = new Map<string, string>();
  readonly #added = new Set<string>();
  readonly #removers = new Map<Provider, () => void>();
  readonly #extensions: Provider = { name: EXTENSIONS, description: "Tools of Pi's extensions.", actions: {} };

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly fabric: Fabric,
    private readonly dispatcher: Dispatcher,
    private readonly core: { tools: CoreTools; provider: Provider },
    private readonly onNotice: (message: string) => void,
  ) {}

  update(loadout: ToolLoadout): void {
    const { core } = this;
    const tools = new Map(this.pi.getAllTools().map((tool) => [tool.name, tool]));
    const isOfferNew = core.tools.update(loadout, tools);
    core.tools.proxies.onLoadout(loadout, isOfferNew);
    if (isOfferNew || !this.#removers.has(core.provider)) this.#setActions(core.provider, core.tools.actions());

    const before = this.#groups.get(EXTENSIONS) ?? [];
    this.#groups = new Map();
    this.#labels = new Map(loadout.callable.map(({ name, label }) => [name, label]));
    for (const { name } of loadout.callable) {
      const tool = tools.get(name);
      if (!tool || core.tools.has(name) || SUPERSEDED_TOOLS.includes(name)) continue;
      const key = groupOf(tool);
      if (!this.#groups.has(key)) this.#groups.set(key, []);
      this.#groups.get(key)?.push(tool);
    }
    const others = this.#groups.get(EXTENSIONS) ?? [];
    if (!areSame(before, others)) {
      const actions = others.map((tool) => [tool.name, extensionAction(this.dispatcher.hostTool(tool))]);
      this.#setActions(this.#extensions, others.length > 0 ? Object.fromEntries(actions) : undefined);
    }
    const connected = [...this.#groups].flatMap(([key, [tool]]) => (key !== EXTENSIONS && tool?.namespace) || []);
    const pending = this.pi.getPendingNamespaces().map(({ namespace }) => namespace);
    for (const namespace of [...connected, ...pending].sort((a, b) => (a.name < b.name ? -1 : 1)))
      if (namespace.name.startsWith(MCP_PREFIX) && !this.#added.has(namespace.name)) this.#addServer(namespace);
  }

  /** The overrides' prompt guidelines, for the description of `fabric_exec`. */
  guidance(): string[] {
    const guided = [...this.core.tools.offered].filter(([, tool]) => tool?.promptGuidelines?.length);
    return guided.map(([name, tool]) =>
      oneLine(`pi.${name}: ${tool?.promptGuidelines?.join(" ")}`, Math.floor(OVERRIDE_BUDGET_CHARS / guided.length)),
    );
  }

  /** The provider stays the same object, since what running programs have remembered is kept under it. */
  #setActions(provider: Provider, actions: Actions | undefined): void {
    this.#removers.get(provider)?.();
    if (actions) this.#removers.set(provider, this.fabric.register(Object.assign(provider, { actions }, FOREIGN)));
  }

  #addServer({ name: key, aliases }: Namespace): void {
    const server = aliases?.[0] ?? key.slice(MCP_PREFIX.length);
    const connecting = () => this.pi.getPendingNamespaces().find(({ namespace }) => namespace.name === key)?.ready;
    // The last connection attempt is kept, since only its error says why a server has no tools.
    let ready = connecting();
    ready?.catch(() => {});
    const whenReady = () => (ready = connecting() ?? ready);
    this.#addLazily(key, `mcp.${server}`, whenReady, (tool) => {
      // Only the label has the name as the server spells it.
      const label = this.#labels.get(tool.name);
      const name = label?.startsWith(`${server}/`) ? label.slice(server.length + 1) : tool.name.replace(`${key}__`, "");
      return [name, mcpAction(`mcp.${server}.${name}`, this.dispatcher.hostTool(tool))];
    });
    const allReady = () => Promise.allSettled(this.pi.getPendingNamespaces().map((pending) => pending.ready));
    this.#addLazily(RESOURCES, RESOURCES, allReady, (tool) => [
      tool.name,
      { ...extensionAction(this.dispatcher.hostTool(tool)), risk: "network" },
    ]);
  }

  /** The provider is never removed and has no description, so that the prompt does not change as servers come and go. */
  #addLazily(key: string, name: string, whenReady: () => unknown, toEntry: (tool: ToolInfo) => [string, Action]): void {
    if (this.#added.has(key)) return;
    this.#added.add(key);
    let listed = { tools: [] as ToolInfo[], actions: {} };
    const actions = async (): Promise<Actions> => {
      if (!this.#groups.has(key)) await whenReady();
      const tools = this.#groups.get(key) ?? [];
      if (!areSame(listed.tools, tools)) listed = { tools, actions: Object.fromEntries(tools.map(toEntry)) };
      return listed.actions;
    };
    try {
      this.fabric.register({ name, description: "", actions, ...FOREIGN });
    } catch (error) {
      this.onNotice(`Programs cannot reach Pi's ${name}. ${errorMessage(error)}`);
    }
  }
}
