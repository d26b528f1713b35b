// The sending side: posts a command, and waits for its recipient's owner to accept it.
import { cancellation, FabricError } from "../../../guest-types/errors.js";
import type { Command, Member } from "../../../guest-types/mesh/directory.js";
import type { MessageState, Receipt, StopOutcome } from "../../../guest-types/mesh/participant.js";
import { POLL_MS } from "../../../platform/async.js";
import type { SignalListener } from "../../../platform/locks/signals.js";
import { MESH_LIMITS, smallJson } from "../limits.js";
import { coversScope, displayName, type Entry, type LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "../tables/database.js";
import { type MailBody, type MailTable, previousIncarnation, type Reply } from "../tables/mail-table.js";

const ACCEPT_TIMEOUT_MS = 5000;
/** The time that an owner has to carry out a command that it has taken. A child may need some seconds to stop. */
const REPLY_TIMEOUT_MS = 10_000;

function throwRefusal({ code, message }: NonNullable<Reply["error"]>): never {
  throw new FabricError(code, message);
}

export class Sender {
  constructor(
    private readonly database: MeshDatabase,
    private readonly table: MailTable,
    private readonly local: LocalMembers,
    private readonly listener: () => SignalListener,
  ) {}

  /** `hops` is the length of the chain of messages that led to this one. */
  async send(
    command: Command,
    from: Member,
    to: Entry,
    hops: number,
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
      hops: record.local ? hops : hops + 1,
      isUntrusted: from.isRestricted || !coversScope(from.scope, to.scope),
    };
    const id = await database.change(() => {
      if (kind === "stop" || table.unreadCount(record.id) < MESH_LIMITS.unreadMessages)
        return table.post({ recipient: record.id, owner, sender_owner: local.owner }, body);
      const message = `${displayName(record)} has ${MESH_LIMITS.unreadMessages} unread messages, which is the limit.`;
      throw new FabricError("limit_exceeded", message, { hint: "Wait until it has read them." });
    }, signal);
    const { stopped, error } = await this.#replyTo(id, to, signal);
    if (error) throwRefusal(error);
    const routed = record.local ? (isToMain ? "main" : "local") : "mesh";
    return stopped ?? { queued: true, ...this.stateOf(id), routed, acknowledged: true };
  }

  stateOf(messageId: string): MessageState {
    const { database, table, local } = this;
    const row = database.exists ? table.find(messageId.toWellFormed()) : undefined;
    if (!row)
      throw new FabricError("unknown_message", "No message of this project has that id, or it is no longer kept.", {
        hint: "Give the `messageId` of a receipt.",
      });
    const { state, recipient, owner } = row;
    const { note, error }: Reply = JSON.parse(row.reply ?? "{}");
    if (state === "delivered" || state === "withdrawn") return { messageId, state };
    if (state === "refused") return { messageId, state: "undelivered", note: error?.message };
    const isListed = (): boolean =>
      owner === local.owner
        ? local.get(recipient) !== undefined
        : database.all("SELECT 1 FROM members WHERE id = ? AND owner = ? AND ended IS NULL", recipient, owner).length >
          0;
    if (local.isAlive(owner) && isListed()) return { messageId, state: "queued", note };
    // The recipient may have read the message just before it ended.
    if (table.find(messageId)?.state !== state) return this.stateOf(messageId);
    return recipient.startsWith("session:")
      ? { messageId, state: "queued", note: "Its session has ended, and reads this if it is resumed." }
      : { messageId, state: "undelivered", note: "It ended before it had read this." };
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
    const target = record.local ? local.get(record.id) : undefined;
    if (kind === "stop" && from !== local.root && !(target && local.lineageOf(target).includes(from.id)))
      throw new FabricError("denied", "A child may stop only the work that it has started.");
  }

  async #replyTo(id: string, { owner, record }: Entry, signal: AbortSignal | undefined): Promise<Reply> {
    const { database, table, local } = this;
    const start = Date.now();
    for (;;) {
      const row = table.find(id);
      if (row?.reply) return JSON.parse(row.reply);
      const waitedMs = Date.now() - start;
      const hasDied = waitedMs >= POLL_MS && !local.isAlive(owner);
      const limitMs = ACCEPT_TIMEOUT_MS + (row?.state === "queued" ? 0 : REPLY_TIMEOUT_MS);
      if (!hasDied && !signal?.aborted && waitedMs < limitMs) {
        await this.listener().next(POLL_MS, signal);
        continue;
      }
      const cause = `The owner of ${displayName(record)} ${hasDied ? "has died" : "did not answer in time"}`;
      if (await database.change(() => table.move(id, "queued", "withdrawn")))
        throw signal?.aborted
          ? cancellation()
          : new FabricError("not_delivered", `${cause}. The command was withdrawn, and will not be carried out.`);
      // The owner took the command just before it could be withdrawn.
      if (row?.state === "queued" || table.find(id)?.reply) continue;
      throw new FabricError(
        "indeterminate",
        `${cause}, and it had taken the command, which may have been carried out.`,
      );
    }
  }
}
