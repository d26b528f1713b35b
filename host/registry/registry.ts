import type { ActionInfo } from "../../guest-types/action.js";
import type { BuiltInProvider } from "../../guest-types/built-in.js";
import type { Catalog, ProviderListing } from "../../guest-types/catalog.js";
import { isReservedWord, propertyPath } from "../../guest-types/declarations/property-name.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { inEach, spell, textIn } from "../../platform/declarations/wording.js";
import { each } from "../../platform/scheduler/steps.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { listNames, nearestName, suggestName } from "../../platform/values/nearest-name.js";
import { ProviderEntry } from "./provider-entry.js";
import type { RegisteredAction } from "./registered-action.js";

const GUEST_GLOBALS =
  /^(?:π|YAML|TOML|print|console|crypto|performance|undefined|globalThis|atob|btoa|structuredClone|queueMicrotask|(?:set|clear)(?:Timeout|Interval|Immediate)|parse(?:Int|Float)|is(?:NaN|Finite)|(?:en|de)codeURI(?:Component)?|(?:un)?escape)$/;

/** A provider by such a name would hide a global or a keyword from every program. */
function isTaken(name: string): boolean {
  return isReservedWord(name) || GUEST_GLOBALS.test(name) || (/^[A-Z]/.test(name) && name in globalThis);
}

/** The providers, and the ways to find an action among them. */
export class Registry implements Catalog {
  readonly #entries = new Map<string, ProviderEntry>();
  /** More than one entry means that provider names collide. */
  readonly #byPath = new Map<string, ProviderEntry[]>();

