// What the card shows of a workflow. Plain JSON, and bounded.
import type { WorkflowItem, WorkflowPhase, WorkflowUpdate } from "../../platform/workflow/updates.js";
import { itemLine, updateLine } from "../render/workflow.js";

const MAX_PHASES = 20;
const MAX_ITEMS = 50;
const MAX_EVENTS = 10;
/** Items of a status that comes earlier are kept first. */
const URGENCY = ["running", "failed", "blocked", "stopped", "pending", "completed"];

export interface TracedItem {
  text: string;
  status: WorkflowItem["status"];
  /** The index of its phase in `phases`, or -1. */
  phase: number;
}

export interface TracedWorkflow {
  title?: string;
  phases: { text: string; isCurrent: boolean; completed: number; total: number }[];
  items: TracedItem[];
  itemCount: number;
  events: string[];
}

/** The items that matter most, the latest among equals, in their order. */
export function mostUrgent<Item extends Pick<TracedItem, "status">>(items: Item[], most: number): Item[] {
  const ranked = items.toReversed().sort((a, b) => URGENCY.indexOf(a.status) - URGENCY.indexOf(b.status));
  const kept = new Set(ranked.slice(0, most));
  return items.filter((item) => kept.has(item));
}

export class WorkflowTrace {
  #title: string | undefined;
  #current: WorkflowPhase | undefined;
  readonly #phases: WorkflowPhase[] = [];
  readonly #items = new Map<string, WorkflowItem>();
  #events: string[] = [];

  add(update: WorkflowUpdate): void {
    if (update.kind === "configure") this.#title = updateLine(update);
    else if (update.kind === "phase") this.#phases[update.index] = this.#current = update;
    else if (update.kind === "item") this.#items.set(update.id, update);
    else this.#events = [...this.#events, updateLine(update)].slice(-MAX_EVENTS);
  }

  get details(): TracedWorkflow {
    const items = [...this.#items.values()];
    const phases = this.#phases.slice(-MAX_PHASES);
    return {
      ...(this.#title && { title: this.#title }),
      phases: phases.map((phase) => {
        const own = items.filter((item) => item.phase === phase.name);
        return {
          text: updateLine({ kind: "phase", ...phase }),
          isCurrent: phase === this.#current,
          completed: own.filter(({ status }) => status === "completed").length,
          total: phase.total ?? own.length,
        };
      }),
      items: mostUrgent(items, MAX_ITEMS).map((item) => ({
        text: itemLine(item),
        status: item.status,
        phase: phases.findLastIndex(({ name }) => name === item.phase),
      })),
      itemCount: items.length,
      events: this.#events,
    };
  }
}
