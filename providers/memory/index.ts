import type { Footprint, Provider } from "../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { toErrorData } from "../../guest-types/errors.js";
import { IndexProcess } from "./index-process.js";
import { ExpandInput, RecallInput, SessionsInput } from "./inputs.js";
import { ExpandedEntry, ExpandOutput, RecallOutput, SessionsOutput, WalkOutput } from "./outputs.js";
import { piEnvironment } from "./pi/folders.js";
import {
  type ActionRequest,
  type ActionResult,
  type Conversation,
  GLOBAL_RESOURCE,
  OTHER_PROJECT,
  UNKNOWN_GUARDS,
} from "./protocol.js";
import { recallView } from "./recall-view.js";

const SYSTEM_ERROR = /^E[A-Z]+$/;

/** The members of `CallContext` that these actions use. */
export type MemoryCallContext = Pick<
  BuiltInContext,
  "runId" | "kernel" | "signal" | "progress" | "extendDeadline" | "call" | "disclose" | "mayDisclose"
>;

interface MemoryHost {
  /** The project. A child agent's folder may be a part of it, a worktree, or another project altogether. */
  workspace: string;
  /** The script of the index's process, and its arguments. */
  script: string;
  args(): string[];
  conversation(): Conversation;
  /** Writes the runs of this process that the journal does not have yet. */
  flush(): Promise<void>;
  /** Why the index's folder cannot be written, if the disk or a permission is the cause. */
  fault(): string | undefined;
}

/** Only the scope `global` returns another project's text, so the arguments alone tell what needs approval. */
function footprint({ scope }: { scope?: string }): Footprint {
  return scope === "global" ? { reads: [GLOBAL_RESOURCE], outside: [GLOBAL_RESOURCE] } : { reads: ["memory:project"] };
}

export function createMemoryProvider(host: MemoryHost): Provider {
  const index = new IndexProcess(host.script, host.args);
  const knownGuards = new Set<string>();

  /** A failure is not thrown: it is returned as `error`, beside the fields of `empty`. */
  async function callIndex(request: ActionRequest, context: MemoryCallContext, empty: object): Promise<unknown> {
    const { runId, signal } = context;
    const { workspace } = host;
    let isDeadlineExtended = false;
    const progress = (message: string): void => {
      // Indexing a long history for the first time does not count against the program's deadline.
      if (!isDeadlineExtended) context.extendDeadline();
      isDeadlineExtended = true;
      context.progress(message);
    };
    let response: ActionResult;
    try {
      await host.flush();
      const verdicts = Object.fromEntries(
        [...knownGuards].map((guard) => [guard, context.mayDisclose(JSON.parse(guard))]),
      );
      const conversation = host.conversation();
      const requestContext = {
        workspace,
        runId,
        kernel: context.kernel,
        conversation,
        piEnvironment: piEnvironment(),
        verdicts,
      };
      response = (await index.request({ ...request, context: requestContext }, { signal, progress })) as ActionResult;
    } catch (thrown) {
      signal.throwIfAborted();
      const { code, message, details } = toErrorData(thrown);
      if (code === UNKNOWN_GUARDS) {
        for (const guard of (details as Pick<ActionResult, "guards">).guards) knownGuards.add(guard);
        return callIndex(request, context, empty);
      }
      await context.disclose([]);
      const fault = code === "index_unavailable" || SYSTEM_ERROR.test(code) ? host.fault() : undefined;
      if (fault) return { ...empty, error: { code: "index_unavailable", message: fault } };
      if (code !== OTHER_PROJECT) return { ...empty, error: { code, message, ...details } };
      // Only the index knows a session's project. Calling again with the global scope lets the gate ask for approval.
      return context.call(`memory.${request.action}`, { ...request.args, ...details, scope: "global" });
    }
    await context.disclose(response.guards.map((guard) => JSON.parse(guard)));
    return response.result;
  }

  const reading = { risk: "read", footprint } as const;
  const paging = { ...reading, positional: ["session"], input: ExpandInput, output: ExpandOutput };
  const noPage = (session: string) => ({ session, entryCount: 0, entries: [], next: null });
  return {
    name: "memory",
    description: "Search and read past conversations and runs.",
    close: () => index.close(),
    actions: {
      recall: defineBuiltInAction({
        ...reading,
        description:
          "Search the history of past conversations and runs, best first. The scope is this conversation, or else this project. tools.call(hit.follow) reads a hit, and tools.call(next) gives more.",
        positional: ["query"],
        input: RecallInput,
        output: RecallOutput,
        view: recallView,
        run(args, context) {
          const coverage = { complete: false, scope: args.scope ?? "", sessions: 0, entries: 0, gaps: [] };
          return callIndex({ action: "recall", args }, context, { total: 0, hits: [], next: null, coverage });
        },
      }),
      expand: defineBuiltInAction({
        ...paging,
        description:
          "Read entries of a past conversation or run, chosen by indices, entryIds, operationAddresses or entryRange. Long ones come in chunks; tools.call(next) goes on.",
        run: (args, context) => callIndex({ action: "expand", args }, context, noPage(args.session)),
      }),
      walk: defineBuiltInAction({
        ...paging,
        description:
          "memory.walk(args, async (entry, index) => {…}) visits whole entries in turn, by default all, until the visitor returns false, and gives {visited, stopped, error?}. Called by ref, it gives only the first page.",
        visitor: { loop: "pages", item: ExpandedEntry, output: WalkOutput },
        run: (args, context) => callIndex({ action: "walk", args }, context, noPage(args.session)),
      }),
      sessions: defineBuiltInAction({
        ...reading,
        description: "List past conversations and runs, newest first; by default this project's.",
        input: SessionsInput,
        output: SessionsOutput,
        run: (args, context) => callIndex({ action: "sessions", args }, context, { total: 0, sessions: [] }),
      }),
    },
  };
}
