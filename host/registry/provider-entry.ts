import type { Actions } from "../../guest-types/action.js";
import type { BuiltInAction, BuiltInProvider } from "../../guest-types/built-in.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { errorMessage } from "../../guest-types/errors.js";
import type { GuestAdapter } from "../../kernel/protocol.js";
import { RegisteredAction } from "./registered-action.js";

const REFRESH_TIMEOUT_MS = 5000;

/** One provider's actions, as last listed. */
export class ProviderEntry {
  readonly path: string;
  readonly segments: readonly string[];
  /** The global through which programs reach the provider. */
  readonly root: string;
  byName = new Map<string, RegisteredAction>();
  /** More than one action means that their names collide. */
  byProperty = new Map<string, RegisteredAction[]>();
  /** The actions' paths below the root, each followed by a line feed. */
  members = "";
  /** The adapters of the actions that take a function, by path. */
  adapters: Record<string, GuestAdapter> | undefined;
  /** The action that the global `fetch` calls, if it is among these. */
  fetch: RegisteredAction | undefined;
  /** The actions that programs may also use by their names alone. */
  globals: RegisteredAction[] = [];
  /** Why the actions could not be listed. */
  error: string | undefined;
  readonly createdAt = Date.now();
  /** When the actions last changed. */
  updatedAt = this.createdAt;
  #refreshes = 0;
  #actions: Actions | undefined;
  #timedRefresh: Promise<void> | undefined;

  constructor(
    readonly provider: BuiltInProvider,
    readonly isBuiltIn = false,
  ) {
    this.path = propertyPath(provider.name);
    this.segments = this.path.split(".");
    this.root = this.segments[0] as string;
    if (!this.lazy) this.#setActions(provider.actions as Actions);
  }

  get lazy(): boolean {
    return typeof this.provider.actions === "function";
  }

  /** A lazy provider is `waiting` until its actions are first asked for. */
  get state(): "waiting" | "loading" | "active" | "failed" {
    if (this.#actions && this.error === undefined) return "active";
    if (this.#refreshes > 0) return "loading";
    return this.error === undefined ? "waiting" : "failed";
  }

  async refresh(): Promise<void> {
    const { actions } = this.provider;
    if (typeof actions !== "function") return;
    this.#refreshes++;
    try {
      this.#setActions(await actions());
      this.error = undefined;
    } catch (error) {
      this.#setActions({});
      this.error = errorMessage(error);
    }
    this.#refreshes--;
  }

  /** Refreshes for a caller that can do without this provider. All such callers share one short timeout. */
  tryRefresh(): Promise<void> {
    this.#timedRefresh ??= new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.error = "It is still starting. Name it in a call to wait for it.";
        resolve();
      }, REFRESH_TIMEOUT_MS);
      void this.refresh().then(() => {
        this.#timedRefresh = undefined;
        clearTimeout(timer);
        resolve();
      });
    });
    return this.#timedRefresh;
  }

  #setActions(actions: Actions): void {
    if (actions === this.#actions) return;
    const registered = Object.entries(actions).map(
      ([name, action]) => new RegisteredAction(this.provider, name, action as BuiltInAction<unknown>, this.isBuiltIn),
    );
    this.#actions = actions;
    this.updatedAt = Date.now();
    this.byName = new Map(registered.map((action) => [action.name, action]));
    this.byProperty = new Map();
    for (const action of registered)
      this.byProperty.set(action.property, [...(this.byProperty.get(action.property) ?? []), action]);
    const adapters = registered.flatMap(({ path, guestAdapter }) => (guestAdapter ? [[path, guestAdapter]] : []));
    this.adapters = adapters.length > 0 ? Object.fromEntries(adapters) : undefined;
    this.fetch = registered.find(({ isFetch }) => isFetch);
    this.globals = registered.filter(({ hasShortName }) => hasShortName);
    this.members = registered.map(({ path }) => `${path.slice(this.root.length + 1)}\n`).join("");
  }
}

/** Throws for an action that is defined wrongly. */
export function requireValidActions(name: string, actions: Actions, isBuiltIn = false): void {
  new ProviderEntry({ name, description: "", actions }, isBuiltIn);
}
