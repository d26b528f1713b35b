/** The indexes into the array that a worker shares with the host. */
export const SharedIndex = {
  /** The run whose turn it is, or 0. */
  running: 0,
  /** How many turns have begun. */
  turns: 1,
  /** How many messages the host has posted. */
  posted: 2,
  /** The run that has the worker to itself, or 0. What is still queued for others is skipped. */
  reservedFor: 3,
  /** 1 once the host is ending the worker. */
  isEnding: 4,
  /** 1 once a program here has grown so large that the worker is not worth keeping. */
  hasGrown: 5,
} as const;

export interface WorkerSetup {
  /** The folder that holds the engine and the guest's image. */
  assets: string;
  shared: Int32Array;
  memoryLimitBytes: number;
}
