// Joins `schema.*` to the journal, and tells the gate what `schema.mode` allows.

import type { BuiltInContext, BuiltInProvider } from "../../guest-types/built-in.js";
import type { Wording } from "../../guest-types/kernels.js";
import { inBoth } from "../../platform/declarations/wording.js";
import type { Mesh } from "../../providers/mesh/index.js";
import { createSchema } from "../../providers/schema/index.js";
import type { StateProvider } from "../../providers/state/index.js";
import type { Config } from "../config/schema.js";
import type { Allowlist } from "../gate/allowlist.js";
import { callOf } from "../gate/call-context.js";
import type { History } from "../journal/history.js";
import type { Call } from "../model/call.js";
import { type Ledger, Transactions } from "../recovery/transactions.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";
import type { toolDefinition } from "./tool.js";

/** The actions that `enforce` allows, by provider. */
const ALLOWED = new Map([
  ["pi", ["read", "grep", "find", "ls", "exists", "stat"]],
  ["tools", ["providers", "catalog", "list", "search", "describe", "models"]],
  ["memory", ["recall", "expand", "sessions", "walk"]],
  ["runs", ["list", "get", "wait", "stop"]],
  ["state", ["get", "history", "complexity"]],
  ["mesh", ["self", "read", "members", "get", "list", "claims"]],
  ["compact", ["status"]],
  ["components", ["list", "status", "graph"]],
  ["workflow", ["parallel", "pipeline", "log", "phase", "item", "event", "configure", "budget"]],
  ["schema", ["status", "hypothesize", "verify", "commit", "abort"]],
]);

const REASON = 'schema.mode is "enforce"';

/** How to make a commit. It is in the tool's description under `enforce`, and in the denial of a file change. */
const COMMIT_RECIPE = inBoth(
  `Files change only by a commit, all in one program:
const {hypothesisId} = await schema.hypothesize({label, summary, evidence: [{kind: "file_exists", path}]});
const v = await schema.verify({hypothesisId}); if (!v.verified) return v;
return schema.commit({hypothesisId, certificate: v.certificate, operations: [{kind: "edit", path, oldText, newText, expectedSha256: v.results[0].observedSha256}], postconditions: [{kind: "file_contains", path, literal: newText}]});
Give one piece of evidence for each file, to get its hash. Paths are relative. Other operations: {kind: "write", path, content, expected: {absent: true} or {sha256}}, {kind: "delete", path, expectedSha256}. Other evidence and postconditions: {kind: "file_absent", path}, {kind: "trusted_command", name}, with a name from schema.status().trustedCommands; no other command runs. If a step fails, the outcome is "rolled_back".`,
  `Files change only by a commit, all in one program:
h = await schema.hypothesize(label=…, summary=…, evidence=[{"kind": "file_exists", "path": p}])
v = await schema.verify(hypothesisId=h["hypothesisId"])
if not v["verified"]: return v
return await schema.commit(hypothesisId=h["hypothesisId"], certificate=v["certificate"], operations=[{"kind": "edit", "path": p, "oldText": old, "newText": new, "expectedSha256": v["results"][0]["observedSha256"]}], postconditions=[{"kind": "file_contains", "path": p, "literal": new}])
Give one piece of evidence for each file, to get its hash. Paths are relative. Other kinds of operation: write (path, content, expected: {"absent": True} or {"sha256": …}), delete (path, expectedSha256). Of evidence and postconditions: file_absent (path), trusted_command (name, from the "trustedCommands" of schema.status()); no other command runs. If a step fails, the outcome is "rolled_back".`,
);

function adviceFor(ref: string, { trustedCommands }: Config["schema"]): Wording {
  if (/^(?:pi\.)?(?:write|edit|move|copy|remove)$/.test(ref)) return COMMIT_RECIPE;
  if (ref === "runs.undo")
    return inBoth("Make the reverse change with schema.commit, or ask the user to undo the run.");
  const names = Object.keys(trustedCommands).join(", ") || "the user has defined none";
  const advice = (command: string): string =>
    `Read with pi.read, grep, find and ls, and change files with schema.hypothesize, verify and commit. Commands run only as ${command} in the evidence of schema.hypothesize or the postconditions of schema.commit (${names}). For anything else, ask the user.`;
  return inBoth(advice('{kind: "trusted_command", name}'), advice('{"kind": "trusted_command", "name": …}'));
}

interface Dependencies {
  config: Config;
  /** The built-in `state`, whose head a hypothesis is bound to. */
  state: StateProvider;
  history: History;
  registry: Registry;
  mesh: Mesh;
  onNotice(message: string): void;
}

export interface SchemaParts {
  provider: BuiltInProvider;
  transactions: Transactions;
  allowlist: Allowlist | undefined;
  /** For the tool's description under `enforce`. */
  readonly limit: Parameters<typeof toolDefinition>[3];
  /** For a tool that the model calls outside any program: why it must not run, if so. */
  refuseDirectCall(tool: string): string | undefined;
}

export function schemaParts({ config, state, history, registry, mesh, onNotice }: Dependencies): SchemaParts {
  const { schema: settings, executor } = config;
  const { home, onTrouble: warn } = history.journal;
  const { provider, load } = createSchema({
    ...{ home, settings, warn },
    async stateHead() {
      const head = await state.head();
      return head ? { label: head.label, to: head.to, sequence: head.sequence } : null;
    },
    transact: (context: BuiltInContext, steps) => transactions.run(callOf(context), steps),
    recover: () => transactions.recover(),
    offers(ref) {
      const action = registry.only(ref);
      return action && { isUndoable: action.definition.undoable === true };
    },
  });
  const ledger: Ledger = {
    isOpen: async (id) => (await load()).table.isCommitting(id),
    recordRollback: async (id, failure) => (await load()).table.end(id, failure ? "quarantined" : "rolled_back"),
  };
  const transactions = new Transactions(history, ledger, onNotice);

  /** A provider that has replaced a built-in one does not count. Only a host can put another in the place of `pi`. */
  function isListed(action: RegisteredAction | undefined): boolean {
    if (!action || !ALLOWED.get(action.provider.name)?.includes(action.name)) return false;
    const entry = registry.entries.find((one) => one.provider === action.provider);
    return entry?.isBuiltIn === true || action.provider.name === "pi";
  }
  const { mode } = settings;
  const report = (ref: string, run?: Call["run"]): void =>
    mesh.announce(
      { topic: "fabric.schema", kind: "would_block", data: { ref, runId: run?.id } },
      { agent: run?.principal },
    );
  const allowlist: Allowlist | undefined =
    mode === "off"
      ? undefined
      : {
          mode,
          allows: ({ action, parent }) =>
            isListed(action) || (parent?.action?.provider.name === provider.name && isListed(parent.action)),
          explain: (ref) => ({ reason: REASON, hint: adviceFor(ref, settings) }),
          report,
        };

  function refuseDirectCall(tool: string): string | undefined {
    if (mode === "audit") report(tool);
    if (mode !== "enforce") return undefined;
    return `${tool} cannot be called directly: ${REASON}. Write a fabric_exec program. ${adviceFor(tool, settings)[executor.kernel]}`;
  }
  return {
    ...{ provider, transactions, allowlist, refuseDirectCall },
    get limit() {
      if (mode !== "enforce") return undefined;
      return {
        allows: isListed,
        text: isListed(registry.only("schema.commit")) ? COMMIT_RECIPE : inBoth("No file can be changed."),
      };
    },
  };
}
