// Prewalk: the session's model explores and makes the first change, and then an executor finishes the work.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../../guest-types/errors.js";
import { spell } from "../../../platform/declarations/wording.js";
import { realLocation } from "../../../platform/fs/paths.js";
import { escapeControls } from "../../../platform/terminal.js";
import { tryOr } from "../../../platform/try-or.js";
import type { TurnConclusion } from "../../../providers/agents/model/runner.js";
import { Home } from "../../config/home.js";
import type { Outcome } from "../../model/outcome.js";
import type { Fabric } from "../../wiring/fabric-types.js";
import { notify } from "../pi-host.js";
import { watchChanges } from "./changes.js";
import { PLAN_CALL, planProvider } from "./plan.js";
import { keyOf, type PrewalkState, readState, selectModel, switchBack, writeState } from "./state.js";

type Executor = NonNullable<PrewalkState["armed"]>;

const MAX_PLAN_REQUESTS = 2;
const EXECUTE = "Finish the work that has been started: make the remaining changes, verify them, and then report.";
const VERIFY = "Verify its work, fix only what is wrong, and then report.";
const ON_RETURN = {
  requestedBy: "prewalk",
  instructions: "Keep the user's request, the files that changed, how they were verified, and what is left.",
};

const hidden = (content: string) => ({ customType: "pi-fabric-prewalk", content });

export class Prewalk {
  #state: PrewalkState;
  #plan: string | undefined;
  #planRequests = 0;
  /** The last tool call of this turn that changed a file or gave the plan. */
  #trigger: string | undefined;
  #hasChanged = false;
  /** The executor that has taken over in this run. */
  #fired: Executor | undefined;
  #removeProvider: (() => void) | undefined;

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly ctx: ExtensionContext,
    readonly fabric: Fabric,
    private readonly handOff: (afterSuccess: string) => Promise<TurnConclusion>,
  ) {
    this.#state = readState(ctx);
    this.#show();
  }

  get state(): Readonly<PrewalkState> {
    return this.#state;
  }

  /** Why prewalk cannot work with the settings in force, if it cannot. */
  get obstacle(): string | undefined {
    if (this.fabric.config.schema.mode === "enforce") return 'Prewalk is off while schema.mode is "enforce".';
    if (this.fabric.config.pi.declareTools)
      return "Prewalk sees only programs, so it needs pi.declareTools to be false.";
    return undefined;
  }

  get #planCall(): string {
    return spell(this.fabric.config.executor.kernel, PLAN_CALL);
  }

  get compactionOnReturn(): typeof ON_RETURN | undefined {
    return this.#state.switched && this.fabric.config.prewalk.compactOnReturn ? ON_RETURN : undefined;
  }

  arm(executor: Executor): void {
    [this.#plan, this.#planRequests, this.#hasChanged] = [undefined, 0, false];
    this.update({ armed: executor });
    const content = `Another model will finish this task after your first change to a file. Explore first. Before that change, or with it, ${this.#planCall}`;
    if (this.#removeProvider) this.pi.sendMessage({ ...hidden(content), display: false }, { triggerTurn: false });
  }

  disarm(): void {
    if (this.#state.armed) this.update({ armed: undefined });
  }

  /** Disarms, and takes the session back from the executor. */
  async cancel(change: PrewalkState = {}): Promise<void> {
    const content = "The user has turned prewalk off. Do all of the work yourself, without prewalk.plan.";
    if (this.#removeProvider) this.pi.sendMessage({ ...hidden(content), display: false }, { triggerTurn: false });
    this.#fired = undefined;
    this.update({ armed: undefined, ...change });
    await this.settle();
  }

  async watch(toolCallId: string, exec: () => Promise<Outcome>): Promise<Outcome> {
    if (!this.#state.armed) return exec();
    const ownFolders = [new Home({ cwd: this.fabric.cwd }).path, this.ctx.sessionManager.getSessionDir()];
    const hasChanged = await watchChanges(this.fabric, ownFolders.map(realLocation));
    const outcome = await exec();
    const isChange = await hasChanged(outcome);
    this.#hasChanged ||= isChange;
    if (isChange || outcome.calls.some(({ ref, outcome }) => ref === "prewalk.plan" && outcome === "succeeded"))
      this.#trigger = toolCallId;
    return outcome;
  }

  async endTurn(): Promise<{ toolCallId: string; conclusion: TurnConclusion } | undefined> {
    const [toolCallId, { armed }] = [this.#trigger, this.#state];
    this.#trigger = undefined;
    if (!toolCallId || !armed || !this.#hasChanged || this.ctx.signal?.aborted || this.obstacle) return undefined;
    if (this.#removeProvider && !this.#plan && this.#planRequests++ < MAX_PLAN_REQUESTS)
      return { toolCallId, conclusion: { message: hidden(`Before any further change, ${this.#planCall}`) } };
    const task = this.#plan ? `${EXECUTE} Follow every step of this plan.\n\n${this.#plan}` : EXECUTE;
    this.#fired = armed;
    this.disarm();
    const conclusion = await this.#fire(armed, task).catch((error) => {
      this.#fired = undefined;
      notify(this.ctx, `Prewalk did not switch to ${armed.model}. ${errorMessage(error)}`, "warning");
      return { message: hidden(`No other model can take over. ${EXECUTE}`) };
    });
    return { toolCallId, conclusion };
  }

  async settle(): Promise<void> {
    const fired = this.#fired;
    [this.#fired, this.#hasChanged, this.#planRequests] = [undefined, false, 0];
    this.#state = await switchBack(this.pi, this.ctx, this.#state);
    if (fired && this.fabric.config.prewalk.alwaysRearm) this.arm(fired);
    this.#show();
  }

  async #fire(executor: Executor, task: string): Promise<TurnConclusion> {
    const { pi, ctx, fabric } = this;
    if (fabric.config.prewalk.mode === "trajectory") {
      await fabric.call("agents.handoff", { ...executor, task, name: "prewalk" }, { signal: ctx.signal });
      return this.handOff(VERIFY);
    }
    const thinking = pi.getThinkingLevel();
    // The way back is stored first, in case Pi is killed.
    this.update({ switched: { to: executor.model, from: keyOf(ctx.model), thinking } });
    if (await selectModel(pi, ctx, executor.model, executor.thinking ?? thinking)) return { message: hidden(task) };
    this.update({ switched: undefined });
    throw new Error("Pi has no credentials for it.");
  }

  update(change: PrewalkState): void {
    this.#state = { ...this.#state, ...change };
    writeState(this.pi, this.#state);
    this.#show();
  }

  /** Keeps the status line and the `prewalk` provider in step with the state. */
  #show(): void {
    const { armed, switched } = this.#state;
    const status = switched ? `${switched.to} is finishing` : armed && `armed for ${armed.model}`;
    this.ctx.ui.setStatus("fabric-prewalk", status && escapeControls(`prewalk: ${status}`));
    if (armed && this.fabric.config.prewalk.requirePlan) {
      const provider = planProvider((plan) => (this.#plan = plan));
      // A user's own provider of this name stays, and no plan is asked for then.
      this.#removeProvider ??= tryOr(() => this.fabric.register(provider), undefined);
    } else {
      this.#removeProvider?.();
      this.#removeProvider = undefined;
    }
  }
}
