// The handlers of `state.*`.

import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { runCheck } from "../../platform/process/run-check.js";
import { suggestName } from "../../platform/values/nearest-name.js";
import { checkClaims } from "./evidence.js";
import { type StateHome, StateLog } from "./log.js";
import type * as Schemas from "./schemas.js";

const RECENT = 5;

const labelsOf = (transitions: Schemas.Transition[]): string[] => [...new Set(transitions.map(({ label }) => label))];

export class StateHandlers {
  readonly log: StateLog;

  constructor(
    private readonly home: StateHome,
    warn: (error: unknown) => void,
  ) {
    this.log = new StateLog(home, warn);
  }

  async transition(
    input: Schemas.TransitionInput,
    context: CallContext,
  ): Promise<Record<"event" | "head", Schemas.Transition>> {
    const { log } = this;
    const { label, to, summary, evidence = [], tags = [], kind = "state", force } = input;
    const counter = input.complexity && (await import("./complexity.js"));
    const measured = (await counter?.measure(input.complexity?.files ?? [], log.counts(), context)) ?? [];
    const head = await this.#write(context, () => {
      const { to: at } = log.latest("transition", 1)[0] ?? {};
      const { from = at } = input;
      const isOutOfTurn = at !== undefined && from !== at;
      if (isOutOfTurn && !force)
        throw new FabricError(
          "version_conflict",
          `The head is at ${JSON.stringify(at)}, not ${JSON.stringify(from)}.`,
          {
            hint: inBoth("See state.get(), and go on from there or pass `force: true`."),
          },
        );
      const complexity = counter?.compare(measured, log.counts());
      if (complexity && complexity.netDelta < 0 && evidence.length === 0)
        throw new FabricError(
          "invalid_arguments",
          `The files have ${-complexity.netDelta} fewer decision points, and there is no \`evidence\`.`,
          {
            hint: "Give a command which shows that they still behave as before.",
          },
        );
      if (this.#isInWorkspace(context)) for (const { file, count } of measured) log.setCount(file, count);
      return log.append("transition", {
        label,
        from,
        to,
        summary,
        evidence,
        tags,
        kind,
        complexity,
        forced: isOutOfTurn || undefined,
      });
    });
    return { event: head, head };
  }

  get(): Schemas.Summary {
    const { log } = this;
    const transitions = log.transitions({}, 20);
    const head = transitions.at(-1) ?? null;
    const certifications = log.latest("certification", Number.POSITIVE_INFINITY);
    const deciding = certifications.findLast(
      ({ certificationStatus, transitions }) =>
        certificationStatus === "failed" || (head && transitions.includes(head.sequence)),
    );
    const counts = [...log.counts().values()];
    const { sequence: _, ...goal } = log.latest("goal", 1)[0] ?? {};
    return {
      head,
      goal: "check" in goal ? goal : null,
      complexity: {
        files: counts.length,
        decisionPoints: counts.reduce((sum, count) => sum + count, 0),
        lastNetDelta: log.lastMeasured()?.complexity?.netDelta ?? 0,
      },
      certification: {
        current: deciding?.certificationStatus === "certified" ? deciding : null,
        recent: certifications.slice(-RECENT),
      },
      recentLabels: labelsOf(transitions.reverse()).slice(0, RECENT),
    };
  }

  history({ limit = 20, ...filter }: Schemas.HistoryInput): Schemas.History {
    const transitions = this.log.transitions(filter, limit);
    const shown = new Set(transitions.map(({ sequence }) => sequence));
    const certifications = this.log
      .latest("certification", Number.POSITIVE_INFINITY)
      .filter((certification) => certification.transitions.some((sequence) => shown.has(sequence)));
    return { transitions, labels: labelsOf(transitions), certifications };
  }

  async verify(
    { labels, includeArchived, timeoutMs }: Schemas.VerifyInput,
    context: CallContext,
  ): Promise<Schemas.Verification> {
    const claims = labels ? this.#labelled(labels, includeArchived) : this.log.latest("transition", 1);
    const verification = await checkClaims(claims, timeoutMs, context);
    if (claims.length === 0 || !this.#isInWorkspace(context)) return verification;
    // Output is not stored, since reading the log needs less approval than running a command.
    const { certificationStatus, failures, evidenceDigest, resultDigest } = verification;
    const transitions = claims.map(({ sequence }) => sequence);
    const certificate = await this.#write(context, () =>
      this.log.append("certification", { certificationStatus, transitions, failures, evidenceDigest, resultDigest }),
    );
    return verification.certified ? { ...verification, certificate } : verification;
  }

  async setGoal(input: Omit<Schemas.Goal, "createdAt">, context: CallContext): Promise<Schemas.Goal> {
    const { createdAt } = await this.#write(context, () => this.log.append("goal", input));
    return { ...input, createdAt };
  }

  checkGoal(timeoutMs: number | undefined, context: CallContext): Promise<Schemas.GoalResult> {
    const [goal] = this.log.latest("goal", 1);
    if (!goal)
      throw new FabricError("invalid_arguments", "No goal is set.", {
        hint: inBoth("Call state.goal({check}) first."),
      });
    return runCheck(goal.check, timeoutMs, context);
  }

  async complexity(files: string[] | undefined, context: CallContext): Promise<Schemas.Complexity> {
    const { compare, measure } = await import("./complexity.js");
    const counts = this.log.counts();
    return compare(await measure(files ?? [...counts.keys()], counts, context), counts);
  }

  /** A child in another folder, such as a worktree, sees other files than those that the log is about. */
  #isInWorkspace({ cwd }: CallContext): boolean {
    return cwd === this.home.workspace;
  }

  #labelled(labels: string[], includeArchived: boolean | undefined): Schemas.Transition[] {
    const transitions = this.log.transitions({ includeArchived });
    const known = new Set(labelsOf(transitions));
    const unknown = labels.find((label) => !known.has(label));
    if (unknown !== undefined)
      throw new FabricError(
        "invalid_arguments",
        `No ${includeArchived ? "" : "active "}transition has the label ${JSON.stringify(unknown)}.`,
        {
          hint: suggestName(unknown, [...known], "The labels are"),
        },
      );
    const wanted = new Set(labels);
    return transitions.filter(({ label }) => wanted.has(label));
  }

  async #write<Result>({ signal }: CallContext, work: () => Result): Promise<Result> {
    const result = await this.log.change(work, signal);
    await this.log.sync();
    return result;
  }
}
