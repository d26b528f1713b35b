import { existsSync } from "node:fs";
import type { Owners } from "../../../../platform/locks/owners.js";
import { SignalListener } from "../../../../platform/locks/signals.js";
import type { ApprovalAnswer, ApprovalRequest } from "../../../model/approval.js";
import { labelledAnswers, printableRequest } from "../../../render/approval.js";
import type { QuestionFolder } from "./question-folder.js";

/** A question that the project's views list until it is withdrawn or answered. */
export class PostedQuestion {
  readonly #owner: Owners;
  readonly #id: string;
  readonly #offered: ApprovalAnswer[];
  readonly #listener: SignalListener | undefined;

  /** `onChange` is called when a view may have answered or closed. */
  constructor(
    private readonly folder: QuestionFolder,
    request: ApprovalRequest,
    askedAt: number,
    onChange: () => void,
  ) {
    const { runId, agent } = request;
    const answers = labelledAnswers(request);
    this.#offered = answers.map(({ answer }) => answer);
    this.#owner = folder.newOwner();
    try {
      this.#id = this.#owner.self();
      this.#listener = new SignalListener(folder.file(this.#id, "signal"), onChange);
      const question = { id: this.#id, runId, agent, askedAt, ...printableRequest(request), answers };
      folder.write(this.#id, "question", JSON.stringify(question));
    } catch (error) {
      this.#close();
      throw error;
    }
  }

  get isListed(): boolean {
    return existsSync(this.folder.file(this.#id, "question"));
  }

  /** Gives the answer if a view was first. */
  withdraw(): ApprovalAnswer | undefined {
    const answer = this.folder.withdraw(this.#id, this.#offered);
    this.#close();
    return answer;
  }

  #close(): void {
    this.#listener?.close();
    this.folder.release(this.#owner);
  }
}
