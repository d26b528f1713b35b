// The directory's table. An entry counts only while its owner holds its lock, so there is no heartbeat.
import { basename, dirname } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { Member } from "../../../guest-types/mesh/directory.js";
import type { Participant } from "../../../guest-types/mesh/participant.js";
import { clip } from "../../../platform/values/clip.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import { displayName, type Entry, type LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "./database.js";
import type { MailTable } from "./mail-table.js";
import type { LifecycleEvent, Subscriptions } from "./subscriptions.js";

const NEVER = Number.MAX_SAFE_INTEGER;

type Row = { owner: string; record: string; ended: number | null };

function entryOf({ owner, record, ended }: Row): Entry {
  const entry: Entry = { ...JSON.parse(record), owner };
  Object.assign(entry.record, { local: false }, ended !== null && { stale: true, finishedAt: ended });
  return entry;
}

/** The initials of the project's folder, or its first three letters. */
function labelPrefix(project: string): string {
  const folder = basename(basename(project) === ".git" ? dirname(project) : project).replace(/\.git$/, "");
  const words = folder.match(/[a-z0-9]+/gi) ?? ["peer"];
  return (words.length > 1 ? words.map((word) => word[0]).join("") : words.join("")).slice(0, 3).toUpperCase();
}

export class Roster {
  constructor(
    private readonly database: MeshDatabase,
    private readonly local: LocalMembers,
    private readonly subscriptions: Subscriptions,
    private readonly mail: MailTable,
  ) {}

