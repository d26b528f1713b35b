// Turns the conclusion of a handoff into entries for Pi's `turn_end`, in the root's session or in a child's.
import { type Content, textOf } from "../../model/content.js";
import type { TurnConclusion } from "../../model/runner.js";

export interface TurnEnd<Entry> {
  entries: Entry[];
  toolResults: { toolCallId: string; content: Content }[];
  toolResultEntryIds: string[];
}

/** After a failure the program's own result is kept, since its caller may have to go on from there. */
export function concludeTurn<Entry>(turn: TurnEnd<Entry>, toolCallId: string, { result, message }: TurnConclusion) {
  const at = turn.toolResults.findIndex((one) => one.toolCallId === toolCallId);
  const targetId = turn.toolResultEntryIds[at];
  const programResult = result?.completed ? undefined : textOf(turn.toolResults[at]?.content);
  const content = [{ type: "text" as const, text: JSON.stringify({ ...result, programResult }) }];
  const edits = result && targetId ? [{ type: "context_edit" as const, targetId, replacement: { content } }] : [];
  const messages = message ? [{ type: "custom_message" as const, ...message, display: false }] : [];
  // A tool that the program called may have asked Pi to end the run, but a handoff's outcome must still be reported.
  return { entries: [...turn.entries, ...edits, ...messages], ...(result && message && { continue: true }) };
}
