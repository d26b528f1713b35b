// A worker's question is an entry in its run's log, and the answer is a signal to the run's workflow.
import { setTimeout as sleep } from "node:timers/promises";
import { ANSWER_SIGNAL } from "../../../platform/temporal/contract.js";
import type { RunWorkflows } from "../../../platform/temporal/workflows.js";
import { jsonDigest } from "../../../platform/values/json-digest.js";
import type { StoredQuestion } from "../../journal/remote/records.js";
import type { ApprovalAnswer, ApprovalRequest } from "../../model/approval.js";

const ANSWER_CHECK_MS = 200;

export interface AnswerState {
  /** The id of the question that waits. */
  question: string | undefined;
  answerCount: number;
  lastingAnswers: string[];
}

type SignalledAnswer = { question: string; answer: ApprovalAnswer };

function keyOf({ ref, outside, choices }: ApprovalRequest, answer: ApprovalAnswer): string {
  return jsonDigest([ref, outside, choices.find((choice) => choice.answer === answer)]).slice(0, 32);
}

/** The answers that cover more than one call. They outlast the Fabric that asked, so they are given again from here. */
export class LastingAnswers {
  constructor(readonly keys: string[] = []) {}

  add(request: ApprovalRequest, answer: ApprovalAnswer): void {
    const isLasting = request.choices.some((choice) => choice.answer === answer);
    if (isLasting) this.keys.push(keyOf(request, answer));
  }

  find(request: ApprovalRequest): ApprovalAnswer | undefined {
    if (request.mayBeDeniedBy) return undefined;
    return request.choices.find(({ answer }) => this.keys.includes(keyOf(request, answer)))?.answer;
  }
}

export async function sendAnswer(workflows: RunWorkflows<unknown>, id: string, sent: SignalledAnswer): Promise<void> {
  await workflows.signal(id, ANSWER_SIGNAL, await workflows.seal(id, sent));
}

/** The first answer wins. One that cannot be opened was not sent with the run's key. */
export async function answerTo(
  workflows: RunWorkflows<unknown>,
  id: string,
  question: string,
): Promise<ApprovalAnswer | undefined> {
  for (const sealed of await workflows.signals(id, ANSWER_SIGNAL)) {
    const sent = await workflows.open<SignalledAnswer>(id, sealed).catch(() => undefined);
    if (sent?.question === question) return sent.answer;
  }
  return undefined;
}

/** The approver of one attempt. */
export class WorkerQuestions {
  /** A question is open, and no answer had come when the history was last read. */
  isUnanswered = false;
  readonly #lasting: LastingAnswers;
  #answerCount: number;
  #open: string | undefined;
  /** The last attempt's question stays listed while this one replays its way to it. */
  #inherited: string | undefined;

  constructor(
    private readonly workflows: RunWorkflows<unknown>,
    private readonly id: string,
    { question, answerCount = 0, lastingAnswers }: Partial<AnswerState>,
    private readonly post: (question: StoredQuestion) => Promise<void>,
  ) {
    this.#inherited = question;
    this.#answerCount = answerCount;
    this.#lasting = new LastingAnswers(lastingAnswers);
  }

  get state(): AnswerState {
    return {
      question: this.#open ?? this.#inherited,
      answerCount: this.#answerCount,
      lastingAnswers: this.#lasting.keys,
    };
  }

  forgetInherited(): void {
    this.#inherited = undefined;
  }

  async ask(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer> {
    const lasting = this.#lasting.find(request);
    if (lasting) return lasting;
    // With the count, an answer is good for one call only. With the digest, it is void if the diff has changed.
    const id = `${this.#answerCount}-${jsonDigest(request).slice(0, 32)}`;
    const isPosted = id === this.#inherited;
    this.forgetInherited();
    this.#open = id;
    try {
      let answer = await answerTo(this.workflows, this.id, id);
      if (!answer && !isPosted) await this.post({ id, request });
      for (; !answer; answer = await answerTo(this.workflows, this.id, id)) {
        this.isUnanswered = true;
        await sleep(ANSWER_CHECK_MS, undefined, { signal });
      }
      this.#answerCount++;
      this.#lasting.add(request, answer);
      return answer;
    } finally {
      this.#open = undefined;
      this.isUnanswered = false;
    }
  }
}
