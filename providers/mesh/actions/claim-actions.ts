import { existsSync } from "node:fs";
import { Type } from "@sinclair/typebox";
import type { Workspace } from "../../../guest-types/action.js";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { Fields } from "../../../guest-types/fields.js";
import { fileResource, treeResource } from "../../../guest-types/resources.js";
import type { ResumeRules } from "../../../guest-types/resume-rules.js";
import { coversScope } from "../../../guest-types/scope.js";
import { pathForResult, realPathOf } from "../../../platform/fs/paths.js";
import { tryStat } from "../../../platform/fs/stats.js";
import type { Hub } from "../hub.js";
import type { LocalMembers } from "../local-members.js";
import type { Claim, Claims } from "../tables/claims.js";

const Path = Type.String({ minLength: 1 });
const Paths = Type.Union([Type.Array(Path, { minItems: 1, maxItems: 1000 }), Path], {
  description: "Files or folders, which need not exist.",
  "x-aliases": ["path", "files"],
});

const ClaimList = Type.Array(
  Fields({
    path: Type.String(),
    holder: Fields({
      id: Type.String(),
      name: Type.String(),
      kind: Type.String(),
      label: Type.Optional(Type.String()),
    }),
    reason: Type.Optional(Type.String()),
    claimedAt: Type.Integer(),
  }),
);

/** A claim ends with its holder, which a resumed run may have outlived. So its claims are all made and read again. */
export const claimResumeRules: ResumeRules = {
  subject: () => undefined,
  async review(calls) {
    const onClaims = calls.filter(({ ref }) => /\.(?:claims?|release)$/.test(ref));
    return {
      verdicts: new Map(onClaims.map((call) => [call, { outcome: "succeeded", stale: true, isRenewed: true }])),
      gone: [],
      notes: [],
    };
  },
  started: () => "",
  observes: () => [],
};

const isFolder = (path: string): boolean => tryStat(path)?.isDirectory() === true;

function realPaths(paths: string | string[], workspace: Workspace): string[] {
  const real = [paths].flat().map((given) => {
    const path = realPathOf(given.replace(/(^|\/)\*\*$/, "$1."), workspace);
    if (!/[*?]/.test(path) || existsSync(path)) return path.toWellFormed();
    throw new FabricError("invalid_arguments", `${given} is a glob, and a claim is on a file or a whole folder.`, {
      hint: "Claim the folder, or the paths that pi.find gives.",
    });
  });
  return [...new Set(real)];
}

export function defineClaimActions(load: () => Promise<Hub>, local: LocalMembers, claims: () => Claims) {
  const shownPath = (path: string, workspace: Workspace): string => pathForResult(path, workspace) || ".";
  const shown = (list: Claim[], workspace: Workspace): Claim[] =>
    list.map((claim) => ({ ...claim, path: shownPath(claim.path, workspace) }));
  const writing = { risk: "write", positional: ["paths"], footprint: () => ({ writes: ["mesh:claims"] }) } as const;
  return {
    claim: defineBuiltInAction({
      ...writing,
      description:
        "Reserve files or folders, all or none, until release or the caller's end. Other agents' writes there fail as `claimed`.",
      input: Fields({ paths: Paths, reason: Type.Optional(Type.String({ maxLength: 500 })) }),
      output: ClaimList,
      async run({ paths, reason }, context) {
        const holder = local.of(context);
        const real = realPaths(paths, context);
        const mayWrite = (resource: string): boolean =>
          coversScope(holder.scope, { grants: [{ resource, actions: ["write"] }] });
        const beyond = real.find(
          (path) => !mayWrite(treeResource(path)) && (!mayWrite(fileResource(path)) || isFolder(path)),
        );
        if (beyond)
          throw new FabricError("denied", `mesh.claim was denied: the scope does not grant "write" on ${beyond}.`);
        return shown(await (await load()).change(() => claims().take(holder, real, reason), context.signal), context);
      },
    }),
    release: defineBuiltInAction({
      ...writing,
      description: "Give up the caller's claims at or below these paths, or all of them.",
      input: Fields({ paths: Type.Optional(Paths) }),
      output: Fields({ released: Type.Array(Type.String()) }),
      async run({ paths }, context) {
        const holder = local.of(context);
        const real = paths === undefined ? undefined : realPaths(paths, context);
        const released = await (await load()).change(() => claims().release(holder, real), context.signal);
        return { released: released.map((path) => shownPath(path, context)) };
      },
    }),
    claims: defineBuiltInAction({
      description: "List the claimed paths with their holders.",
      risk: "read",
      input: Fields({}),
      output: ClaimList,
      footprint: () => ({ reads: ["mesh:claims"] }),
      run: (_, context) => shown(claims().all(), context),
    }),
  };
}
