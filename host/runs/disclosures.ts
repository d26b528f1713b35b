// Computes what the results of recorded calls disclose. It needs only the record, so it also works for runs of release 0.1.0.

import { join } from "node:path";
import { type Disclosure, distinct } from "../../guest-types/files/disclosure.js";
import { covers, fileResource, treeResource } from "../../guest-types/resources.js";
import { atOnce, each, type Steps } from "../../platform/scheduler/steps.js";
import { outputsFolder } from "../config/home.js";
import type { RecordedDisclosures } from "../gate/approval/authorizer.js";
import { WorkspaceBoundary } from "../gate/approval/workspace-boundary.js";
import type { RecordedCall, RecordedRun } from "../model/ports.js";

export interface RunRecords {
  /** Gives undefined if the run is not kept. */
  find(id: string): Steps<(RecordedRun & { calls: readonly RecordedCall[] }) | undefined>;
  /** Loads a call's large fields. */
  whole(id: string, call: RecordedCall): RecordedCall;
}

/** Content whose origin the record does not give is treated as secret. */
const unrecorded = (id: string): Disclosure => ({ kind: "secret", resource: `run:${id}` });

export class Disclosures implements RecordedDisclosures {
  readonly #boundaries = new Map<string, WorkspaceBoundary>();

  constructor(
    private readonly home: string,
    private readonly records: RunRecords,
    /** Gives the resources whose content a call's result may show, or undefined if the record cannot tell. */
    private readonly readsOf: (
      run: RecordedRun,
      call: RecordedCall,
      records: RunRecords,
    ) => readonly string[] | undefined,
  ) {}

  /** `seen` holds the runs that are being looked at, since two runs may have read each other. */
  *ofRun(id: string, seen: ReadonlySet<string> = new Set()): Steps<Disclosure[]> {
    if (seen.has(id)) return [];
    const run = yield* this.records.find(id);
    return run ? yield* this.ofCalls(run, run.calls, seen) : [unrecorded(id)];
  }

  ofRunSync(id: string): Disclosure[] {
    return atOnce(this.ofRun(id));
  }

  *ofCalls(
    run: RecordedRun,
    calls: readonly RecordedCall[],
    seen: ReadonlySet<string> = new Set(),
  ): Steps<Disclosure[]> {
    const found = new Map<string, Disclosure>();
    const path = new Set([...seen, run.id]);
    yield* each(calls, (call) => {
      for (const one of this.ofCall(run, call, path)) found.set(JSON.stringify(one), one);
    });
    return [...found.values()];
  }

  ofCall(run: RecordedRun, call: RecordedCall, seen: ReadonlySet<string> = new Set([run.id])): Disclosure[] {
    const { ref, risk, approval, footprint, discloses = [] } = call;
    if (!(call.started || call.replayed) || call.error?.code === "denied") return [];
    // The approval of an effect is mainly about making it. Its result is guarded only if the answer was for that one call.
    const isOnce = approval === "once" && (risk === "execute" || risk === "network");
    const own: Disclosure[] = isOnce ? [{ kind: "result", ref, risk, runId: run.id }] : [];
    if (risk === "read") own.push({ kind: "result", ref, risk });
    const reads = this.readsOf(run, call, this.records);
    if (!reads) return [...own, unrecorded(run.id)];
    const boundary = this.#boundaryOf(run.workspace);
    const { secrets, metadataOnly } = footprint;
    const outside = boundary.outsideAccessesOf({
      reads: reads.map((one) => this.#inCheckout(run, one)),
      secrets,
      metadataOnly,
    });
    const otherRuns = reads.flatMap((resource) => {
      const named = !call.discloses && resource.startsWith("run:") ? resource.slice("run:".length) : undefined;
      return (call.outcome === "succeeded" && (named ?? boundary.runOfOutput(resource))) || [];
    });
    return distinct([
      ...own,
      ...discloses,
      ...outside.map(({ kind, resource }) => ({ kind, resource })),
      ...otherRuns.flatMap((id) => atOnce(this.ofRun(id, seen))),
    ]);
  }

  /** A child's worktree is authorized as the checkout that it copies. */
  #inCheckout({ workspace }: RecordedRun, resource: string): string {
    const worktrees = treeResource(join(this.home, "worktrees"));
    if (!covers(worktrees, resource) || covers(treeResource(workspace), resource)) return resource;
    return fileResource(workspace) + resource.slice(worktrees.length - "**".length).replace(/^[^/]*/, "");
  }

  #boundaryOf(workspace: string): WorkspaceBoundary {
    const home = {
      path: this.home,
      workspace,
      outputs: outputsFolder(this.home, workspace),
      ownOutputs: new Set<string>(),
    };
    const boundary = this.#boundaries.get(workspace) ?? new WorkspaceBoundary(home, { isRecorded: true });
    this.#boundaries.set(workspace, boundary);
    return boundary;
  }
}
