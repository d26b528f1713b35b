import type { Actions } from "../../guest-types/action.js";
import type { BuiltInAction, BuiltInProvider } from "../../guest-types/built-in.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { errorMessage } from "../../guest-types/errors.js";
import { RegisteredAction } from "./registered-action.js";

const GLANCE_MS = 5000;

/** One provider's actions, as last listed. */
export class ProviderEntry {
  readonly path: string;
  readonly segments: readonly string[];
  /** The global that it is reached through. */
  readonly root: string;
  byName = new Map<string, RegisteredAction>();
  /** More than one entry means that their names collide. */
  byProperty = new Map<string, RegisteredAction[]>();
  /** Its actions' paths below the root, each followed by a line feed. */
  members = "";
  /** The guest loops of its actions that have a `visitor`, by path. */
  loops: Record<string, "pages"> | undefined;
  /** Why its actions could not be listed. */
  error: string | undefined;
  #actions: Actions | undefined;
  #glance: Promise<void> | undefined;

  constructor(
    readonly provider: BuiltInProvider,
    readonly isBuiltIn = false,
  ) {
    this.path = propertyPath(provider.name);
    this.segments = this.path.split(".");
    this.root = this.segments[0] as string;
    if (!this.lazy) this.#stock(provider.actions as Actions);
  }

  get lazy(): boolean {
    return typeof this.provider.actions === "function";
  }

  async refresh(): Promise<void> {
    const { actions } = this.provider;
    if (typeof actions !== "function") return;
    try {
      this.#stock(await actions());
      this.error = undefined;
    } catch (error) {
      this.#stock({});
      this.error = errorMessage(error);
    }
  }

  /** A refresh for those who can do without this provider. They wait a short time for it, and only once. */
  tryRefresh(): Promise<void> {
    this.#glance ??= new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.error = "It is still starting. Name it in a call to wait for it.";
        resolve();
      }, GLANCE_MS);
      void this.refresh().then(() => {
        this.#glance = undefined;
        resolve(clearTimeout(timer));
      });
    });
    return this.#glance;
  }

  #stock(actions: Actions): void {
    if (actions === this.#actions) return;
    const entries = Object.entries(actions).map(
      ([name, action]) => new RegisteredAction(this.provider, name, action as BuiltInAction<unknown>),
    );
    this.#actions = actions;
    this.byName = new Map(entries.map((entry) => [entry.name, entry]));
    this.byProperty = new Map();
    for (const entry of entries)
      this.byProperty.set(entry.property, [...(this.byProperty.get(entry.property) ?? []), entry]);
    const loops = entries.flatMap(({ path, loop }) => (loop ? [[path, loop]] : []));
    this.loops = loops.length > 0 ? Object.fromEntries(loops) : undefined;
    this.members = entries.map(({ path }) => `${path.slice(this.root.length + 1)}\n`).join("");
  }
}
