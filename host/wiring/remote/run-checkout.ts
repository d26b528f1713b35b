// Keeps a checkout's changes in its run's log. It stands in for the snapshots, which only undo needs.
import { pathOfResource } from "../../../guest-types/resources.js";
import { Checkout } from "../../../platform/checkout/checkout.js";
import type { GitSource } from "../../../platform/checkout/clone.js";
import { counted, listNames } from "../../../platform/values/nearest-name.js";
import type { Call } from "../../model/call.js";
import type { SnapshotLog } from "../../model/ports.js";
import type { Run } from "../../model/run.js";
import type { LogRecord, RunEnd } from "./records.js";

export class RunCheckout {
  #patch: RunEnd["patch"];
  #hasChildren = false;
  /** What has been written since the last capture. */
  #changed: Set<string> | "anything" = new Set();
  #isPinned: boolean;

  private constructor(
    readonly tree: Checkout,
    isPinned: boolean,
  ) {
    this.#isPinned = isPinned;
  }

  /** A later attempt gets the commit of the first, even if the branch has moved. */
  static async open(source: GitSource, id: string, records: LogRecord[], signal: AbortSignal): Promise<RunCheckout> {
    const pinned = records.find((record) => record[0] === "commit")?.[1];
    const deltas = records.flatMap((record) => (record[0] === "delta" ? Buffer.from(record[1], "base64") : []));
    const tree = await Checkout.open({ ...source, commit: pinned ?? source.commit }, id, deltas, signal);
    return new RunCheckout(tree, pinned !== undefined);
  }

  snapshotsFor(run: Run): SnapshotLog {
    const { missing } = this.tree;
    if (missing.length > 0)
      run.notes.add(`The run went on in a new checkout, without these ignored paths: ${listNames(missing, 10)}.`);
    return {
      starting: (call) => void call.onEnd(() => this.#noteEnd(call)),
      finish: () => this.#makePatch(run),
    };
  }

  /** The records that hold all that the calls which have ended so far did to the tree. */
  async capture({ isWhole = false } = {}): Promise<LogRecord[]> {
    const changed = isWhole ? "anything" : this.#changed;
    const records: LogRecord[] = this.#isPinned ? [] : [["commit", this.tree.commit]];
    [this.#changed, this.#isPinned] = [new Set(), true];
    if (changed !== "anything" && changed.size === 0) return records;
    const delta = await this.tree.capture(changed === "anything" ? undefined : [...changed]);
    return delta ? [...records, ["delta", delta.toString("base64")]] : records;
  }

  /** Children may have gone on editing after the program ended. */
  async finalPatch(): Promise<RunEnd["patch"]> {
    return this.#hasChildren ? this.tree.patch() : this.#patch;
  }

  #noteEnd({ ref, footprint, isEffect, action }: Call): void {
    this.#hasChildren ||= ref.startsWith("agents.");
    // A child or a task goes on working after its call, and the program may look at it with a mere read.
    if (/^(?:agents|tasks)\./.test(ref) || (isEffect && !action?.definition.undoable && ref !== "runs.start"))
      this.#changed = "anything";
    if (this.#changed === "anything") return;
    for (const path of (footprint.writes ?? []).flatMap((one) => pathOfResource(one) ?? [])) this.#changed.add(path);
  }

  async #makePatch(run: Run): Promise<void> {
    if (run.attempt?.isAbandoned) return;
    this.#patch = await this.tree.patch();
    const { length } = this.#patch.files;
    const where = `The \`patch\` of runs.get has them, and so has \`fabric-exec runs patch ${run.id}\`.`;
    if (length > 0) run.notes.add(`It changed ${counted(length, "file")} in its checkout. ${where}`);
  }
}
