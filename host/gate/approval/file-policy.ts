import type { Footprint } from "../../../guest-types/action.js";
import type { Disclosure } from "../../../guest-types/files/disclosure.js";
import type { Scope } from "../../../guest-types/scope.js";
import type { Call } from "../../model/call.js";
import { realFootprint } from "../real-footprint.js";
import type { Modes } from "./modes.js";
import { PathAliases } from "./path-aliases.js";
import { missingGrant } from "./scope.js";
import { type OutsideAccess, outsideAccess, type WorkspaceBoundary } from "./workspace-boundary.js";

/** What the scopes, the boundary and the modes say of the files that a call touches. */
export class FilePolicy {
  constructor(
    private readonly modes: Modes,
    private readonly boundary: WorkspaceBoundary,
    private readonly scope: Scope | undefined,
    readonly aliases = new PathAliases(),
  ) {}

  /** A child's `cwd` may be any folder, so it does not count unless it is in a worktree. */
  workspaceOf({ run }: Call): string {
    return this.aliases.worktreeOf(run.workspace.cwd) ?? this.boundary.home.workspace;
  }

  missingGrant(call: Call, footprint: Footprint): string | undefined {
    const missingIn = (scope: Scope | undefined) =>
      scope && missingGrant(scope, { ...call.view, footprint }, (one) => this.boundary.isOwnOutput(one));
    return missingIn(this.scope) ?? missingIn(call.run.principal?.scope);
  }

  outsideAccesses(call: Call, footprint: Footprint, shown: readonly Disclosure[]): OutsideAccess[] {
    const modes = this.modes.for(call.run.principal);
    if (modes.outside === "allow") return modes.guardsProtectedFiles ? this.boundary.protectedWritesOf(footprint) : [];
    const disclosed = shown.flatMap((one) => (one.kind === "result" ? [] : outsideAccess(one.resource, "read", one)));
    return [...this.boundary.outsideAccessesOf(footprint), ...disclosed];
  }

  /** Whether the mode allows the action of this name that the call's provider has. */
  allows(call: Call, access: "read" | "write"): boolean {
    return this.modes.for(call.run.principal).ofRecorded(`${call.view.provider}.${access}`, access).mode === "allow";
  }

  /** Whether the provider's `read` and `write` would run unasked on these files. */
  allowsFiles(call: Call, { reads = [], writes = [] }: Footprint): boolean {
    if (reads.length + writes.length === 0) return true;
    if ((reads.length > 0 && !this.allows(call, "read")) || (writes.length > 0 && !this.allows(call, "write")))
      return false;
    try {
      const footprint = this.aliases.unaliased(realFootprint({ reads, writes }, call.run.workspace));
      // A run's saved output may need the approval of the calls that made it.
      if (footprint.reads?.some((resource) => this.boundary.runOfOutput(resource))) return false;
      return !this.missingGrant(call, footprint) && this.outsideAccesses(call, footprint, []).length === 0;
    } catch {
      return false;
    }
  }
}
