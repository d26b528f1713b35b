// Each child has a folder in the home, with its record, log and conversation, so that a later process can continue it.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { readdir, readFile, rm, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import type { HomePaths } from "../../../guest-types/host-services.js";
import { DAY_MS } from "../../../guest-types/limits.js";
import { renameSync } from "../../../platform/fs/rename.js";
import { type AgentReport, CHILD_ID, hasEnded } from "../model/report.js";
import type { HostToolSpec, LaunchSettings } from "../model/runner.js";
import type { AgentPolicy } from "../policy/policy.js";
import type { Worktree } from "../worktree/worktree.js";
import type { LaunchBudget } from "./launch-budget.js";

/** Version 1 differs only in `owner`, which was `pid:start`. */
export const RECORD_VERSION = 2;
const RECORD_FILE = "record.json";
const RANDOM_BYTES = 3;

export interface ForwardedAction extends HostToolSpec {
  ref: string;
  /** The action's input is not an object, so the model gives it as `value`. */
  isWrapped: boolean;
}

export interface ChildRecord {
  version: number;
  /** The Fabric that runs it, or last did. */
  owner: string;
  /** The root's run that started it, or last sent it a follow-up. */
  runId?: string;
  /** The run that started it, which may be its parent's. A record of version 1 has none. */
  startedBy?: string;
  report: AgentReport;
  /** Its policy. Like every key here, the name is part of the stored format. */
  terms: AgentPolicy;
  settings: LaunchSettings;
  timeoutMs: number;
  schema?: Record<string, unknown>;
  maxTurns?: number;
  /** What was left of its runs' `tokenBudget` at its launch. A resident host holds its descendants to this. */
  tokenBudget?: number;
  /** The `agentBudget`s that a resident host counts its descendants against. */
  launchBudgets?: LaunchBudget[];
  offersFabric: boolean;
  /** The parent's actions that its model sees as tools. */
  lent?: ForwardedAction[];
  /** A fork sees its tools as its parent did, so that the provider's cache of the conversation still holds. */
  presentation?: HostToolSpec;
  worktree?: Worktree & { setup: string; isReady: boolean };
  /** How its hosted runner finds it. It is stored before the work starts, and removed when the work has ended. */
  locator?: unknown;
  /** It runs in a resident host, and its results go to this root. */
  durable?: { rootId: string; launches: number };
  /** The messages that it has not been sent yet, the task first. */
  unsent: string[];
}

/** Whether `Store.read` has given a hosted run whose host died. */
export function isAttachable({ locator, report }: ChildRecord): boolean {
  return locator !== undefined && report.outcome === "indeterminate";
}

/** Ids sort by creation time. */
export function newChildId(): string {
  return `a${Date.now().toString(36)}${randomBytes(RANDOM_BYTES).toString("hex")}`;
}

export function createdAt(id: string): number {
  return Number.parseInt(id.slice(1, -2 * RANDOM_BYTES), 36);
}

export class Store {
  readonly #root: string;

  constructor(
    private readonly home: HomePaths,
    root = join(home.path, "agents", home.workspaceKey),
  ) {
    this.#root = root;
  }

  pathOf(id: string): string {
    return join(this.#root, id);
  }

  create(id: string): string {
    return this.home.folder(relative(this.home.path, this.pathOf(id)));
  }

  save(record: ChildRecord): void {
    const file = join(this.create(record.report.id), RECORD_FILE);
    writeFileSync(`${file}.draft`, JSON.stringify(record), { mode: 0o600 });
    renameSync(`${file}.draft`, file);
  }

  async read(id: string, deadOwner?: string): Promise<ChildRecord | undefined> {
    if (!CHILD_ID.test(id)) return undefined;
    const text = await readFile(join(this.pathOf(id), RECORD_FILE), "utf8").catch((error) => {
      if (errorCode(error) !== "ENOENT") throw error;
    });
    if (text === undefined) return undefined;
    const record: ChildRecord = JSON.parse(text);
    if (record.version > RECORD_VERSION)
      throw new FabricError("unknown_agent", `A newer fabric-exec recorded agent ${id}.`);
    if (hasEnded(record.report) || this.home.owners.isAlive(record.owner)) return record;
    // Its owner may have recorded its end, and left, since the file was read.
    if (record.owner !== deadOwner) return this.read(id, record.owner);
    const error =
      record.locator === undefined
        ? "The process that ran it died before it had finished. agents.followUp lets it go on."
        : `Its host is gone, and it may be at work still. agents.status attaches to it, in a Fabric that has the runner "${record.report.runner}".`;
    const outdated = { currentTool: undefined, sleeping: undefined, attachCommand: undefined };
    return {
      ...record,
      report: { ...record.report, status: "failed", outcome: "indeterminate", error, ...outdated },
    };
  }

  ids(): Promise<string[]> {
    return readdir(this.#root).catch(() => []);
  }

  async all(): Promise<ChildRecord[]> {
    const records: ChildRecord[] = [];
    for (const id of (await this.ids()).sort()) {
      const record = await this.read(id).catch(() => undefined);
      if (record) records.push(record);
    }
    return records;
  }

  remove(id: string): Promise<void> {
    return rm(this.pathOf(id), { recursive: true, force: true });
  }

  /** A child with a worktree is kept until `agents.cleanup`, since only its record knows of that worktree. */
  async prune(maxAgeDays: number): Promise<void> {
    for (const id of await this.ids()) {
      if ((await stat(this.pathOf(id))).mtimeMs > Date.now() - maxAgeDays * DAY_MS) continue;
      const record = await this.read(id);
      if (!record || (hasEnded(record.report) && !record.report.worktree)) await this.remove(id);
    }
  }
}