  get entries(): ProviderEntry[] {
    return [...this.#entries.values()];
  }

  add(provider: BuiltInProvider, isBuiltIn = false): void {
    const { name, actions } = provider ?? {};
    if (typeof name !== "string" || name === "" || !(isRecord(actions) || typeof actions === "function")) {
      throw new FabricError("invalid_provider", "A provider needs a `name` and `actions`.");
    }
    if (this.#entries.has(name))
      throw new FabricError("invalid_provider", `There already is a provider named "${name}".`);
    const entry = new ProviderEntry(provider, isBuiltIn);
    if (isTaken(entry.root)) {
      throw new FabricError("invalid_provider", `"${entry.root}" has a meaning in programs already.`, {
        hint: "Give the provider another name.",
      });
    }
    this.#entries.set(name, entry);
    this.#byPath.set(entry.path, [...(this.#byPath.get(entry.path) ?? []), entry]);
  }

  /** Adds a provider in place of a built-in one, if one is given. It returns the function that undoes both. */
  replace(builtIn: BuiltInProvider | undefined, provider: BuiltInProvider): () => void {
    const replaced = builtIn && this.remove(builtIn) ? builtIn : undefined;
    const restore = (): void => replaced && this.add(replaced, true);
    try {
      this.add(provider);
    } catch (error) {
      restore();
      throw error;
    }
    return () => void (this.remove(provider) && restore());
  }

  /** Returns whether it was registered. */
  remove(provider: BuiltInProvider): boolean {
    const entry = this.#entries.get(provider.name);
    if (entry?.provider !== provider) return false;
    this.#entries.delete(provider.name);
    this.#byPath.set(entry.path, this.#byPath.get(entry.path)?.filter((other) => other !== entry) ?? []);
    return true;
  }

  /** The actions that a ref could mean. An exact ref means one. So does a property path, unless names collide. */
  candidates(ref: string, asProperty = false): readonly RegisteredAction[] {
    // As a property, `a_b` stands for `a-b` too, so there it may not count as an exact ref.
    const exact = this.#exact(ref);
    const path = exact?.path === ref ? ref : propertyPath(ref);
    if (exact && !(asProperty && path === ref)) return [exact];
    const lastDot = path.lastIndexOf(".");
    const owners = this.#byPath.get(path.slice(0, lastDot)) ?? [];
    const actionsOf = (entry: ProviderEntry): RegisteredAction[] => entry.byProperty.get(path.slice(lastDot + 1)) ?? [];
    return owners.length === 1 ? actionsOf(owners[0] as ProviderEntry) : owners.flatMap(actionsOf);
  }

  /** The action that a ref means, unless it means none or several. */
  only(ref: string, asProperty = false): RegisteredAction | undefined {
    const found = this.candidates(ref, asProperty);
    return found.length === 1 ? found[0] : undefined;
  }

  /** Whether an action has the path by which programs would reach this provider. */
  isHidden({ path, segments }: ProviderEntry): boolean {
    return segments.length > 1 && this.candidates(path, true).length > 0;
  }

  /** Lists a lazy provider's actions first if it must, and only then gives a promise. */
  resolve(ref: string, asProperty = false): RegisteredAction | Promise<RegisteredAction> {
    requireChars("The ref", ref, LIMITS.nameChars);
    const found = this.only(ref, asProperty);
    if (found) return found;
    const owners = this.entries.filter(({ lazy, path }) => lazy && propertyPath(ref).startsWith(`${path}.`));
    const findOrThrow = (): RegisteredAction => {
      const action = this.only(ref, asProperty);
      if (action) return action;
      throw new FabricError(
        "unknown_ref",
        inEach((kernel) => this.explainUnknown(ref, kernel)),
      );
    };
    return owners.length === 0 ? findOrThrow() : Promise.all(owners.map((entry) => entry.refresh())).then(findOrThrow);
  }

  actionNamed(name: string): RegisteredAction | undefined {
    for (const entry of this.#entries.values()) {
      const action = entry.byName.get(name);
      if (action) return action;
    }
    return undefined;
  }

  explainUnknown(ref: string, kernel: Kernel = "typescript"): string {
    const candidates = this.candidates(ref, true).map((action) => JSON.stringify(action.ref));
    if (candidates.length > 1)
      return `${ref} could mean ${candidates.join(" or ")}. Use ${spell(kernel, "tools.call({ ref, args })")} with the exact ref.`;
    if (candidates.length === 1)
      return `${ref} cannot be reached as a property. Use tools.call(${kernel === "python" ? `${candidates[0]}, args` : `{ ref: ${candidates[0]}, args }`}).`;
    const lead = `No action is named ${JSON.stringify(ref.slice(0, 200))}.`;
    const path = propertyPath(ref);
    const name = ref.slice(ref.lastIndexOf(".") + 1);
    const owner = this.entries.findLast((entry) => path.startsWith(`${entry.path}.`));
    if (owner?.error !== undefined) return `${owner.provider.name} is not available: ${owner.error}`;
    const advice = owner?.provider.advice?.find(([names]) => names.test(name))?.[1];
    if (advice) return `${lead} ${textIn(kernel, advice)}`;
    const elsewhere = this.actionNamed(name);
    if (!ref.includes(".")) {
      const allNames = this.entries.flatMap((entry) => [...entry.byName.keys()]);
      const nearest = elsewhere ?? this.actionNamed(nearestName(name, allNames) ?? "");
      return `${lead} Refs include their provider${nearest ? `: use "${nearest.ref}"` : ', as in "pi.read"; find one with tools.search'}.`;
    }
    if (elsewhere) return `${lead} Use ${elsewhere.path}.`;
    if (owner) return `${lead} ${suggestAction(name, owner)}`;
    const paths = this.entries.map((entry) => entry.path);
    const nearest = nearestName(path, paths) ?? nearestName(path.slice(0, path.lastIndexOf(".")), paths);
    return `${lead} ${nearest ? `Did you mean the provider ${nearest}?` : `The providers are ${listNames(paths)}.`}`;
  }

  providers(kernel?: Kernel): { name: string; description: string }[] {
    return this.entries.map(({ provider }) => ({ name: provider.name, description: descriptionOf(provider, kernel) }));
  }

  async list(provider: string | undefined, kernel?: Kernel): Promise<ProviderListing[]> {
    requireChars("The provider's name", provider ?? "", LIMITS.nameChars);
    const entries = this.entries.filter(
      ({ path }) => provider === undefined || `${path}.`.startsWith(`${propertyPath(provider)}.`),
    );
    if (entries.length === 0) {
      const hint = suggestName(provider as string, [...this.#entries.keys()], "The providers are");
      throw new FabricError("unknown_ref", `No provider is named "${provider}".`, { hint });
    }
    await Promise.all(entries.map((entry) => (entries.length > 1 ? entry.tryRefresh() : entry.refresh())));
    const listings: ProviderListing[] = [];
    for (const { provider, byName, error, isBuiltIn } of entries) {
      const actions: ActionInfo[] = [];
      const add = (action: RegisteredAction): void => {
        const info = isBuiltIn && kernel === "python" ? action.pythonInfo : action.info;
        if (info) actions.push(info);
      };
      await inSlices(each(byName.values(), add));
      listings.push({ name: provider.name, description: descriptionOf(provider, kernel), actions, error });
    }
    return listings;
  }

  async describe(ref: string, kernel?: Kernel): ReturnType<Catalog["describe"]> {
    const action = await this.resolve(ref);
    if (kernel !== "python" || !this.#entries.get(action.provider.name)?.isBuiltIn) return action.info;
    if (action.pythonInfo) return action.pythonInfo;
    throw new FabricError("unsupported", `${action.ref} takes a function, so Python does not have it.`, {
      hint: "Use a loop, or asyncio.gather.",
    });
  }

  #exact(ref: string): RegisteredAction | undefined {
    for (let lastDot = ref.lastIndexOf("."); lastDot > 0; lastDot = ref.lastIndexOf(".", lastDot - 1)) {
      const action = this.#entries.get(ref.slice(0, lastDot))?.byName.get(ref.slice(lastDot + 1));
      if (action) return action;
    }
    return undefined;
  }
}

function descriptionOf({ description = "", pythonDescription }: BuiltInProvider, kernel?: Kernel): string {
  return kernel === "python" ? (pythonDescription ?? description) : description;
}

function suggestAction(name: string, { path, byProperty }: ProviderEntry): string {
  const names = [...byProperty.keys()];
  const nearest = nearestName(name, names) ?? names.find((known) => name.toLowerCase().startsWith(known.toLowerCase()));
  const all = names.length > 0 ? `${path} has ${listNames(names)}.` : `${path} has no actions.`;
  return nearest ? `Did you mean ${path}.${nearest}?` : all;
}
