import { readFileSync, renameSync } from "node:fs";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import type { Owners } from "../../../platform/locks/owners.js";
import { tryOr } from "../../../platform/try-or.js";
import type { Home } from "../../config/home.js";
import { QuestionFolder } from "../../gate/approval/live-view/question-folder.js";
import type { ApprovalAnswer } from "../../model/approval.js";
import type { Question } from "./types.js";

const noLongerOpen = (): FabricError =>
  new FabricError(
    "unknown_question",
    "That question is no longer open: it was answered already, or its call has ended.",
  );

/** The questions of all the project's processes. Until `close`, a call with nobody else to ask waits for an answer here. */
export class OpenQuestions {
  readonly #folder: QuestionFolder;
  readonly #owner: Owners;
  #id: string | undefined;
  #isClosed = false;
  /** A question never changes, so its file is read once. */
  #known = new Map<string, Question>();

  constructor(home: Home) {
    this.#folder = new QuestionFolder(home);
    this.#owner = this.#folder.newOwner();
    try {
      // Another view that closes just now may remove the empty folder.
      if (!tryOr(() => this.#markOpen(), undefined)) this.#markOpen();
    } catch (error) {
      this.close();
      const { reason, remedy } = home.explain(error);
      throw new FabricError("journal_unavailable", `The live view cannot take questions: ${reason}.`, {
        hint: `The user can ${remedy}, or choose another folder with FABRIC_EXEC_HOME.`,
      });
    }
  }

  /** Oldest first. */
  list(): Question[] {
    if (this.#isClosed) return [];
    // The user may have removed the folder.
    tryOr(() => this.#markOpen(), undefined);
    const questions = this.#folder.ownersOf("question").flatMap((id) => this.#known.get(id) ?? this.#read(id) ?? []);
    this.#known = new Map(questions.map((question) => [question.id, question]));
    return questions.sort((a, b) => a.askedAt - b.askedAt);
  }

  answer(id: string, answer: ApprovalAnswer): void {
    const offered = this.list()
      .find((question) => question.id === id)
      ?.answers.map((one) => one.answer);
    if (!offered) throw noLongerOpen();
    if (!offered.includes(answer)) {
      const message = `That question does not offer ${JSON.stringify(answer)}. Its answers are ${offered.join(", ")}.`;
      throw new FabricError("invalid_arguments", message);
    }
    try {
      renameSync(this.#folder.file(id, "question"), this.#folder.file(id, answer));
    } catch (error) {
      throw errorCode(error) === "ENOENT" ? noLongerOpen() : error;
    }
    this.#folder.wake(id);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#folder.release(this.#owner);
    for (const id of this.#folder.ownersOf("question")) this.#folder.wake(id);
  }

  #markOpen(): string {
    const id = this.#owner.self();
    if (id !== this.#id) this.#folder.write(id, "view", "");
    this.#id = id;
    return id;
  }

  /** Gives undefined if the question has gone since the folder was listed. */
  #read(id: string): Question | undefined {
    return tryOr(() => JSON.parse(readFileSync(this.#folder.file(id, "question"), "utf8")), undefined);
  }
}
