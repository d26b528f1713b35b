// Works out the approvals that a run's memory entries need.
import { pathOfResource } from "../../../guest-types/resources.js";
import { isSecretFile } from "../../../platform/fs/secret-files.js";
import { type Guard, guardOf, SECRET } from "../../../providers/memory/guards.js";
import { commandNamesSecret, showsSecret } from "../../../providers/memory/secret-text.js";
import type { StoredCall } from "../../journal/records.js";
import type { RecordedRun } from "../../model/ports.js";
import type { Disclosures } from "../../runs/disclosures.js";

/** Memory guards more than the gate does: also what was written to a secret file, and commands that name one. */
function handlesSecret({ ref, outcome, footprint, args, summary, result }: StoredCall): boolean {
  if (ref === "pi.write")
    return (footprint.writes ?? []).some((file) => isSecretFile(pathOfResource(file) ?? "", true));
  const output = Object(result?.value).output;
  if (ref !== "pi.bash" || outcome === "denied") return false;
  return (
    commandNamesSecret(args?.replace(/\\[n"t]/g, " ") ?? summary) || (typeof output === "string" && showsSecret(output))
  );
}

/** Collects guards from a run's calls, which must be added in the journal's order. */
export class RunGuards {
  /** The guards of all calls, which the run's result needs. */
  readonly all = new Set<Guard>();
  /** When each guard's content first became available to the program, which may have put it into any later call. */
  readonly #since = new Map<Guard, number>();
  readonly #own = new Map<number, Guard[]>();

  constructor(
    private readonly disclosures: Disclosures,
    private readonly run: RecordedRun,
  ) {}

  add(call: StoredCall): void {
    const content = this.disclosures.ofCall(this.run, call);
    const own = [...content.map(guardOf), ...(handlesSecret(call) ? [SECRET] : [])];
    this.#own.set(call.index, own);
    for (const guard of own) this.all.add(guard);
    // A command that was approved once guards only its own entry, and the calls that it was made through.
    const lasting = content.filter((one) => one.kind !== "result" || one.risk === "read" || call.parent !== undefined);
    for (const guard of [...lasting.map(guardOf), ...own.filter((one) => one === SECRET)])
      this.#since.set(guard, Math.min(call.startMs, this.#since.get(guard) ?? call.startMs));
  }

  of({ index, startMs, durationMs }: StoredCall): Guard[] {
    const earlier = [...this.#since].filter(([, since]) => since < startMs + durationMs).map(([guard]) => guard);
    return [...(this.#own.get(index) ?? []), ...earlier];
  }
}
