import type { Participant, Receipt } from "../../guest-types/mesh/participant.js";
import { escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";

export const PARTICIPANT_COLUMNS = ["ID", "KIND", "NAME", "STATUS", "FOLDER"];

/** Each participant comes after its parent, indented. A root goes by its label. */
export function participantRows(members: Participant[], parentId?: string, depth = 0): [Participant, string[]][] {
  const ids = new Set(members.map(({ id }) => id));
  const isBelow = (member: Participant): boolean =>
    parentId === undefined ? !ids.has(member.parentId ?? "") : member.parentId === parentId;
  return members.filter(isBelow).flatMap((member) => {
    const {
      id,
      label = id,
      runner,
      provider,
      kind,
      name,
      status,
      currentTool,
      phase,
      pendingMessages,
      cwd = "",
    } = member;
    const activity = [status, currentTool ?? phase, pendingMessages && "unread mail"].filter(Boolean).join(", ");
    const cells = [`${kind} (${runner ?? provider})`, oneLine(name, 40), activity, cwd];
    const row = ["  ".repeat(depth) + label, ...cells].map(escapeControls);
    return [[member, row], ...participantRows(members, id, depth + 1)];
  });
}

export function receiptText({ state, note }: Pick<Receipt, "state" | "note">): string {
  return escapeControls([`The message is ${state}.`, note].filter(Boolean).join(" "));
}
