import { resolve } from "node:path";
import type { Footprint, Workspace } from "../../guest-types/action.js";
import { type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields } from "../../guest-types/fields.js";
import { fileResource } from "../../guest-types/resources.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import { existingSpelling } from "../../platform/fs/spellings.js";
import type { SchemaDependencies } from "./dependencies.js";
import type { Fact, Hypotheses } from "./hypotheses.js";
import * as Schemas from "./schemas.js";

const LOG = ["transaction:log"];

/** Evidence tells of a file's content, so it needs the approval that a read does. The handler refuses other paths. */
function reading(items: readonly (Schemas.Evidence | Schemas.Operation)[], { cwd }: Workspace): Footprint {
  const paths = items.flatMap((item) =>
    "path" in item && !item.path.includes("\0") ? existingSpelling(resolve(cwd, item.path)) : [],
  );
  return { writes: LOG, reads: [...new Set(paths.filter((path) => isAtOrBelow(path, cwd)))].map(fileResource) };
}

/** Only the actions' definitions load at start. Their handlers load on the first call. */
export function createSchema(services: SchemaDependencies): { provider: BuiltInProvider; load(): Promise<Hypotheses> } {
  let loading: Promise<Hypotheses> | undefined;
  let loaded: Hypotheses | undefined;
  const load = (): Promise<Hypotheses> =>
    (loading ??= import("./hypotheses.js").then(({ Hypotheses }) => (loaded = new Hypotheses(services))));
  const provider: BuiltInProvider = {
    name: "schema",
    description: "File changes as checked transactions: hypothesize, verify, then commit all or nothing.",
    close: async () => (await loading)?.table.close(),
    caveats: (remembered, shown) =>
      (remembered as Fact[]).flatMap(({ failure }) =>
        failure && !/rolled_back|quarantined/.test(shown) ? `A schema.commit did not take effect. ${failure}` : [],
      ),
    actions: {
      status: defineBuiltInAction({
        description: "Give the settings, the names of the trusted commands, and the latest hypotheses.",
        risk: "read",
        input: Fields({}),
        output: Schemas.Summary,
        footprint: () => ({ reads: LOG }),
        run: async (_, context) => (await load()).status(context),
      }),
      hypothesize: defineBuiltInAction({
        description: "Begin a transaction: record what must hold before a change, bound to the workspace as it is now.",
        risk: "write",
        input: Schemas.HypothesizeInput,
        output: Schemas.Hypothesized,
        footprint: () => ({ writes: LOG }),
        run: async (args, context) => (await load()).hypothesize(args, context),
      }),
      verify: defineBuiltInAction({
        description: "Check a hypothesis's evidence. If all holds, give a certificate for one commit in this program.",
        risk: "execute",
        isApprovedByNestedCalls: true,
        positional: ["hypothesisId"],
        input: Schemas.VerifyInput,
        output: Schemas.Verification,
        footprint: ({ hypothesisId }, workspace) =>
          reading(loaded?.table.find(workspace.cwd, hypothesisId)?.evidence ?? [], workspace),
        run: async ({ hypothesisId }, context) => (await load()).verify(hypothesisId, context),
      }),
      commit: defineBuiltInAction({
        description: "Make the operations and check the postconditions. If one fails, the files are restored.",
        risk: "write",
        isApprovedByNestedCalls: true,
        input: Schemas.CommitInput,
        output: Schemas.CommitResult,
        footprint: ({ operations, postconditions }, workspace) =>
          reading([...operations, ...postconditions], workspace),
        failure: ({ error }: Schemas.CommitResult) => error,
        run: async (args, context) => (await load()).commit(args, context),
      }),
      abort: defineBuiltInAction({
        description: "End a hypothesis, and its certificate, with no change.",
        risk: "write",
        positional: ["hypothesisId"],
        input: Schemas.AbortInput,
        output: Schemas.Aborted,
        footprint: () => ({ writes: LOG }),
        run: async (args, context) => (await load()).abort(args, context),
      }),
    },
  };
  return { provider, load };
}
