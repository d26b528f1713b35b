/** Guards the atomic step that makes a change take effect. That step never starts once the call is aborted. */
export class CommitPoint {
  #isMade: boolean | Promise<boolean> = false;

  constructor(private readonly signal: AbortSignal) {}

  /** Whether the change took effect: a promise while the step runs, and final once the signal has aborted. */
  readonly isMade = (): boolean | Promise<boolean> => this.#isMade;

  /** `step` either makes the whole change or fails having made none of it. */
  readonly commit = async (step: () => Promise<void> | void): Promise<void> => {
    this.signal.throwIfAborted();
    const running = step();
    this.#isMade =
      running?.then(
        () => true,
        () => false,
      ) ?? true;
    await running;
  };
}
