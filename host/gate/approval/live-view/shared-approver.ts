// Puts a question to the host's own approver and to the project's live views. The first answer wins.
import { errorMessage } from "../../../../guest-types/errors.js";
import { onAbort } from "../../../../platform/async.js";
import {
  AnsweredInView,
  type ApprovalAnswer,
  type ApprovalRequest,
  type Approve,
  CannotAsk,
} from "../../../model/approval.js";
import { PostedQuestion } from "./posted-question.js";
import type { QuestionFolder } from "./question-folder.js";

/** An approver that answers within this time is not a person, and no view learns of its question. */
const QUICK_ANSWER_MS = 50;
/** A view that opens, or is killed, sends no signal. */
const VIEW_CHECK_MS = 200;
const WAITING = "A call needs approval, and waits for an answer in the live view.";

export class SharedApprover {
  readonly #notices = new Set<string>();

  /** Without `views`, only the own approver is asked. */
  constructor(
    private readonly views: QuestionFolder | undefined,
    private readonly own: Approve | undefined,
    private readonly onNotice: (message: string) => void,
  ) {}

  /** Whether a call has ever waited with only a view to answer it. */
  get hasReliedOnView(): boolean {
    return this.#notices.has(WAITING);
  }

  canAsk(): boolean {
    return this.own !== undefined || this.views?.hasOpenView() === true;
  }

  ask(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalAnswer | "nobody"> {
    const askedAt = Date.now();
    const ownPrompt = new AbortController();
    // The own approver may change its copy, and a view must show what would run.
    const ownRequest = this.own && structuredClone(request);
    return new Promise((resolve, reject) => {
      let posted: PostedQuestion | undefined;
      let isSettled = false;
      /** Set once only a view can answer. It settles as the own approver did. */
      let giveUp: (() => void) | undefined;
      let timer = setTimeout(() => check(), QUICK_ANSWER_MS).unref();

      const withdraw = (): void => {
        clearTimeout(timer);
        const answer = posted?.withdraw();
        posted = undefined;
        if (!answer) return;
        isSettled = true;
        resolve(answer);
        ownPrompt.abort(new AnsweredInView());
      };
      const settle = (how: () => void): void => {
        withdraw();
        isSettled = true;
        how();
      };
      const check = (): void => {
        clearTimeout(timer);
        const hasView = !isSettled && this.views?.hasOpenView();
        if (!hasView || !posted?.isListed) withdraw();
        if (isSettled) return;
        if (hasView) posted ??= this.#post(request, askedAt, check);
        timer = setTimeout(check, VIEW_CHECK_MS);
        if (!giveUp) timer.unref();
        else if (!posted) settle(giveUp);
        else this.#notifyOnce(WAITING);
      };
      const leaveToViews = (how: () => void): void => {
        giveUp = how;
        check();
      };

      onAbort(signal, () => {
        settle(() => reject(signal.reason));
        ownPrompt.abort(signal.reason);
      });
      const asking = async () =>
        this.own && ownRequest ? this.own(ownRequest, { signal: ownPrompt.signal }) : "nobody";
      asking().then(
        (answer) => (answer === "nobody" ? leaveToViews : settle)(() => resolve(answer)),
        (error) => (error instanceof CannotAsk ? leaveToViews : settle)(() => reject(error)),
      );
    });
  }

  #post(request: ApprovalRequest, askedAt: number, onChange: () => void): PostedQuestion | undefined {
    try {
      return this.views && new PostedQuestion(this.views, request, askedAt, onChange);
    } catch (error) {
      this.#notifyOnce(`A question cannot be shown in the live view: ${errorMessage(error)}`);
      return undefined;
    }
  }

  #notifyOnce(message: string): void {
    if (this.#notices.has(message)) return;
    this.#notices.add(message);
    this.onNotice(message);
  }
}
