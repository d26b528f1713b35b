// Follows runs on Temporal to their ends, and puts their questions, and those of the runs below them, to an approver.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../../guest-types/errors.js";
import { unlessAborted } from "../../../platform/async.js";
import { QUESTION_SIGNAL } from "../../../platform/temporal/contract.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import type { StoredQuestion } from "../../journal/remote/records.js";
import {
  AnsweredInView,
  type ApprovalAnswer,
  type ApprovalRequest,
  type Approve,
  CannotAsk,
} from "../../model/approval.js";
import { answerAdvice, printableRequest } from "../../render/approval.js";
import { LastingAnswers, sendAnswer } from "./answers.js";

const RETRY_MS = 1000;
const QUESTION_CHECK_MS = 1000;
/** However many runs are polled, there is about this long between two requests. */
export const LOOK_GAP_MS = 50;

type Look = { isRunning: boolean; question?: StoredQuestion; root: string };

function waitingNotice(id: string, { id: questionId, request }: StoredQuestion): string {
  const { title, lines } = printableRequest(request);
  const advice = `\`fabric-exec runs show ${id}\` shows it in full. ${answerAdvice(id, questionId)}`;
  return [`Run ${id} waits for an answer: ${title}`, ...lines.map((line) => `  ${line}`), advice].join("\n");
}

export interface FollowedRuns {
  /** Copies a run, and gives its open question and the first run above it. */
  look(id: string): Promise<Look>;
  /** Without it, questions are left alone. */
  approve?: Approve;
  /** Makes a question wait for those before it. Without it, all are asked at once. */
  inTurn?<Answer>(request: ApprovalRequest, ask: () => Promise<Answer>): Promise<Answer>;
  onNotice(message: string): void;
}

export class Follower {
  readonly #closing = new AbortController();
  readonly #followed = new Map<string, { ended: Promise<void>; readers: number; stop: AbortController }>();
  /** For each run, the question that was last offered. */
  readonly #offered = new Map<string, string>();
  /** By the first run of a fan-out, so that one lasting answer serves all its runs. */
  readonly #lasting = new Map<string, LastingAnswers>();
  #openCount = 0;
  #lastTrouble = "";

  constructor(
    private readonly workflows: RunWorkflows<unknown>,
    private readonly runs: FollowedRuns,
  ) {
    setMaxListeners(0, this.#closing.signal);
  }

  /** Resolves once the journal has the run's end. While the server is away, it keeps trying. */
  async follow(id: string, signal?: AbortSignal): Promise<void> {
    const stop = new AbortController();
    const followed = this.#followed.get(id) ?? { ended: this.#untilEnded(id, stop.signal), readers: 0, stop };
    this.#followed.set(id, followed);
    followed.readers++;
    try {
      await (signal ? unlessAborted(followed.ended, signal) : followed.ended);
    } finally {
      if (--followed.readers === 0) {
        this.#followed.delete(id);
        followed.ended.catch(() => {});
        followed.stop.abort();
      }
    }
  }

  /** Puts a run's question to the approver, unless that was done already. It never rejects. */
  async offer(id: string, stop?: AbortSignal, seen?: Look): Promise<void> {
    const { approve, inTurn = (_, ask) => ask() } = this.runs;
    const done = new AbortController();
    const signal = AbortSignal.any([done.signal, this.#closing.signal, ...(stop ? [stop] : [])]);
    try {
      const { question, root } = seen ?? (await this.runs.look(id));
      if (!approve || !question || this.#offered.get(id) === question.id) return;
      this.#offered.set(id, question.id);
      const lasting = this.#lasting.get(root) ?? new LastingAnswers();
      this.#lasting.set(root, lasting);
      const { request } = question;
      // A lasting answer is noted before the next question has its turn, so that one is not asked.
      const asking = inTurn(request, async () => {
        signal.throwIfAborted();
        const given =
          lasting.find(request) ??
          ((await unlessAborted(Promise.resolve(approve(request, { signal })), signal)) || "deny");
        if (given !== "nobody" && !lasting.find(request)) lasting.add(request, given);
        return given;
      }).catch((error) => (error instanceof CannotAsk ? "nobody" : "deny"));
      this.#openCount++;
      const answer = await Promise.race([asking, this.#untilSettledElsewhere(id, question, lasting, signal)]).finally(
        () => this.#openCount--,
      );
      // An approver may answer a withdrawn prompt with a denial that the user never gave.
      if (answer === undefined || signal.aborted) return;
      if (answer === "nobody") return this.runs.onNotice(waitingNotice(id, question));
      await sendAnswer(this.workflows, id, { question: question.id, answer });
    } catch (error) {
      this.#offered.delete(id);
      if (!signal.aborted) this.#report(error);
    } finally {
      // Whoever follows the run next is asked again.
      if (stop?.aborted) this.#offered.delete(id);
      done.abort(Object.assign(new AnsweredInView(), { message: "The question is no longer open." }));
    }
  }

  close(): void {
    this.#closing.abort();
  }

  /** Gives an answer to another run's question that covers this one, or undefined once the question has gone. */
  async #untilSettledElsewhere(
    id: string,
    { id: questionId, request }: StoredQuestion,
    lasting: LastingAnswers,
    signal: AbortSignal,
  ): Promise<ApprovalAnswer | undefined> {
    for (let lookedAt = Date.now(); !lasting.find(request); ) {
      await sleep(QUESTION_CHECK_MS, undefined, { signal });
      if (Date.now() - lookedAt < this.#openCount * LOOK_GAP_MS) continue;
      lookedAt = Date.now();
      const now = await this.runs.look(id).catch(() => undefined);
      if (now && now.question?.id !== questionId) return undefined;
    }
    return lasting.find(request);
  }

  async #untilEnded(id: string, stop: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([stop, this.#closing.signal]);
    const onQuestion = (asker: string): void => void this.offer(asker, stop);
    for (;;) {
      try {
        await this.workflows.untilClosed(id, signal, this.runs.approve && [QUESTION_SIGNAL, onQuestion]);
        if (!(await this.runs.look(id)).isRunning) return;
      } catch (error) {
        signal.throwIfAborted();
        this.#report(error);
      }
      await sleep(RETRY_MS, undefined, { signal });
    }
  }

  #report(error: unknown): void {
    if (errorMessage(error) !== this.#lastTrouble) this.runs.onNotice(errorMessage(error));
    this.#lastTrouble = errorMessage(error);
  }
}
