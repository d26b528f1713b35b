export const ITEM_STATUSES = ["pending", "running", "completed", "failed", "blocked", "stopped"] as const;
export const EVENT_LEVELS = ["info", "success", "warning", "error"] as const;

export interface WorkflowPhase {
  name: string;
  /** The phase's position, from 0. */
  index: number;
  id?: string;
  description?: string;
  total?: number;
}

export interface WorkflowItem {
  id: string;
  label: string;
  status: (typeof ITEM_STATUSES)[number];
  /** The name of its phase. */
  phase?: string;
  detail?: string;
  total?: number;
  completed?: number;
}

/** What a program says of its progress. A phase or an item comes whole each time it changes. */
export type WorkflowUpdate =
  | { kind: "configure"; name?: string; description?: string }
  | ({ kind: "phase" } & WorkflowPhase)
  | ({ kind: "item" } & WorkflowItem)
  | { kind: "event"; message: string; level: (typeof EVENT_LEVELS)[number]; data?: unknown };
