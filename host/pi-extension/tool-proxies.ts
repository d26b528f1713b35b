import type { ExtensionAPI, ToolDefinition, ToolLoadout } from "@earendil-works/pi-coding-agent";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { keepingActiveTools } from "./pi-host.js";

/**
 * Has Pi run Fabric's core tools under Pi's own names. Pi gives a name to the first extension in load order that has it,
 * so they would silently shadow an override that is registered later: they step aside whenever Pi's tools have changed.
 * They do not do so after every program, since each step makes Pi rebuild all its tools.
 */
export class ToolProxies {
  /** While true, Pi's list of tools is passing through states that mean nothing. */
  isChanging = false;
  #isInstalled = false;
  #isOutdated = false;
  /** Pi wraps each tool anew whenever any is registered. */
  #wrapper: unknown;
  #users = 0;
  readonly #registered = new Map<string, ToolDefinition>();

  /** `wanted` gives the definitions to stand in with. `refresh` makes Pi read its extensions' tools again. */
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly wanted: () => ToolDefinition[],
    private readonly refresh: () => void,
  ) {}

  async during<T>(call: () => Promise<T>): Promise<T> {
    if (!this.#isInstalled) this.#change(() => this.#install());
    this.#users++;
    try {
      return await call();
    } finally {
      this.#users--;
    }
  }

  /** To be told of each loadout, and whether it has changed the core tools on offer. */
  onLoadout({ registered }: ToolLoadout, isOfferNew: boolean): void {
    const wrapper = registered.find(({ name }) => name === TOOL_NAME);
    if (!this.isChanging && (isOfferNew || wrapper !== this.#wrapper)) this.#isOutdated = true;
    this.#wrapper = wrapper;
  }

  releaseIfOutdated(): void {
    // Pi gives no loadouts to a tool that is switched off.
    if (this.#isInstalled && (this.#isOutdated || !this.pi.getActiveTools().includes(TOOL_NAME))) this.release();
  }

  /** Gives the names back, and takes again only those that calls in flight need and nobody else has claimed. */
  release(): void {
    if (!this.#isInstalled) return;
    this.#change(() => this.#uninstall());
    if (this.#users > 0) this.#change(() => this.#install());
  }

  #install(): void {
    this.#isInstalled = true;
    this.#isOutdated = false;
    for (const definition of this.wanted()) {
      const known = this.#registered.get(definition.name);
      if (known) Object.assign(known, definition);
      else {
        const own = { ...definition };
        this.#registered.set(own.name, own);
        this.pi.registerTool(own);
      }
    }
  }

  /** Pi cannot unregister a tool, but it passes over one whose name an earlier tool has. */
  #uninstall(): void {
    this.#isInstalled = false;
    for (const definition of this.#registered.values()) definition.name = TOOL_NAME;
  }

  #change(step: () => void): void {
    keepingActiveTools(this.pi, () => {
      this.isChanging = true;
      try {
        step();
        this.refresh();
      } finally {
        this.isChanging = false;
      }
    });
  }
}
