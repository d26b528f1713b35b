import type { ExtensionAPI, ToolDefinition, ToolLoadout } from "@earendil-works/pi-coding-agent";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { keepingActiveTools } from "./pi-host.js";

/**
 * Registers proxies for Fabric's core tools under Pi's own names. Pi gives a name to the first extension that has it, so
 * a proxy would shadow an override that is registered later. The proxies are therefore removed whenever Pi's tools change,
 * but not after every program, since each removal makes Pi rebuild all its tools.
 */
export class ToolProxies {
  /** True while proxies are being added or removed. The loadouts that Pi reports meanwhile are to be ignored. */
  isChanging = false;
  #isInstalled = false;
  #isOutdated = false;
  /** Pi's wrapper of `fabric_exec`. Pi replaces it whenever any tool is registered, which is how that is detected. */
  #wrapper: unknown;
  #callsInFlight = 0;
  readonly #registered = new Map<string, ToolDefinition>();

  /** `wanted` gives the proxies' definitions. `refresh` makes Pi read its extensions' tools again. */
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly wanted: () => ToolDefinition[],
    private readonly refresh: () => void,
  ) {}

  async during<T>(call: () => Promise<T>): Promise<T> {
    if (!this.#isInstalled) this.#change(() => this.#install());
    this.#callsInFlight++;
    try {
      return await call();
    } finally {
      this.#callsInFlight--;
    }
  }

  /** Must be called with each loadout. `isOfferNew` says whether it changed the available core tools. */
  onLoadout({ registered }: ToolLoadout, isOfferNew: boolean): void {
    const wrapper = registered.find(({ name }) => name === TOOL_NAME);
    if (!this.isChanging && (isOfferNew || wrapper !== this.#wrapper)) this.#isOutdated = true;
    this.#wrapper = wrapper;
  }

  releaseIfOutdated(): void {
    // Pi gives no loadouts to a tool that is switched off.
    if (this.#isInstalled && (this.#isOutdated || !this.pi.getActiveTools().includes(TOOL_NAME))) this.release();
  }

  /** Removes the proxies. If calls are in flight, it installs again those whose names no other extension has claimed. */
  release(): void {
    if (!this.#isInstalled) return;
    this.#change(() => this.#uninstall());
    if (this.#callsInFlight > 0) this.#change(() => this.#install());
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

  /** Pi cannot unregister a tool, but it ignores one whose name an earlier tool has. */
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
