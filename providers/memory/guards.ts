// Decides which entries a request may see. An entry's guards name the approvals that its text needs.

import { FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import { type RequestContext, UNKNOWN_GUARDS } from "./protocol.js";

/** A `Disclosure` as JSON. It keeps no path and no run, so that a history of any size has few different guards. */
export type Guard = string;

export function guardOf(content: Disclosure): Guard {
  const { kind } = content;
  return JSON.stringify(
    kind === "result" ? { kind, ref: content.ref, risk: content.risk } : { kind, resource: `memory:${kind}` },
  );
}

/** The text of an entry with this guard never enters the index. */
export const SECRET = guardOf({ kind: "secret", resource: "" });

/** Encodes guards for a row's `guards` column. */
export function joinGuards(guards: readonly Guard[]): string | null {
  return guards.length > 0 ? [...new Set(guards)].sort().join("\n") : null;
}

export function splitGuards(joined: string | null): Guard[] {
  return joined?.split("\n") ?? [];
}

export class GuardCheck {
  /** The guards that the answer depends on. The host has them approved before it passes the answer on. */
  readonly used = new Set<Guard>();

  /** With `includesWithheld`, every entry is allowed here, and the host asks for approval afterwards. */
  constructor(
    private readonly verdicts: RequestContext["verdicts"],
    readonly includesWithheld: boolean,
  ) {}

  /** Throws for guards that have no verdict. Only the host knows the policy, so it adds them and sends the request again. */
  requireVerdicts(joined: readonly (string | null)[]): void {
    const guards = [...new Set(joined.flatMap(splitGuards))].filter((guard) => !(guard in this.verdicts));
    if (guards.length > 0 && !this.includesWithheld)
      throw new FabricError(UNKNOWN_GUARDS, "New guards.", { details: { guards } });
  }

  allows(joined: string | null): boolean {
    return this.includesWithheld || splitGuards(joined).every((guard) => this.verdicts[guard]);
  }

  use(joined: string | null): void {
    for (const guard of splitGuards(joined)) this.used.add(guard);
  }
}
