import { RISKS, type Risk } from "../../../guest-types/action.js";
import { propertyPath } from "../../../guest-types/declarations/property-name.js";
import type { ApprovalLayer, Approvals } from "../../config/load.js";
import { matchesPattern } from "../../config/ref-patterns.js";
import { MODES, type Mode } from "../../config/schema.js";
import type { RegisteredAction } from "../../registry/registered-action.js";

/** A mode, with the config key that set it. */
export interface ModeSetting {
  mode: Mode;
  key: string;
  /** The call runs in the sandbox if it can, even where it would be allowed outside. */
  confines?: boolean;
}

type RuleSubject = Pick<RegisteredAction, "ref" | "path"> & {
  definition: Pick<RegisteredAction["definition"], "risk" | "countsAs">;
  provider: { name: string };
};

interface Rule extends ModeSetting {
  /** A pattern's characters besides `*`. A risk's mode is less specific than any pattern. */
  specificity: number;
}

type ActionName = Pick<RegisteredAction, "ref" | "path">;

const strictness = ({ mode }: ModeSetting): number => MODES.indexOf(mode);

function matches(pattern: string, { ref, path }: ActionName): boolean {
  return matchesPattern(pattern, ref) || matchesPattern(pattern, path);
}

function patternRule(pattern: string, mode: Mode): Rule {
  return { mode, key: `approvals.refs[${JSON.stringify(pattern)}]`, specificity: pattern.replaceAll("*", "").length };
}

function byKey(approvals: Approvals, key: Risk | "outside"): Rule | undefined {
  const mode = approvals[key];
  return mode && { mode, key: `approvals.${key}`, specificity: -1 };
}

/** A denial wins; otherwise the most specific pattern does, and of two that are equally specific, the stricter. */
function byPattern({ refs = {} }: Approvals, name: ActionName): Rule | undefined {
  const rules = Object.entries(refs)
    .filter(([pattern]) => matches(pattern, name))
    .map(([pattern, mode]) => patternRule(pattern, mode))
    .sort((a, b) => b.specificity - a.specificity || strictness(b) - strictness(a));
  return rules.find(({ mode }) => mode === "deny") ?? rules[0];
}

/**
 * Combines the rule that each layer has by itself. A `deny` is final, unless it is only a default. A higher layer can
 * always be stricter. It can be looser only if it is trusted, and its rule is at least as specific.
 */
function acrossLayers(layers: readonly ApprovalLayer[], ruleOf: (approvals: Approvals) => Rule | undefined) {
  let current: Rule | undefined;
  for (const { approvals, kind } of layers) {
    const rule = ruleOf(approvals);
    if (!rule) continue;
    if (rule.mode === "deny" && kind !== "defaults") return rule;
    if (!current || strictness(rule) > strictness(current)) current = rule;
    else if (rule.specificity >= current.specificity && (kind !== "untrusted" || rule.mode === current.mode))
      current = rule;
  }
  return current;
}

/** What the config and `--allow` say of each action. `--allow` turns `ask` into `allow`; it never lifts a denial. */
export class Modes {
  outside: Mode = "ask";
  /** Whether any mode or pattern is other than `allow`. */
  restrictsAnything = true;
  /**
   * `outside` is `allow` only by a host's default, while something else is restricted. Writes to
   * protected files then need approval all the same, or a program could remove the restriction.
   */
  guardsProtectedFiles = false;
  #layers: readonly ApprovalLayer[] = [];
  #settings = new WeakMap<RegisteredAction, ModeSetting>();

  constructor(private readonly allowed: readonly string[]) {}

  update(layers: readonly ApprovalLayer[]): void {
    this.#layers = layers;
    this.#settings = new WeakMap();
    const modeOf = (key: Risk | "outside"): Mode => (acrossLayers(layers, (own) => byKey(own, key)) as Rule).mode;
    const outside = modeOf("outside");
    const modes = [...RISKS.map(modeOf), ...layers.flatMap(({ approvals }) => Object.values(approvals.refs ?? {}))];
    const isOutsideSet = layers.some(({ kind, approvals }) => kind !== "defaults" && approvals.outside);
    this.outside = outside === "ask" && this.#allows("outside") ? "allow" : outside;
    this.restrictsAnything = [outside, ...modes].some((mode) => mode !== "allow");
    this.guardsProtectedFiles = this.restrictsAnything && !isOutsideSet && !this.#allows("outside");
  }

  of(action: RegisteredAction): ModeSetting {
    const setting = this.#settings.get(action) ?? this.#rule(action);
    this.#settings.set(action, setting);
    return setting;
  }

  /** The key that denies every action of this risk that a provider could have, if there is one. */
  denialOfProvider(provider: string, risk: Risk): string | undefined {
    const prefixes = [`${provider}.`, `${propertyPath(provider)}.`] as const;
    const mayMatch = (pattern: string): boolean => {
      const [head = ""] = pattern.split("*");
      return prefixes.some((prefix) => head.startsWith(prefix) || (head !== pattern && prefix.startsWith(head)));
    };
    const loosest = acrossLayers(this.#layers, (approvals) => {
      const forAny = byPattern(approvals, { ref: `${prefixes[0]}$`, path: `${prefixes[1]}$` });
      const exception = Object.entries(approvals.refs ?? {}).find(([one, mode]) => mode !== "deny" && mayMatch(one));
      return forAny ?? (exception ? patternRule(...exception) : byKey(approvals, risk));
    });
    return loosest?.mode === "deny" ? loosest.key : undefined;
  }

  /** Gives the mode for a call in the journal, whose provider may be gone. */
  ofRecorded(ref: string, risk: Risk): ModeSetting {
    return this.#rule({ ref, path: propertyPath(ref), definition: { risk }, provider: { name: "" } });
  }

  #allows(word: Risk | "outside"): boolean {
    return this.allowed.includes(word) || this.allowed.includes("all");
  }

  #rule(action: RuleSubject): ModeSetting {
    const { risk, countsAs = [] } = action.definition;
    let setting = acrossLayers(this.#layers, (own) => byPattern(own, action) ?? byKey(own, risk)) as Rule;
    // A rule against `pi.write` would mean little if `pi.copy` bypassed it. The same layer's rule for the exact ref wins.
    for (const name of countsAs) {
      const ref = `${action.provider.name}.${name}`;
      const inherited = acrossLayers(this.#layers, (own) => {
        const exact = own.refs?.[action.ref];
        if (!exact) return byPattern(own, { ref, path: ref });
        return { ...patternRule(action.ref, exact), specificity: Number.POSITIVE_INFINITY };
      });
      if (inherited && strictness(inherited) > strictness(setting)) setting = inherited;
    }
    const { mode, key } = setting;
    if (mode === "allow" || mode === "deny") return { mode, key };
    const confines = mode === "sandbox" || (risk === "execute" && this.allowed.includes("sandbox"));
    const isAllowed = this.#allows(risk) || this.allowed.some((pattern) => matches(pattern, action));
    return { mode: isAllowed ? "allow" : confines ? "sandbox" : mode, key, confines };
  }
}
