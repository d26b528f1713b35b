import { RISKS, type Risk } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { suggestName } from "../../guest-types/nearest-name.js";
import { propertyPath } from "../../guest-types/property-name.js";
import { type Config, MODES, type Mode } from "../config/schema.js";
import type { Entry } from "../registry/entry.js";

const ALLOW_WORDS: readonly string[] = [...RISKS, "outside", "all"];

/** A mode, with the config key that set it. */
export interface Ruling {
  mode: Mode;
  key: string;
}

type Named = Pick<Entry, "ref" | "path">;
type Ruled = Named & { action: Pick<Entry["action"], "risk" | "countsAs">; provider: { name: string } };

function matches(pattern: string, { ref, path }: Named): boolean {
  const regex = new RegExp(
    `^${pattern
      .split(/\*+/)
      .map((part) => part.replace(/[^\w]/g, "\\$&"))
      .join(".*")}$`,
    "s",
  );
  return regex.test(ref) || regex.test(path);
}

/** A denial wins; otherwise the pattern that says the most does, and of two that say as much, the stricter. */
function byPattern(patterns: Record<string, Mode>, entry: Named): Ruling | undefined {
  const weight = ([pattern, mode]: [string, Mode]): number =>
    mode === "deny" ? Number.MAX_SAFE_INTEGER : pattern.replaceAll("*", "").length * 2 + MODES.indexOf(mode);
  const [best] = Object.entries(patterns)
    .filter(([pattern]) => matches(pattern, entry))
    .sort((a, b) => weight(b) - weight(a));
  return best && { mode: best[1], key: `approvals.refs[${JSON.stringify(best[0])}]` };
}

/** What the config and `--allow` say of each action. An allowance answers questions; it never lifts a denial. */
export class Modes {
  readonly outside: Mode;
  readonly #rulings = new WeakMap<Entry, Ruling>();

  constructor(
    private readonly approvals: Config["approvals"],
    private readonly cautions: Record<string, Mode>,
    private readonly allowed: readonly string[],
  ) {
    const stray = allowed.find((word) => !ALLOW_WORDS.includes(word) && !/[.*]/.test(word));
    if (stray !== undefined) {
      throw new FabricError(
        "invalid_config",
        `"${stray}" cannot be allowed: it is neither a risk nor a ref pattern such as "pi.bash".`,
        {
          hint: suggestName(stray, ALLOW_WORDS, "The words are"),
        },
      );
    }
    this.outside = approvals.outside === "ask" && this.#allows("outside") ? "allow" : approvals.outside;
  }

  of(entry: Entry): Ruling {
    const ruling = this.#rulings.get(entry) ?? this.#rule(entry);
    this.#rulings.set(entry, ruling);
    return ruling;
  }

  /** For a call in the journal, whose provider may be gone. */
  ofRecorded(ref: string, risk: Risk): Ruling {
    return this.#rule({ ref, path: propertyPath(ref), action: { risk }, provider: { name: "" } });
  }

  #allows(word: Risk | "outside"): boolean {
    return this.allowed.includes(word) || this.allowed.includes("all");
  }

  #rule(entry: Ruled): Ruling {
    const { risk, countsAs = [] } = entry.action;
    const configured = byPattern(this.approvals.refs, entry) ?? {
      mode: this.approvals[risk],
      key: `approvals.${risk}`,
    };
    // A rule against `pi.write` would mean little if `pi.copy` got round it. A rule for the very ref still wins.
    const siblings = countsAs.map((name) => `${entry.provider.name}.${name}`).map((ref) => ({ ref, path: ref }));
    const ruling = [
      ...(Object.hasOwn(this.approvals.refs, entry.ref) ? [] : siblings).map((one) =>
        byPattern(this.approvals.refs, one),
      ),
      ...[entry, ...siblings].map((one) => byPattern(this.cautions, one)),
    ].reduce<Ruling>(
      (most, next) => (next && MODES.indexOf(next.mode) > MODES.indexOf(most.mode) ? next : most),
      configured,
    );
    const isAllowed =
      ruling.mode === "ask" && (this.#allows(risk) || this.allowed.some((pattern) => matches(pattern, entry)));
    return isAllowed ? { ...ruling, mode: "allow" } : ruling;
  }
}
