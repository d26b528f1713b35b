// The work that waits for Pi to end a turn or to settle: a handoff, prewalk's switch, and a compaction.
import type { BoundaryResult, ExtensionContext, TurnEndEvent } from "@earendil-works/pi-coding-agent";
import { escapeControls } from "../../platform/terminal.js";
import type { HandoffSlot } from "../../providers/agents/handoff/slot.js";
import { type AgentReport, progressLine } from "../../providers/agents/model/report.js";
import type { TurnConclusion } from "../../providers/agents/model/runner.js";
import type { SessionEntry } from "../../providers/agents/runners/pi/transcript.js";
import { concludeTurn } from "../../providers/agents/runners/pi/turn-conclusion.js";
import type { Outcome } from "../model/outcome.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { type Compactions, isLong } from "./compact.js";
import type { PiHost } from "./pi-host.js";
import type { Prewalk } from "./prewalk/prewalk.js";

const STATUS = "fabric-handoff";

export class Boundaries {
  #loadingPrewalk: Promise<Prewalk> | undefined;
  #prewalk: Prewalk | undefined;
  /** The tool call of each of this turn's programs, by run. */
  readonly #toolCalls = new Map<string, string>();

  constructor(
    private readonly host: PiHost,
    private readonly ctx: ExtensionContext,
    private readonly fabric: Fabric,
    readonly handoff: HandoffSlot,
    compactions: Compactions,
  ) {
    const { pi } = host;
    pi.on("turn_end", (event) => this.#endTurn(event));
    pi.on("agent_settled", async ({ aborted }) => {
      const onReturn = this.#prewalk?.compactionOnReturn;
      // After Escape the user wants no more requests, so a compaction waits for the next run's end.
      if (!aborted) await compactions.carryOut(ctx, onReturn && isLong(host, ctx) ? onReturn : undefined);
      await this.#prewalk?.settle();
    });
  }

  prewalk(): Promise<Prewalk> {
    this.#loadingPrewalk ??= import("./prewalk/prewalk.js").then(
      ({ Prewalk }) =>
        (this.#prewalk = new Prewalk(this.host.pi, this.ctx, this.fabric, (next) => this.#handOff(next))),
    );
    return this.#loadingPrewalk;
  }

  /** Runs a foreground program. */
  async run(toolCallId: string, exec: () => Promise<Outcome>): Promise<Outcome> {
    const outcome = await (this.#prewalk?.watch(toolCallId, exec) ?? exec());
    this.#toolCalls.set(outcome.runId, toolCallId);
    return outcome;
  }

  async #endTurn(event: TurnEndEvent): Promise<BoundaryResult | undefined> {
    const toolCallId = this.#toolCalls.get(this.handoff.scheduled?.runId ?? "");
    this.#toolCalls.clear();
    const own = await this.#handOff();
    if (own.result) this.#prewalk?.disarm();
    const concluded = toolCallId === undefined ? undefined : concludeTurn(event, toolCallId, own);
    const step = await this.#prewalk?.endTurn();
    return step ? concludeTurn({ ...event, ...concluded }, step.toolCallId, step.conclusion) : concluded;
  }

  async #handOff(afterSuccess?: string): Promise<TurnConclusion> {
    const { ui, signal = new AbortController().signal, sessionManager } = this.ctx;
    const handoff = this.handoff.take();
    if (!handoff) return {};
    const branch = () => sessionManager.getBranch() as SessionEntry[];
    const onProgress = (report: AgentReport): void =>
      ui.setStatus(
        STATUS,
        escapeControls(`fabric: ${report.model} · ${progressLine(report)} · /fabric log ${report.id}`),
      );
    return handoff
      .carryOut({ branch, signal, onProgress, afterSuccess })
      .finally(() => ui.setStatus(STATUS, undefined));
  }
}
