import type {
  ExtensionCommandContext,
  ExtensionContext,
  ToolDefinition,
  ToolLoadout,
  ToolLoadoutChanges,
} from "@earendil-works/pi-coding-agent";
import type { Provider } from "../../guest-types/action.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { tryOr } from "../../platform/try-or.js";
import type { ParentSession } from "../../providers/agents/dependencies.js";
import { slotOf } from "../../providers/agents/handoff/slot.js";
import { parseInput } from "../model/input.js";
import type { Outcome, RunEvent } from "../model/outcome.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { toolContent } from "../wiring/tool.js";
import { askInPi } from "./approval.js";
import { Boundaries } from "./boundaries.js";
import { childCallChecker } from "./child-calls.js";
import { hiddenTools } from "./code-mode.js";
import { completions, runCommand } from "./command.js";
import { Compactions } from "./compact.js";
import { CoreTools } from "./core-tools.js";
import { Dispatcher, type ParentCall } from "./dispatcher.js";
import type { Fallback } from "./fallback.js";
import { haltTest, idleTest } from "./idle.js";
import { LateResults } from "./late-results.js";
import { openFabric, shellSettings } from "./open-fabric.js";
import { parentSession } from "./parent-session.js";
import { Peers, participantOptions } from "./peers.js";
import { keepingActiveTools, notify, type PiHost } from "./pi-host.js";
import { readState } from "./prewalk/state.js";
import { ProviderSync } from "./provider-sync.js";
import { Trace } from "./trace.js";

const SKILL_COMMANDS = { typescript: "skill:fabric-exec", python: "skill:fabric-python" };
/** The codes with which a program ends when a part that it needs is missing or broken. */
const START_FAULTS = ["runtime_crashed", "internal_error", "unsupported", "journal_unavailable", "invalid_config"];
const UPDATE_MS = 80;
/** After this delay Pi has sent its request and is only waiting for the model. */
const WARM_DELAY_MS = 150;

/** One Pi session's Fabric, and `fabric_exec` on top of it. */
export class Session {
  readonly late: LateResults;
  readonly peers: Peers;
  readonly #dispatcher: Dispatcher;
  readonly #core: CoreTools;
  readonly #providerSync: ProviderSync;
  readonly #tool: ToolDefinition;
  readonly #vet: ParentSession["vet"];
  #presentation: ReturnType<ParentSession["presentation"]>;
  #closed = false;
  #hasCompletedRun = false;

  static async open(
    host: PiHost,
    ctx: ExtensionContext,
    placeholder: ToolDefinition,
    fallback: Fallback,
  ): Promise<Session> {
    let peers: Peers | undefined;
    const compactions = new Compactions();
    const asParent = parentSession(host, ctx, {
      vet: (...call) => session.#vet(...call),
      presentation: () => session.#presentation,
      setWorking: (id, isWorking) => session.late.setWorking(id, isWorking),
    });
    const { fabric, core } = await openFabric(host, ctx, {
      hostProviders: [compactions.provider],
      approve: (request, { signal }) => askInPi(ctx, request, signal),
      onResultWaiting: (result) => session.late.onWaiting(result),
      filterOutput: (...output) => session.#core.filterOutput(...output),
      participant: participantOptions(host.pi, ctx, () => peers?.onMail()),
      agents: { session: asParent },
    });
    // Its handlers come first, so that what arrives during a handoff is delivered after it.
    const boundaries = new Boundaries(host, ctx, fabric, slotOf(asParent), compactions);
    const session: Session = new Session(host, ctx, fabric, boundaries, fallback, core, placeholder);
    if (readState(ctx).armed) await boundaries.prewalk();
    fallback.isOn = false;
    session.#announce();
    // A resumed session may have mail already.
    peers = session.peers;
    peers.onMail();
    return session;
  }

