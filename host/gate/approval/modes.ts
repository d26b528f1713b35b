import { RISKS, type Risk } from "../../../guest-types/action.js";
import { type RuleTargets, UNKNOWN_TEXT } from "../../../guest-types/built-in.js";
import { propertyPath } from "../../../guest-types/declarations/property-name.js";
import type { Principal } from "../../../guest-types/principal.js";
import type { ApprovalLayer } from "../../config/load.js";
import { mayMatchText, splitPattern } from "../../config/ref-patterns.js";
import type { SavedRule } from "../../config/saved-rules.js";
import type { Mode } from "../../config/schema.js";
import type { RegisteredAction } from "../../registry/registered-action.js";
import {
  acrossLayers,
  byKey,
  byPattern,
  type ModeSetting,
  matches,
  patternRule,
  type Rule,
  type Subject,
  strictness,
} from "./layered-rules.js";

/** A rule from an answer. It only ever answers a question, so it lifts no denial. */
export type GrantedRule = Omit<SavedRule, "project">;

type ActionInfo = Pick<RegisteredAction, "ref" | "path"> & {
  definition: Pick<RegisteredAction["definition"], "risk" | "countsAs">;
  provider: { name: string };
};

/** All that a Fabric's modes come from, but for the answers of one session. Actors and durable children store it. */
export interface ModeSources {
  layers: readonly ApprovalLayer[];
  saved: readonly GrantedRule[];
  allowed: readonly string[];
}

export type ModeReader = Pick<
  Modes,
  "outside" | "guardsProtectedFiles" | "of" | "ofCall" | "ofRecorded" | "testsArgumentsOf"
>;

const rank = (setting: ModeSetting): number => strictness(setting) + (setting.mayBeDenied ? 0.5 : 0);

function strictestOf(settings: ModeSetting[]): ModeSetting {
  const strictest = settings.reduce((most, one) => (rank(one) > rank(most) ? one : most));
  return { ...strictest, confines: settings.some(({ confines }) => confines) };
}

function strictestModes(all: ModeReader[]): ModeReader {
  return {
    outside: strictestOf(all.map(({ outside }) => ({ mode: outside, key: "" }))).mode,
    guardsProtectedFiles: all.some((modes) => modes.guardsProtectedFiles),
    of: (action) => strictestOf(all.map((modes) => modes.of(action))),
    ofCall: (...call) => strictestOf(all.map((modes) => modes.ofCall(...call))),
    ofRecorded: (...call) => strictestOf(all.map((modes) => modes.ofRecorded(...call))),
    testsArgumentsOf: (action) => all.some((modes) => modes.testsArgumentsOf(action)),
  };
}