  /** The entries that a member may see, oldest first. `endedAfter` adds the roots that have ended since that time. */
  visibleTo(viewer: Member, { endedAfter = NEVER, id }: { endedAfter?: number; id?: string } = {}): Entry[] {
    const { local } = this;
    const own = id === undefined ? local.all : [local.get(id) ?? []].flat();
    const isListed = ({ stale, finishedAt = 0 }: Participant): boolean => !stale || finishedAt > endedAfter;
    return [...own.map((member) => local.entryOf(member)), ...this.#others(endedAfter, id)]
      .filter((entry) => isListed(entry.record) && local.canSee(viewer, entry))
      .sort((a, b) => a.record.startedAt - b.record.startedAt);
  }

  /** Whether mail for this participant of this owner can be read now, after a resume, or never. */
  presenceOf(id: string, owner: string): "present" | "away" | "gone" {
    const { database, local } = this;
    if (owner === local.owner) return local.get(id) ? "present" : "gone";
    const [row] = database.all<Row>("SELECT * FROM members WHERE id = ? AND owner = ?", id, owner);
    if (row?.ended === null && local.isAlive(owner)) return "present";
    return row && entryOf(row).isResumable ? "away" : "gone";
  }

  /** Finds a live participant by its id, `main`, its label or its name. This Fabric's own comes first. */
  resolve(viewer: Member, given: string, incarnation?: string): Entry {
    const id = given === "main" ? this.local.root.id : given;
    const byId = this.visibleTo(viewer, { id });
    const live = byId.length > 0 ? byId : this.visibleTo(viewer);
    const byLabel = ({ record }: Entry): boolean => record.id === id || record.label === id.toUpperCase();
    const found = live.some(byLabel) ? live.filter(byLabel) : live.filter(({ record }) => record.name === id);
    const chosen =
      found.find(({ record }) => record.ownerIncarnation === incarnation) ??
      byId.find(({ record }) => record.local) ??
      (found.length === 1 ? found[0] : undefined);
    if (chosen) return chosen;
    const quoted = JSON.stringify(clip(given, 100));
    const names = (entries: Entry[]): string =>
      listNames(
        entries.map(({ record }) => displayName(record)),
        8,
      );
    if (found.length > 1)
      throw new FabricError("unknown_agent", `${quoted} could be ${names(found)}.`, {
        hint: "Give a label or an id, and if that fits several, `ownerIncarnation` too.",
      });
    const others = live.filter(({ record }) => !(record.local && record.id === viewer.id));
    const hasEnded = this.visibleTo(viewer, { endedAfter: 0 }).some(byLabel);
    const cause = hasEnded ? `The owner of ${quoted} has ended.` : `No participant has the id ${quoted}.`;
    throw new FabricError("unknown_agent", cause, {
      hint: others.length > 0 ? `There are ${names(others)}.` : "No other agent is at work in this project.",
    });
  }

  /** Gives a root its label, which is the earlier one if it is resumed. Call it inside a transaction. */
  assignLabel(project: string): string {
    const { database, local } = this;
    const sql = "SELECT owner, label FROM members WHERE id = ? AND label NOT NULL";
    const rows = database.all<{ owner: string; label: string }>(sql, local.root.id);
    const earlier = rows.filter(({ owner }) => !local.isAlive(owner));
    for (const { owner } of earlier) {
      this.#removeOwner(owner);
      database.run("DELETE FROM members WHERE id = ? AND owner = ?", local.root.id, owner);
    }
    if (earlier[0]) return earlier[0].label;
    const [row] = database.all<{ number: number }>("INSERT INTO labels DEFAULT VALUES RETURNING number");
    database.run("DELETE FROM labels");
    return `${labelPrefix(project)}-${row?.number}`;
  }

  /** Call it inside a transaction. */
  save({ owner, ...entry }: Entry): void {
    const { id, label = null } = entry.record;
    const sql = `INSERT INTO members VALUES (?, ?, ?, ?, NULL)
      ON CONFLICT (id, owner) DO UPDATE SET label = excluded.label, record = excluded.record, ended = NULL`;
    this.database.run(sql, id, owner, label, JSON.stringify(entry));
  }

  /** Ends a participant with its claims. A root's row stays, for its label and its mail. Call it inside a transaction. */
  remove(entry: Entry, last: LifecycleEvent): void {
    const { database } = this;
    const { owner, record, isHidden, isResumable } = entry;
    const where = "WHERE id = ? AND owner = ?";
    this.subscriptions.endSource(entry, last);
    if (!isResumable) {
      this.mail.abandon(record.id, owner);
      this.subscriptions.removeRoutesTo(record.id);
    }
    database.run("DELETE FROM claims WHERE holder = ? AND owner = ?", record.id, owner);
    if (record.kind !== "root" || isHidden) database.run(`DELETE FROM members ${where}`, record.id, owner);
    else database.run(`UPDATE members SET ended = ? ${where}`, Date.now(), record.id, owner);
  }

  /** Removes the roots that ended before this time, with their mail and subscriptions. Call it inside a transaction. */
  removeExpired(before: number): void {
    const sql = "DELETE FROM members WHERE ended < ? RETURNING id, owner";
    for (const { id, owner } of this.database.all<{ id: string; owner: string }>(sql, before)) {
      this.mail.abandon(id, owner);
      if (this.database.all("SELECT 1 FROM members WHERE id = ?", id).length === 0)
        this.subscriptions.removeRoutesTo(id);
    }
  }

  /** Gives those of these owners that have died, and starts to remove what they have left. */
  deadAmong(owners: readonly string[]): Set<string> {
    const dead = new Set([...new Set(owners)].filter((owner) => !this.local.isAlive(owner)));
    for (const owner of dead) this.database.change(() => this.#removeOwner(owner)).catch(this.database.onTrouble);
    return dead;
  }

  #removeOwner(owner: string): void {
    for (const row of this.database.all<Row>("SELECT * FROM members WHERE owner = ? AND ended IS NULL", owner)) {
      const entry = entryOf(row);
      entry.record.status = "failed";
      this.remove(entry, {
        event: entry.record.kind === "root" ? "" : "run.failed",
        data: { ownerDied: true },
        hops: 0,
      });
    }
  }

  #others(endedAfter: number, id: string | undefined): Entry[] {
    const { database, local } = this;
    if (!database.exists) return [];
    const sql = "SELECT * FROM members WHERE owner != ? AND (ended IS NULL OR ended > ?)";
    const rows =
      id === undefined
        ? database.all<Row>(sql, local.owner, endedAfter)
        : database.all<Row>(`${sql} AND id = ?`, local.owner, endedAfter, id.toWellFormed());
    const dead = this.deadAmong(rows.filter(({ ended }) => ended === null).map(({ owner }) => owner));
    return rows.map((row) => entryOf(dead.has(row.owner) ? { ...row, ended: row.ended ?? Date.now() } : row));
  }
}
