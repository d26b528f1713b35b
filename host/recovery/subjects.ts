import type { ResumedCall, ResumeRules } from "../../guest-types/resume-rules.js";
import type { Call } from "../model/call.js";

export function providerOf(ref: string): string {
  return ref.slice(0, ref.lastIndexOf("."));
}

/** Applies the providers' `ResumeRules` to one resumed run. A subject is keyed as `<provider>:<subject>`. */
export class Subjects {
  readonly #gone = new Set<string | undefined>();
  /** The recorded calls whose effect is deferred, and the live calls that took their place. */
  readonly #deferred = new WeakSet<ResumedCall>();
  /** For each subject that has not been observed yet, the function that counts its effect. Any provider may observe it. */
  readonly #unobserved = new Map<string, () => void>();

  constructor(private readonly rules: ReadonlyMap<string, ResumeRules>) {}

  of(call: ResumedCall): string | undefined {
    const provider = providerOf(call.ref);
    const subject = this.rules.get(provider)?.subject(call);
    return subject ? `${provider}:${subject}` : undefined;
  }

  /** Lets each provider correct its recorded calls, and returns the notes for the run's reader. */
  async review(calls: (ResumedCall & { order: number })[]): Promise<string[]> {
    const allNotes: string[] = [];
    for (const [provider, rules] of this.rules) {
      const own = calls.filter(({ ref }) => providerOf(ref) === provider).sort((a, b) => a.order - b.order);
      const { verdicts, gone, notes } = await rules.review(own);
      for (const [call, { isDeferred, ...corrections }] of verdicts) {
        Object.assign(call, corrections);
        if (isDeferred) this.#deferred.add(call);
      }
      for (const subject of gone) this.#gone.add(`${provider}:${subject}`);
      allNotes.push(...notes);
    }
    return allNotes;
  }

  /** A subject that is gone cannot have changed, and a live call would not find it. */
  isGone(call: Call): boolean {
    return this.#gone.has(this.of(call));
  }

  match(call: Call, recorded: ResumedCall): void {
    if (this.#deferred.has(recorded)) this.#deferred.add(call);
  }

  /** Calls `count` when the effect of a call that gave `value` starts to matter: at once, unless it is deferred. */
  whenObserved(call: Call, value: unknown, count: () => void): void {
    const provider = providerOf(call.ref);
    if (this.#deferred.has(call)) {
      const subject = this.rules.get(provider)?.started(value) ?? "";
      this.#observe(subject);
      this.#unobserved.set(subject, count);
    } else count();
  }

  /** Only a successful call observes a subject, so a wait that fails again makes nothing stale. */
  noteEnd(call: Call): void {
    if (call.outcome !== "succeeded" || this.#deferred.has(call)) return;
    const provider = providerOf(call.ref);
    for (const subject of this.rules.get(provider)?.observes(call) ?? []) this.#observe(subject);
  }

  #observe(subject: string): void {
    this.#unobserved.get(subject)?.();
    this.#unobserved.delete(subject);
  }
}
