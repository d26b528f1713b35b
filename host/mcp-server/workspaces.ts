import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import pLimit from "p-limit";
import { FabricError } from "../../guest-types/errors.js";
import type { LateResult } from "../../platform/inbox.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { firstFolder, type Roots } from "./roots.js";
import { ToolCall } from "./tool-call.js";

interface Workspace {
  fabric: Fabric;
  calls: ToolCall[];
  /** The peers that the client's model has been told of. */
  knownPeers: Record<string, string>;
}

function workspaceOf(fabric: Fabric): Workspace {
  fabric.participant.update({ runner: "mcp", canWake: false });
  return { fabric, calls: [], knownPeers: {} };
}

/** The late results and all the mail of a folder that the client has left. */
function leftovers(fabric: Fabric): LateResult[] {
  return [...fabric.takeResults(), ...fabric.participant.takeMail({ maxChars: Number.POSITIVE_INFINITY })];
}

interface WorkspaceOptions {
  /** The Fabric for the folder that applies without roots. */
  initial: Fabric;
  /** Whether the user named that folder with `--cwd`. */
  isExplicit: boolean;
  followsRoots: boolean;
  open(cwd: string): Promise<Fabric>;
}

/** A Fabric for each folder that the client works in. One that it has left stays open until its runs have ended. */
export class Workspaces {
  readonly followsRoots: boolean;
  readonly #open = new Map<string, Workspace>();
  readonly #closing = new Set<Promise<void>>();
  readonly #late: LateResult[] = [];
  /** Keeps calls in order while a Fabric opens, and keeps a switch from closing one that a call is about to use. */
  readonly #serialized = pLimit(1);
  #current: Workspace;
  #isClosed = false;

  constructor(private readonly options: WorkspaceOptions) {
    this.followsRoots = options.followsRoots;
    this.#current = workspaceOf(options.initial);
    this.#open.set(options.initial.cwd, this.#current);
  }

  get current(): Fabric {
    return this.#current.fabric;
  }

  /** Throws if the current workspace is the root folder, where desktop clients start their servers, and was not named. */
  requireUsable(): void {
    const { cwd } = this.current;
    if (this.options.isExplicit || dirname(cwd) !== cwd) return;
    throw new FabricError("usage", "The client started this server in the root folder. Name the workspace with --cwd.");
  }

  follow(roots: Roots): Promise<void> {
    return this.#serialized(() => this.#switchTo(roots));
  }

  start(roots: Roots, input: Record<string, unknown>): Promise<ToolCall> {
    return this.#serialized(async () => {
      await this.#switchTo(roots);
      this.requireUsable();
      const call = new ToolCall(this.current, input);
      const workspace = this.#current;
      const { fabric } = workspace;
      workspace.calls.push(call);
      fabric.participant.update({ status: "running" });
      void call.outcome.then(() => {
        if (workspace.calls.every((other) => other === call || other.hasEnded))
          fabric.participant.update({ status: "idle" });
      });
      return call;
    });
  }

  takeResults(): LateResult[] {
    const open = [...this.#open.values()].map(({ fabric }) => fabric);
    const results = open.flatMap((fabric) => (fabric === this.current ? fabric.takeResults() : leftovers(fabric)));
    return [...this.#late.splice(0), ...results];
  }

  /** Gives the notice of the peers as a late result, if they have changed. */
  async takePeerNotice(): Promise<LateResult[]> {
    const workspace = this.#current;
    const notice = await workspace.fabric.participant.notice(workspace.knownPeers);
    if (!notice) return [];
    workspace.knownPeers = notice.peers;
    return [{ id: "peers", text: notice.text, images: [] }];
  }

  close(): Promise<unknown> {
    this.#isClosed = true;
    return this.#serialized(() =>
      Promise.all([...this.#closing, ...[...this.#open.values()].map(({ fabric }) => fabric.close())]),
    );
  }

  async #switchTo(roots: Roots): Promise<void> {
    if (this.#isClosed) return;
    const folder = firstFolder(roots);
    const cwd = folder === undefined ? this.options.initial.cwd : realpathSync.native(folder);
    this.#current = this.#open.get(cwd) ?? workspaceOf(await this.options.open(cwd));
    this.#open.set(cwd, this.#current);
    for (const [key, workspace] of this.#open) {
      workspace.calls = workspace.calls.filter(({ hasEnded }) => !hasEnded);
      const { fabric, calls } = workspace;
      const working = calls.length + fabric.children.active + fabric.startedRuns.active + fabric.remote.pending.length;
      if (workspace === this.#current || working > 0) continue;
      this.#open.delete(key);
      this.#late.push(...leftovers(fabric));
      const closed: Promise<void> = Promise.allSettled([fabric.close()]).then(() => {
        this.#late.push(...fabric.takeResults());
        this.#closing.delete(closed);
      });
      this.#closing.add(closed);
    }
  }
}