/** What the config, `--allow` and the rules from answers say of each action. Only the config can deny. */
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
  #saved: readonly GrantedRule[] = [];
  #session: readonly (GrantedRule & { ref: string })[] = [];
  /** Every rule that the user has granted in this Fabric, saved or not. */
  readonly #answers: GrantedRule[] = [];
  #settings = new WeakMap<RegisteredAction, ModeSetting>();

  #bounded: ModeReader | undefined;
  /** For a submitted run: these modes without the submitter's, and without any answer. */
  readonly worker: Modes | undefined;

  /** The `ceilings` hold for every call. With a `submitter`, they are those of earlier workers. */
  constructor(
    private readonly allowed: readonly string[],
    private readonly ceilings: readonly ModeSources[] = [],
    submitter?: ModeSources,
  ) {
    this.worker = submitter && new Modes(allowed, ceilings);
    if (submitter) this.ceilings = [submitter, ...ceilings];
  }

  get sources(): ModeSources {
    return { layers: this.#layers, saved: this.#saved, allowed: this.allowed };
  }

  /** The modes for a principal's calls: the strictest of these and the ceilings'. The user's answers here count in all. */
  for(principal: Principal | undefined): ModeReader {
    if (principal?.ceiling) return strictestModes([this.for(undefined), this.#from(principal.ceiling as ModeSources)]);
    if (this.ceilings.length === 0) return this;
    // On a tie, the first mode's setting is the one reported. The ceilings come first, so a question names the submitter's.
    this.#bounded ??= strictestModes([...this.ceilings.map((ceiling) => this.#from(ceiling)), this]);
    return this.#bounded;
  }

  #from({ layers, saved, allowed }: ModeSources): Modes {
    const modes = new Modes(allowed);
    modes.update(layers, [...saved, ...this.#answers]);
    return modes;
  }

  update(layers: readonly ApprovalLayer[], saved: readonly GrantedRule[]): void {
    this.worker?.update(layers, saved);
    this.#bounded = undefined;
    this.#saved = saved;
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
    const setting = this.#settings.get(action) ?? this.ofCall(action);
    this.#settings.set(action, setting);
    return setting;
  }

  /** The strictest mode that any of the call's texts has. `offered` counts as granted. */
  ofCall(action: ActionInfo, targets?: RuleTargets, offered: readonly GrantedRule[] = []): ModeSetting {
    const { ref, path, definition } = action;
    const answered = (rule: Rule, subject: Subject) => this.#answered(rule, definition.risk, subject, offered);
    const whole = answered(this.#configured(action, action), action);
    if (!targets) return whole;
    const { texts, implied = [], isOpaque } = targets;
    const own = new Set(texts);
    const settings = [...new Set([...texts, ...implied])].flatMap((text) => {
      const subject = { ref, path, text };
      const rule = this.#configured(action, subject);
      const undecided = this.#undecided(subject).map(
        (one): ModeSetting =>
          one.mode === "deny"
            ? { mode: "ask", key: one.key, mayBeDenied: true }
            : answered({ ...one, confines: one.mode === "sandbox" }, subject),
      );
      return own.has(text) || rule.testsArguments ? [answered(rule, subject), ...undecided] : undecided;
    });
    // A rule for some commands must not allow one that no rule can judge, or one that has no text at all.
    if (isOpaque || texts.length === 0) settings.push(whole);
    const strictest = strictestOf(settings);
    return { ...strictest, confines: whole.confines || strictest.confines };
  }

  testsArgumentsOf(action: RegisteredAction): boolean {
    const granted = [...this.#saved, ...this.#session].map(({ pattern }) => pattern);
    const configured = this.#layers.flatMap(({ approvals }) => Object.keys(approvals.refs ?? {}));
    return [...configured, ...this.allowed, ...granted]
      .map(splitPattern)
      .some(({ name, argument }) => argument !== undefined && matches(name, action));
  }

  /** Adds the rules of an answer about `ref`. Saved ones last until their file is read again. */
  grant(rules: readonly GrantedRule[], ref: string, isSaved: boolean): void {
    this.#answers.push(...rules);
    this.#bounded = undefined;
    if (isSaved) this.#saved = [...this.#saved, ...rules];
    else this.#session = [...this.#session, ...rules.map((rule) => ({ ...rule, ref }))];
    this.#settings = new WeakMap();
  }

  revoke(isRevoked: (ref: string) => boolean): void {
    this.#session = this.#session.filter(({ ref }) => !isRevoked(ref));
    this.#settings = new WeakMap();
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
    return this.ofCall({ ref, path: propertyPath(ref), definition: { risk }, provider: { name: "" } });
  }

  #allows(word: Risk | "outside"): boolean {
    return this.allowed.includes(word) || this.allowed.includes("all");
  }

  #configured(action: ActionInfo, subject: Subject): Rule {
    const { risk, countsAs = [] } = action.definition;
    let setting = acrossLayers(this.#layers, (own) => byPattern(own, subject) ?? byKey(own, risk)) as Rule;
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
    return setting;
  }

  /** Applies `--allow` and the granted rules. A granted rule answers only a rule that is no more specific. */
  #answered(rule: Rule, risk: Risk, subject: Subject, offered: readonly GrantedRule[]): ModeSetting {
    const { mode, key } = rule;
    if (mode === "allow" || mode === "deny") return { mode, key };
    const granted = [...this.#saved, ...this.#session, ...offered].filter(
      (one) => matches(one.pattern, subject) && patternRule(one.pattern, one.mode).specificity >= rule.specificity,
    );
    const isAllowed =
      this.#allows(risk) ||
      this.allowed.some((pattern) => matches(pattern, subject)) ||
      granted.some((one) => one.mode === "allow");
    const isSandbox =
      mode === "sandbox" ||
      (risk === "execute" && !rule.testsArguments && this.allowed.includes("sandbox")) ||
      granted.some((one) => one.mode === "sandbox");
    return { mode: isAllowed ? "allow" : isSandbox ? "sandbox" : mode, key, confines: isSandbox || rule.confines };
  }

  /** The restricting rules that a text would match for some value of its unknown parts, and not for all. */
  #undecided(subject: Subject & { text: string }): Rule[] {
    if (!subject.text.includes(UNKNOWN_TEXT)) return [];
    return this.#layers.flatMap(({ approvals }) =>
      Object.entries(approvals.refs ?? {}).flatMap(([pattern, mode]) => {
        const { name, argument } = splitPattern(pattern);
        const mayMatch = argument !== undefined && matches(name, subject) && mayMatchText(argument, subject.text);
        return mayMatch && mode !== "allow" && !matches(pattern, subject) ? patternRule(pattern, mode) : [];
      }),
    );
  }
}
