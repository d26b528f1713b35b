import type { Usage } from "../usage.js";

/** Work of a provider's own that other agents can see and stop. */
export interface WorkRegistration {
  id: string;
  label: string;
  /** The work goes on when the program that started it is cancelled. */
  detached?: boolean;
  stop(reason: string): { confirmed: boolean } | Promise<{ confirmed: boolean }>;
  steer?(message: string, data?: unknown): unknown;
  followUp?(message: string, data?: unknown): unknown;
}

export interface RegisteredWork {
  readonly ref: string;
  update(progress: { phase?: string; message?: string; usage?: Usage }): void;
  settle(ending: { status: "completed" | "failed" | "stopped"; summary?: string }): void;
  dispose(): void;
}
