// The definitions of `agents.handoff` and `agents.compact`.
import { type Static, Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Choice, Fields } from "../../../guest-types/fields.js";
import type { ChildActions } from "../lifecycle/child-actions.js";
import { Compaction, compactionInstructions } from "../model/compaction.js";
import { IdInput } from "../model/inputs.js";
import { REQUEST_FIELDS } from "../model/request.js";

const WHEN =
  "(facts: { calls: readonly { ref: string }[]; count(refs?: string | readonly string[]): number }) => boolean";
const { task, name, kernel, thinking, tools, timeoutMs, extensions, recursive, schema, transport } = REQUEST_FIELDS;

const HandoffInput = Fields({
  model: Type.String({ description: REQUEST_FIELDS.model.description }),
  task: Type.Optional(Type.String({ ...task, description: "By default, to finish the work and verify it." })),
  when: Type.Optional(
    Type.Unsafe({
      description: "Tested at once on the program's successful calls so far. False fails this call.",
      "x-function": WHEN,
    }),
  ),
  compact: Type.Optional(
    Type.Union([Type.Boolean(), Compaction], { description: "Compact the child's copy of the conversation first." }),
  ),
  ...{ name, kernel, thinking, tools, timeoutMs, extensions, recursive, schema, transport },
});
export type HandoffInput = Static<typeof HandoffInput>;

export function defineHandoffActions(load: () => Promise<ChildActions>) {
  return {
    handoff: defineBuiltInAction({
      description:
        "In Pi: once this program has completed, a child goes on from the whole conversation. Its answer replaces the program's result.",
      risk: "agent",
      positional: ["model"],
      input: HandoffInput,
      output: Fields({
        scheduled: Type.Literal(true),
        status: Choice(["deferred"]),
        boundary: Choice(["fabric_exec_end"]),
      }),
      footprint: () => ({ changesNothing: true }),
      isNeverReplayed: true,
      async run(input, context) {
        const [{ scheduleHandoff }, children] = await Promise.all([import("./schedule.js"), load()]);
        await scheduleHandoff(children, input, context);
        return { scheduled: true, status: "deferred", boundary: "fabric_exec_end" };
      },
    }),
    compact: defineBuiltInAction({
      description: "Have a running Pi child compact its conversation once it has answered its current message.",
      risk: "agent",
      positional: ["id", "instructions"],
      input: Fields({ ...IdInput.properties, ...Compaction.properties }),
      output: Fields({ id: Type.String(), requested: Type.Literal(true) }),
      footprint: ({ id }) => ({ writes: [`agents:${id}`] }),
      run: async (args, context) => (await load()).compact(args.id, compactionInstructions(args), context),
    }),
  };
}
