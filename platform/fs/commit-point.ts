/** The one step of a change after which it counts as made. It is never taken once the call is aborted. */
export class CommitPoint {
  #isMade: boolean | Promise<boolean> = false;

  constructor(private readonly signal: AbortSignal) {}

  /** The answer is final once the signal has aborted. It is a promise while the step is under way. */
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