  private constructor(
    private readonly host: PiHost,
    private readonly ctx: ExtensionContext,
    private readonly fabric: Fabric,
    private readonly boundaries: Boundaries,
    private readonly fallback: Fallback,
    core: Provider,
    placeholder: ToolDefinition,
  ) {
    const { pi } = host;
    const refresh = (): void => pi.registerTool(this.#tool);
    const isIdle = idleTest(pi, ctx);
    const halt = haltTest(pi, ctx);
    this.late = new LateResults(pi, ctx, () => fabric.takeResults(), isIdle, halt);
    this.peers = new Peers(pi, ctx, fabric.participant, isIdle, halt);
    this.#dispatcher = new Dispatcher(pi, () => fabric.restrictsCalls);
    this.#core = new CoreTools(host, this.#dispatcher, {
      core,
      cwd: ctx.cwd,
      shell: shellSettings(host, ctx),
      refresh,
    });
    this.#vet = childCallChecker(ctx, core, this.#core, this.#dispatcher);
    const warn = (message: string): void => notify(ctx, message, "warning");
    const piTools = { tools: this.#core, provider: { ...core } };
    this.#providerSync = new ProviderSync(pi, fabric, this.#dispatcher, piTools, warn);
    this.#tool = {
      ...placeholder,
      parameters: fabric.tool().inputSchema,
      // Pi's own validation error would send every payload back to the model.
      prepareArguments: parseInput,
      prepareLoadout: (loadout) => this.#loadout(loadout),
      execute: (...call) => this.execute(...call),
    };
    let announced = `${this.kernel} ${fabric.config.executor.runtime}`;
    const followKernel = (): void => {
      if (this.#closed) return;
      const { inputSchema } = fabric.tool();
      const current = `${this.kernel} ${fabric.config.executor.runtime}`;
      if (current === announced) return;
      announced = current;
      this.#tool.parameters = inputSchema;
      this.#announce();
    };
    pi.on("before_agent_start", followKernel);
    pi.on("turn_end", followKernel);
    pi.on("turn_start", () => {
      this.#core.proxies.releaseIfOutdated();
      if (pi.getActiveTools().includes(TOOL_NAME)) setTimeout(() => this.#warm(), WARM_DELAY_MS).unref();
    });
    pi.on("agent_settled", () => {
      if (!this.#closed) this.#core.proxies.release();
    });
  }

  get kernel(): Kernel {
    return this.fabric.config.executor.kernel;
  }

  get declaresTools(): boolean {
    const { pi, schema } = this.fabric.config;
    return this.fallback.isOn || (pi.declareTools && schema.mode !== "enforce");
  }

  refuseDirectCall(tool: string): string | undefined {
    return this.fabric.refuseDirectCall(tool);
  }

  async execute(...[toolCallId, input, signal, onUpdate, ctx]: Parameters<ToolDefinition["execute"]>) {
    const parent: ParentCall = { ctx, toolCallId };
    const { parentCalls } = this.#dispatcher;
    const { background } = Object(input);
    const trace = new Trace();
    let update: NodeJS.Timeout | undefined;
    let isShown = true;
    const onEvent = (event: RunEvent): void => {
      parentCalls.set(event.runId, parent);
      if (background && event.type === "call_started") this.boundaries.handoff.backgroundRuns.add(event.runId);
      if (event.type === "run_ended") this.#ended(event.runId);
      if (!isShown) return;
      trace.add(event);
      update ??= setTimeout(() => {
        update = undefined;
        onUpdate?.({ content: [], details: trace.soFar() });
      }, UPDATE_MS);
    };
    this.#dispatcher.latest = parent;
    this.#core.proxies.releaseIfOutdated();
    const options = { signal, onEvent, textOnly: true, conversation: this };
    const exec = () => this.fabric.exec(input as Record<string, unknown>, options);
    const outcome = await (background ? exec() : this.boundaries.run(toolCallId, exec));
    const { kernel } = this;
    isShown = false;
    clearTimeout(update);
    if (outcome.status === "running" && parentCalls.has(outcome.runId)) this.late.setWorking(outcome.runId, true);
    const advice = await this.#updateFallback(outcome, signal);
    return {
      content: toolContent({ text: [outcome.text || "(no output)", ...advice].join("\n"), images: outcome.images }),
      details: {
        ...trace.of(outcome, parent.hasRedactedEdit ? "" : await this.#diffOf(outcome)),
        ...(kernel !== "typescript" && { kernel }),
      },
      isError: outcome.error !== undefined,
      ...(parent.terminate && { terminate: true }),
    };
  }

  async command(line: string, ctx: ExtensionCommandContext): Promise<void> {
    const argument = /^\s*prewalk(\s.*|)$/s.exec(line)?.[1]?.trim();
    if (argument === undefined) return runCommand(this.host.pi, this.fabric, line, ctx);
    const { runPrewalkCommand } = await import("./prewalk/command.js");
    return runPrewalkCommand(this.host.pi, await this.boundaries.prewalk(), argument, ctx);
  }

  completions(prefix: string): ReturnType<typeof completions> {
    return completions(this.fabric, prefix);
  }

  close(): Promise<void> {
    this.#closed = true;
    this.late.close();
    this.peers.close();
    return this.fabric.close();
  }

  #announce(): void {
    const { pi } = this.host;
    keepingActiveTools(pi, () => pi.registerTool(this.#tool));
  }

  /** Until a program has completed, a fault may mean that none can. The simplest program tells. */
  async #updateFallback(outcome: Outcome, signal: AbortSignal | undefined): Promise<string[]> {
    if (this.#hasCompletedRun) return [];
    const isFault = ({ error }: Outcome): boolean => START_FAULTS.includes(error?.code ?? "");
    const needsTrial = isFault(outcome) && outcome.calls.length === 0;
    const last = needsTrial ? await this.fabric.exec({ code: "return 1" }, { signal }) : outcome;
    const wasOn = this.fallback.isOn;
    this.#hasCompletedRun = last.status === "completed";
    if (this.#hasCompletedRun) this.fallback.isOn = false;
    const advice = needsTrial && isFault(last) ? [await this.fallback.begin(this.ctx, `${last.error?.message}`)] : [];
    if (this.fallback.isOn !== wasOn && !this.#closed) {
      this.#core.proxies.release();
      this.#announce();
    }
    return advice;
  }

  #warm(): void {
    // What is thrown in a timer would end Pi. The first program reports the fault.
    tryOr(() => this.fabric.warm(), undefined);
    // The first validator takes the longest to compile.
    parseInput({ code: "0" });
  }

  #ended(runId: string): void {
    this.#dispatcher.parentCalls.delete(runId);
    this.boundaries.handoff.backgroundRuns.delete(runId);
    this.late.setWorking(runId, false);
    // When the model can call Pi's tools directly, the proxies must not stay in their place.
    if (!this.#closed && (this.declaresTools || this.ctx.isIdle())) this.#core.proxies.release();
  }

  /** The diff is only for the card, so an unreadable journal must not fail the model's call. */
  async #diffOf({ runId, calls }: Outcome): Promise<string> {
    if (!calls.some(({ risk, outcome }) => risk === "write" && outcome === "succeeded")) return "";
    const { diff = "" } = await this.fabric.runs.show(runId).catch(() => ({ diff: undefined }));
    const { cwd } = this.fabric;
    return diff.replaceAll(`--- ${cwd}/`, "--- ").replaceAll(`+++ ${cwd}/`, "+++ ");
  }

  /** Pi calls this whenever its tools change. */
  #loadout(loadout: ToolLoadout): ToolLoadoutChanges {
    const { proxies } = this.#core;
    this.#dispatcher.calls.onToolsChanged(loadout.callable);
    if (proxies.isChanging) {
      proxies.onLoadout(loadout, false);
      return {};
    }
    this.#providerSync.update(loadout);
    const tool = this.fabric.tool();
    const skill = this.host.pi.getCommands().find(({ name }) => name === SKILL_COMMANDS[this.kernel])?.sourceInfo.path;
    const lines = [tool.description, ...this.#providerSync.guidance(), skill && `Full reference: ${skill}`];
    const description = lines.filter(Boolean).join("\n");
    const hides = this.declaresTools ? [] : hiddenTools(loadout);
    const { name, promptSnippet } = this.#tool;
    this.#presentation = { name, description, inputSchema: tool.inputSchema, promptSnippet, hides };
    return { descriptions: { [TOOL_NAME]: description }, hiddenDeclarations: hides };
  }
}
