// The sending side: posts a command, and waits for its recipient's owner to accept it.
import { cancellation, errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { Command, Member } from "../../../guest-types/mesh/directory.js";
import type { MessageState, Receipt, StopOutcome } from "../../../guest-types/mesh/participant.js";
import { coversScope } from "../../../guest-types/scope.js";
import { POLL_MS } from "../../../platform/async.js";
import type { SignalListener } from "../../../platform/locks/signals.js";
import { tryOr } from "../../../platform/try-or.js";
import { MESH_LIMITS, smallJson } from "../limits.js";
import { displayName, type Entry, type LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "../tables/database.js";
import { type MailBody, type MailTable, previousIncarnation, type Reply } from "../tables/mail-table.js";
import type { Roster } from "../tables/roster.js";

const ACCEPT_TIMEOUT_MS = 5000;
/** The time that an owner has to carry out a command that it has taken. A child may need some seconds to stop. */
const REPLY_TIMEOUT_MS = 10_000;

type Answer = Reply & Pick<MessageState, "state">;

function throwRefusal({ code, message }: NonNullable<Reply["error"]>): never {
  throw new FabricError(code, message);
}

function throwNotWithdrawn(cause: string, error: unknown): never {
  const message = `${cause}. The command could not be withdrawn, and may yet be carried out. ${errorMessage(error)}`;
  throw new FabricError("indeterminate", message);
}

export class Sender {
  constructor(
    private readonly database: MeshDatabase,
    private readonly table: MailTable,
    private readonly roster: Roster,
    private readonly local: LocalMembers,
    private readonly listener: () => SignalListener,
  ) {}

  /** `hops` is the length of the chain of messages that ends with this one. */
  async send(
    command: Command,
    from: Member,
    to: Entry,
    origin: Pick<MailBody, "hops" | "isFromUser">,
    signal?: AbortSignal,
  ): Promise<Receipt | StopOutcome> {
    const { database, table, local } = this;
    const { kind, message: text = "", data } = command;
    const { record, owner } = to;
    this.#requireAllowed(command, from, to);
    smallJson("The message", [text, data]);
    const isToMain = record.local && record.kind === "root";
    const body: MailBody = {
      kind,
      from: local.identityOf(from),
      text,
      data,
      triggerTurn: command.triggerTurn ?? (isToMain && from !== local.root),
      ...origin,
      isUntrusted: from.isRestricted || !coversScope(from.scope, to.scope),
    };
    const id = await database.change(() => {
      if (kind === "stop" || table.unreadCount(record.id) < MESH_LIMITS.unreadMessages)
        return table.post({ recipient: record.id, owner, sender_owner: local.owner }, body);
      const message = `${displayName(record)} has ${MESH_LIMITS.unreadMessages} unread messages, which is the limit.`;
      throw new FabricError("limit_exceeded", message, { hint: "Wait until it has read them." });
    }, signal);
    const { state, stopped, error, note } = await this.#replyTo(id, to, signal);
    if (error) throwRefusal(error);
    const routed = record.local ? (isToMain ? "main" : "local") : "mesh";
    return stopped ?? { queued: true, messageId: id, state, note, routed, acknowledged: true };
  }

  stateOf(messageId: string): MessageState {
    const { database, table } = this;
    const row = database.exists ? table.find(messageId.toWellFormed()) : undefined;
    if (!row)
      throw new FabricError("unknown_message", "No message of this project has that id, or it is no longer kept.", {
        hint: "Give the `messageId` of a receipt.",
      });
    const { state, recipient, owner } = row;
    const { note, error }: Reply = JSON.parse(row.reply ?? "{}");
    if (state === "delivered" || state === "withdrawn") return { messageId, state };
    const presence = state === "undelivered" ? "gone" : this.roster.presenceOf(recipient, owner);
    if (presence === "present") return { messageId, state: "queued", note };
    // The recipient may have read the message just before it ended, or have been resumed just now.
    const now = table.find(messageId);
    if (now?.state !== state || now.owner !== owner) return this.stateOf(messageId);
    return presence === "away"
      ? { messageId, state: "queued", note: "Its session has ended, and reads this if it is resumed." }
      : { messageId, state: "undelivered", note: error?.message ?? "It ended before it had read this." };
  }

  #requireAllowed({ kind, ownerIncarnation }: Command, from: Member, { record }: Entry): void {
    const { local } = this;
    if (ownerIncarnation !== undefined && ownerIncarnation !== record.ownerIncarnation)
      throwRefusal(previousIncarnation(record.id));
    if (record.local && record.id === from.id)
      throw new FabricError("invalid_arguments", `${record.id} is the caller itself.`, {
        hint: "agents.members() lists the others.",
      });
    if (!record.capabilities.includes(kind))
      throw new FabricError("unsupported", `${displayName(record)} does not take "${kind}" now.`, {
        hint: `It is ${record.status}, and its capabilities are: ${record.capabilities.join(", ") || "none"}.`,
      });
    local.requireReach(from, record);
    if (kind === "stop" && from !== local.root && !(record.local && local.isWithin(record.id, from)))
      throw new FabricError("denied", "A child may stop only the work that it has started.");
  }

  async #replyTo(id: string, { owner, record }: Entry, signal: AbortSignal | undefined): Promise<Answer> {
    const { database, table, local } = this;
    const start = Date.now();
    for (;;) {
      // The command is posted, so a read that fails must not reject the call while the command can still arrive.
      const row = tryOr(() => table.find(id), undefined);
      if (row?.reply) return { ...JSON.parse(row.reply), state: row.state === "taken" ? "queued" : row.state };
      const waitedMs = Date.now() - start;
      const hasDied = waitedMs >= POLL_MS && !local.isAlive(owner);
      const limitMs = ACCEPT_TIMEOUT_MS + (row?.state === "queued" ? 0 : REPLY_TIMEOUT_MS);
      if (!hasDied && !signal?.aborted && waitedMs < limitMs) {
        await this.listener().next(POLL_MS, signal);
        continue;
      }
      const cause = `The owner of ${displayName(record)} ${hasDied ? "has died" : "did not answer in time"}`;
      const withdrawing = database.change(() => table.move(id, "queued", "withdrawn"));
      if (await withdrawing.catch((error) => throwNotWithdrawn(cause, error)))
        throw signal?.aborted
          ? cancellation()
          : new FabricError("not_delivered", `${cause}. The command was withdrawn, and will not be carried out.`);
      // The owner took the command just before it could be withdrawn.
      if (row?.state === "queued" || tryOr(() => table.find(id)?.reply, null)) continue;
      throw new FabricError(
        "indeterminate",
        `${cause}, and it had taken the command, which may have been carried out.`,
      );
    }
  }
}
