// `compact.*`. Pi aborts a run in order to compact, so a request waits until the run has settled.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "@sinclair/typebox";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import { Compaction, compactionInstructions } from "../../providers/agents/model/compaction.js";
import type { PiHost } from "./pi-host.js";

const Note = Type.String({ maxLength: 1000 });
const Request = Fields({ reason: Type.Optional(Note), ...Compaction.properties, requestedBy: Type.Optional(Note) });
const Intent = Fields({ ...Request.properties, requestedBy: Note, requestedAt: Type.Integer() });
const Last = Fields({
  at: Type.Integer(),
  requestedBy: Note,
  status: Choice(["committed", "cancelled", "failed"]),
  summary: Type.Optional(Type.String()),
  tokensBefore: Type.Optional(Type.Integer()),
  estimatedTokensAfter: Type.Optional(Type.Integer()),
  error: Type.Optional(Type.String()),
});

/** A request lives only in memory, so a resumed program makes it anew. */
const COMMON = { footprint: () => ({ changesNothing: true }), isNeverReplayed: true };

function requireRoot({ agent }: BuiltInContext): void {
  if (!agent) return;
  throw new FabricError("unsupported", "`compact` acts on the root's conversation, so a child agent cannot use it.", {
    hint: "Its parent can call agents.compact.",
  });
}

/** Whether the conversation is longer than the part that Pi never summarizes. Otherwise compacting it shows an error. */
export function isLong({ pi, agent }: PiHost, { sessionManager }: ExtensionContext): boolean {
  const kept = pi.getSettings().compaction?.keepRecentTokens ?? agent.DEFAULT_COMPACTION_SETTINGS.keepRecentTokens;
  const { messages } = agent.buildSessionContext(sessionManager.getBranch());
  return messages.reduce((sum, one) => sum + (one.role === "system" ? 0 : agent.estimateTokens(one)), 0) > kept;
}

export class Compactions {
  #pending: Static<typeof Intent> | undefined;
  #last: Static<typeof Last> | undefined;

  readonly provider: BuiltInProvider = {
    name: "compact",
    description: "Compaction of this conversation.",
    actions: {
      request: defineBuiltInAction({
        ...COMMON,
        description: "Have this conversation summarized after your last reply. It replaces an earlier request.",
        risk: "write",
        input: Request,
        output: Fields({ requested: Type.Literal(true), intent: Intent }),
        run: ({ requestedBy = "model", ...request }, context) => {
          requireRoot(context);
          // This throws for a request that is too long.
          compactionInstructions(request);
          this.#pending = { ...request, requestedBy, requestedAt: Date.now() };
          return { requested: true, intent: this.#pending };
        },
      }),
      status: defineBuiltInAction({
        ...COMMON,
        description: "Give the request that is waiting, and how the last one ended.",
        risk: "read",
        input: Fields({}),
        output: Fields({ pending: Type.Optional(Intent), last: Type.Optional(Last) }),
        run: (_, context) => {
          requireRoot(context);
          return { pending: this.#pending, last: this.#last };
        },
      }),
      cancel: defineBuiltInAction({
        ...COMMON,
        description: "Withdraw the request that is waiting.",
        risk: "write",
        input: Fields({}),
        output: Fields({ cancelled: Type.Literal(true) }),
        run: (_, context) => {
          requireRoot(context);
          const requestedBy = this.#pending?.requestedBy;
          if (requestedBy !== undefined) this.#last = { at: Date.now(), requestedBy, status: "cancelled" };
          this.#pending = undefined;
          return { cancelled: true };
        },
      }),
    },
  };

  /** Carries out the waiting request, or else `fallback`. Call it only while Pi is settling. */
  async carryOut(ctx: ExtensionContext, fallback?: Compaction & { requestedBy: string }): Promise<void> {
    const intent = this.#pending ?? fallback;
    this.#pending = undefined;
    if (!intent) return;
    const ending = await new Promise<Omit<Static<typeof Last>, "at" | "requestedBy">>((resolve) =>
      ctx.compact({
        customInstructions: compactionInstructions(intent) || undefined,
        onComplete: ({ summary, tokensBefore, estimatedTokensAfter }) =>
          resolve({ status: "committed", summary, tokensBefore, estimatedTokensAfter }),
        // Pi tells a cancellation from a failure only by this text.
        onError: ({ name, message: error }) =>
          resolve({
            status: name === "AbortError" || error === "Compaction cancelled" ? "cancelled" : "failed",
            error,
          }),
      }),
    );
    this.#last = { at: Date.now(), requestedBy: intent.requestedBy, ...ending };
  }
}
