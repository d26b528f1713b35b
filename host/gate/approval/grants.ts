import type { Risk } from "../../../guest-types/action.js";
import { covers } from "../../../guest-types/resources.js";
import type { Call } from "../../model/call.js";
import type { RequiredApprovals } from "./denial.js";
import type { OutsideAccess } from "./workspace-boundary.js";

/** The session grants: what earlier answers cover until the Fabric closes. */
export class Grants {
  readonly refs = new Set<string>();
  /** The runs whose effects were approved or replayed in this Fabric, which has therefore seen their results. */
  readonly runs = new Set<string>();
  readonly #results = new Set<string>();
  /** With `ref`, the action itself was approved as well, but only in that area. */
  #areas: { risk: Risk; area: string; ref: string | undefined }[] = [];

  /** Records a `session` answer. */
  add({ ref, risk }: Call, { key, outside, results }: RequiredApprovals): void {
    if (outside.length + results.length === 0) this.refs.add(ref);
    for (const { area } of outside) this.#areas.push({ risk, area, ref: key && ref });
    for (const result of results) this.#results.add(result.ref);
  }

  revoke(isRevoked: (ref: string) => boolean, revokesAreas: boolean): void {
    for (const refs of [this.refs, this.#results]) for (const ref of refs) if (isRevoked(ref)) refs.delete(ref);
    this.#areas = revokesAreas ? [] : this.#areas.filter(({ ref }) => !(ref && isRevoked(ref)));
  }

  /** With `ref`, whether the answer was also for that action. An answer for a folder does not cover a secret file in it. */
  coversArea({ kind, resource }: OutsideAccess, risk: Risk, ref?: string): boolean {
    const isCovered = (area: string): boolean => (kind === "secret" ? area === resource : covers(area, resource));
    return this.#areas.some(
      (one) => one.risk === risk && isCovered(one.area) && (ref === undefined || one.ref === ref),
    );
  }

  coversResult(ref: string, runId = ""): boolean {
    return this.refs.has(ref) || this.#results.has(ref) || this.runs.has(runId);
  }
}
