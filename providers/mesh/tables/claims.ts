// Claims on files and folders. A claim holds against everyone but its holder and the holder's descendants.
import { sep } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { Member } from "../../../guest-types/mesh/directory.js";
import { foldersUpFrom } from "../../../platform/fs/paths.js";
import { MESH_LIMITS } from "../limits.js";
import { displayName, type Identity, type LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "./database.js";

export interface Claim {
  /** A real path. */
  path: string;
  holder: Pick<Identity, "id" | "name" | "kind" | "label">;
  reason?: string;
  claimedAt: number;
}

type Row = { path: string; holder: string; owner: string; record: string };

const claimOf = ({ record }: Row): Claim => JSON.parse(record);

/** The bounds between which the paths below a folder sort. */
function rangeBelow(folder: string): [string, string] {
  const stem = folder.endsWith(sep) ? folder.slice(0, -1) : folder;
  return [stem + sep, stem + String.fromCharCode(sep.charCodeAt(0) + 1)];
}

export class Claims {
  constructor(
    private readonly database: MeshDatabase,
    private readonly local: LocalMembers,
  ) {}

  all(): Claim[] {
    if (!this.database.exists) return [];
    return this.#live(this.database.all<Row>("SELECT * FROM claims ORDER BY path")).map(claimOf);
  }

  /** The claims that hold against a member. */
  against(member: Member): Claim[] {
    if (!this.database.exists) return [];
    return this.#foreign(member, this.database.all<Row>("SELECT * FROM claims")).map(claimOf);
  }

  /** Throws if another participant has claimed one of these paths, a folder above one, or anything below one. */
  requireFree(member: Member, paths: readonly string[]): void {
    if (!this.database.exists) return;
    const sql = `SELECT * FROM claims WHERE path IN (SELECT value FROM json_each(?))
      UNION ALL SELECT * FROM claims WHERE path > ? AND path < ?`;
    for (const path of paths) {
      const rows = this.database.all<Row>(sql, JSON.stringify(foldersUpFrom(path)), ...rangeBelow(path));
      const [row] = this.#foreign(member, rows);
      if (!row) continue;
      const { holder, reason } = claimOf(row);
      const why = reason ? `, which gave as its reason ${JSON.stringify(reason)}` : "";
      throw new FabricError("claimed", `${row.path} is claimed by ${displayName(holder)}${why}. Nothing was changed.`, {
        hint: `Leave it alone, or ask with agents.steer(${JSON.stringify(holder.label ?? holder.id)}, message).`,
        details: { path: row.path, holder },
      });
    }
  }

  /** Takes all of the paths or none. Call it inside a transaction. */
  take(member: Member, paths: readonly string[], reason: string | undefined): Claim[] {
    const { database, local } = this;
    this.requireFree(member, paths);
    const { id, name, kind, label } = local.identityOf(member);
    const claims = paths.map((path) => ({ path, holder: { id, name, kind, label }, reason, claimedAt: Date.now() }));
    for (const claim of claims)
      database.run("REPLACE INTO claims VALUES (?, ?, ?, ?)", claim.path, id, local.owner, JSON.stringify(claim));
    const sql = "SELECT 1 FROM claims WHERE owner = ? AND holder = ? LIMIT 1 OFFSET ?";
    if (database.all(sql, local.owner, id, MESH_LIMITS.claims).length === 0) return claims;
    throw new FabricError("limit_exceeded", `One participant may hold ${MESH_LIMITS.claims} claims.`, {
      hint: "Claim a folder in place of its files.",
    });
  }

  /** Releases the member's claims at or below these paths, or all of them. Call it inside a transaction. */
  release({ id }: Member, paths: readonly string[] | undefined): string[] {
    const { database, local } = this;
    const remove = (condition: string, ...values: string[]): string[] =>
      database
        .all<Row>(
          `DELETE FROM claims WHERE owner = ? AND holder = ? ${condition} RETURNING path`,
          local.owner,
          id,
          ...values,
        )
        .map(({ path }) => path);
    if (!paths) return remove("");
    return paths.flatMap((path) => remove("AND (path = ? OR (path > ? AND path < ?))", path, ...rangeBelow(path)));
  }

  #foreign(member: Member, rows: Row[]): Row[] {
    const lineage = this.local.lineageOf(member);
    return this.#live(rows.filter(({ owner, holder }) => !(lineage.includes(holder) && owner === this.local.owner)));
  }

  /** A claim ends with its holder, even before its row is deleted. */
  #live(rows: Row[]): Row[] {
    const { local } = this;
    const alive = new Set([...new Set(rows.map(({ owner }) => owner))].filter((owner) => local.isAlive(owner)));
    return rows.filter(({ owner, holder }) => alive.has(owner) && (owner !== local.owner || local.get(holder)));
  }
}
