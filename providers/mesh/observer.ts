// The directory as the project's user sees and addresses it. No action leads here, so no agent can speak as the user.
import type { Command } from "../../guest-types/mesh/directory.js";
import type { Participant } from "../../guest-types/mesh/participant.js";
import type { DatabaseFolder } from "../../platform/sqlite/database.js";
import { pragma } from "../../platform/sqlite/maintenance.js";
import type { Hub } from "./hub.js";
import type { LocalMembers } from "./local-members.js";
import type { Claims } from "./tables/claims.js";
import { type Mail, type MailRow, MailTable, mailOf } from "./tables/mail-table.js";

export class Observer {
  readonly #mail: MailTable;

  constructor(
    private readonly hub: Hub,
    private readonly local: LocalMembers,
    readonly claims: Pick<Claims, "all">,
  ) {
    this.#mail = new MailTable(hub.database, local);
  }

  /** The folder of the project's tables. */
  get folder(): DatabaseFolder {
    return this.hub.database.home;
  }

  /** It changes when another Fabric has written to the tables. */
  get version(): number {
    const { database } = this.hub;
    return database.exists ? pragma(database, "data_version") : 0;
  }

  /** Everyone but this Fabric's root. `includeStale` adds the roots that have ended. */
  members(includeStale = false): Participant[] {
    return this.hub.members({ includeStale }, {}).filter(({ id }) => id !== this.local.root.id);
  }

  /** The mail to and from a participant after a `sequence`, oldest first. */
  mail(id: string, after: number, limit: number): (Mail & Pick<MailRow, "sequence" | "recipient" | "created">)[] {
    const rows = this.hub.database.exists ? this.#mail.exchangedAfter(id, after, limit) : [];
    return rows.map((row) => ({ ...row, ...mailOf(row) }));
  }

  send(command: Command): ReturnType<Hub["send"]> {
    return this.hub.send(command, {}, true);
  }
}
