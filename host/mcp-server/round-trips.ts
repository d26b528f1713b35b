// From revision 2026-07-28 on, a server cannot send a request. It answers a call with a question, and the client sends
// the call again with the reply. The program waits here meanwhile: it is not run a second time.
import { randomUUID } from "node:crypto";
import { type InputRequiredResult, inputRequired, type ServerContext } from "@modelcontextprotocol/server";
import { type ApprovalRequest, CannotAsk } from "../model/approval.js";
import type { Outcome } from "../model/outcome.js";
import { type Answer, answerOf, formFor } from "./elicitation.js";
import type { ToolCall } from "./tool-call.js";

/** A client that drops a call between its requests has no way to say so. */
const REPLY_TIMEOUT_MS = 30 * 60_000;
/** The official client gives up on a call after this many, and the run's outcome would be lost. */
const MAX_QUESTIONS_PER_CALL = 10;
const KEY = "approval";

interface Question {
  request: ApprovalRequest;
  resolve(answer: Answer): void;
  reject(error: Error): void;
}

export class RoundTrips {
  readonly #unasked = new Set<Question>();
  readonly #asked = new Map<string, { call: ToolCall; question: Question; expiry: NodeJS.Timeout }>();
  /** The calls that have no outcome yet, each with the function that wakes its open request. */
  readonly #calls = new Map<ToolCall, () => void>();

  /** A background run's question waits for the next call, whichever that is. */
  ask(request: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const question = { request, resolve, reject };
      this.#unasked.add(question);
      signal.addEventListener("abort", () => this.#unasked.delete(question));
      for (const wake of this.#calls.values()) wake();
    });
  }

  /** Passes on the reply in a repeated request, and returns the call that the request continues. */
  resume(state: string, { inputResponses }: ServerContext["mcpReq"]): ToolCall | undefined {
    const asked = this.#asked.get(state);
    if (!asked) return undefined;
    this.#asked.delete(state);
    clearTimeout(asked.expiry);
    asked.question.resolve(answerOf(inputResponses?.[KEY], asked.question.request));
    return asked.call;
  }

  /** Resolves with a call's outcome, or with the next question to ask before it. */
  async next(call: ToolCall): Promise<Outcome | InputRequiredResult> {
    for (;;) {
      const woken = new Promise<void>((wake) => this.#calls.set(call, wake));
      const question = [...this.#unasked].find(({ request }) => this.#mayAskOn(call, request.runId));
      if (question) {
        this.#unasked.delete(question);
        if (call.questionsAsked++ < MAX_QUESTIONS_PER_CALL) return this.#send(question, call);
        const limit = `one call can carry only ${MAX_QUESTIONS_PER_CALL} questions; resume the run to go on`;
        question.reject(new CannotAsk(limit));
      }
      const outcome = await Promise.race([call.outcome, woken]);
      if (!outcome) continue;
      this.#forget(call);
      return outcome;
    }
  }

  #mayAskOn(call: ToolCall, runId: string): boolean {
    if (call.cancelled) return false;
    if (call.runId === runId) return true;
    return (
      call.questionsAsked < MAX_QUESTIONS_PER_CALL && ![...this.#calls.keys()].some((other) => other.runId === runId)
    );
  }

  #forget(call: ToolCall): void {
    this.#calls.delete(call);
    for (const wake of this.#calls.values()) wake();
  }

  #send(question: Question, call: ToolCall): InputRequiredResult {
    const requestState = randomUUID();
    const expiry = setTimeout(() => {
      this.#asked.delete(requestState);
      call.cancel();
      question.reject(new Error("no reply came"));
      this.#forget(call);
    }, REPLY_TIMEOUT_MS).unref();
    this.#asked.set(requestState, { call, question, expiry });
    return inputRequired({ requestState, inputRequests: { [KEY]: inputRequired.elicit(formFor(question.request)) } });
  }
}
