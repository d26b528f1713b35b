// The actions by which a program shows its progress. They change nothing, and a resumed run makes them again.
import { Type } from "@sinclair/typebox";
import type { Actions, CallContext } from "../../guest-types/action.js";
import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import type { TokenCount } from "../../guest-types/usage.js";
import {
  EVENT_LEVELS,
  ITEM_STATUSES,
  type WorkflowItem,
  type WorkflowPhase,
  type WorkflowUpdate,
} from "../../platform/workflow/updates.js";

export interface WorkflowRun {
  readonly tokens: TokenCount;
  emit(event: { type: "workflow"; runId: string; update: WorkflowUpdate }): void;
}

interface Shown {
  /** By id, or else by name. */
  phases: Map<string, WorkflowPhase>;
  items: Map<string, WorkflowItem>;
  current?: string;
}

const Name = Type.String({ pattern: "\\S" });
const Text = Type.Optional(Type.String());
const Count = Type.Optional(Type.Integer({ minimum: 0 }));

export const LOCAL = { risk: "read", footprint: () => ({}), transient: () => true } as const;
const DISPLAY = { ...LOCAL, helper: { adapter: "display" } } as const;

export function displayActions(runOf: (context: CallContext) => WorkflowRun): Actions {
  const states = new WeakMap<WorkflowRun, Shown>();
  const show = (context: CallContext, update: WorkflowUpdate): void =>
    runOf(context).emit({ type: "workflow", runId: context.runId, update });
  function shownBy(context: CallContext): Shown {
    const shown = states.get(runOf(context)) ?? { phases: new Map(), items: new Map() };
    states.set(runOf(context), shown);
    return shown;
  }
  return {
    phase: defineBuiltInAction({
      ...DISPLAY,
      description: 'Show the user that a phase begins: phase("Review", {total}). It needs no await.',
      pythonDescription: 'Show the user that a phase begins: phase("Review", total=3). It needs no await.',
      helper: { adapter: "display", isGlobal: true },
      positional: ["name"],
      input: Fields({ name: Name, id: Text, description: Text, total: Count }),
      output: Fields({ name: Type.String(), index: Type.Integer(), id: Text }),
      run(given, context) {
        const shown = shownBy(context);
        const key = given.id ?? given.name;
        const phase = { index: shown.phases.size, ...shown.phases.get(key), ...given };
        shown.phases.set(key, phase);
        shown.current = phase.name;
        show(context, { kind: "phase", ...phase });
        return { name: phase.name, index: phase.index, id: phase.id };
      },
    }),
    item: defineBuiltInAction({
      ...DISPLAY,
      description: "Show the user a piece of the current phase's work. A call with the same id updates it.",
      input: Fields({
        id: Type.Union([Name, Type.Number()]),
        label: Text,
        status: Type.Optional(Choice(ITEM_STATUSES)),
        phase: Type.Optional(Type.String({ description: "A phase's name or id." })),
        detail: Text,
        total: Count,
        completed: Count,
      }),
      run({ id, phase: named, ...given }, context) {
        const { phases, items, current } = shownBy(context);
        const before = items.get(`${id}`) ?? {
          id: `${id}`,
          label: `${id}`,
          status: "running" as const,
          phase: current,
        };
        const item = { ...before, ...given, ...(named && { phase: phases.get(named)?.name ?? named }) };
        items.set(item.id, item);
        show(context, { kind: "item", ...item });
      },
    }),
    event: defineBuiltInAction({
      ...DISPLAY,
      description: "Show the user a message about the workflow's progress.",
      positional: ["message"],
      input: Fields({ message: Name, level: Type.Optional(Choice(EVENT_LEVELS)), data: Type.Optional(Type.Any()) }),
      run: (event, context) => show(context, { kind: "event", level: "info", ...event }),
    }),
    configure: defineBuiltInAction({
      ...DISPLAY,
      description: "Give the workflow a title for the user.",
      positional: ["name"],
      input: Fields({ name: Text, description: Text }),
      run: (title, context) => show(context, { kind: "configure", ...title }),
    }),
  };
}
