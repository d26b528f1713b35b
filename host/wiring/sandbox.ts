// Gives the sandbox the same boundary as the file actions have, and loads it on first use.
import { join } from "node:path";
import type { CommandSandbox } from "../../guest-types/commands.js";
import { errorMessage } from "../../guest-types/errors.js";
import { pathOfResource } from "../../guest-types/resources.js";
import type { Permit } from "../../platform/sandbox/permits.js";
import type { Sandbox, SandboxOptions } from "../../platform/sandbox/sandbox.js";
import type { WorkspacePolicy } from "../../platform/sandbox/workspace-guard.js";
import type { Home } from "../config/home.js";
import { ProtectedPaths } from "../gate/approval/protected-paths.js";
import { WorkspaceBoundary } from "../gate/approval/workspace-boundary.js";

interface Options extends Pick<SandboxOptions, "settings" | "credentialFiles" | "onNotice"> {
  home: Home;
  moreProtectedPaths(): string[];
}

function policyOf(workspace: string, { home, moreProtectedPaths }: Options): WorkspacePolicy {
  const boundary = new WorkspaceBoundary({ ...home, workspace });
  const places = new ProtectedPaths(workspace, home.path, moreProtectedPaths);
  const pathsOf = (resources: string[]): string[] => resources.flatMap((resource) => pathOfResource(resource) ?? []);
  return {
    closed: () => Object.values(boundary.placesBelow(workspace)).flat(),
    protected: (repositories) =>
      pathsOf([workspace, ...repositories].flatMap((folder) => places.protectedNear(join(folder, ".git")))),
    linkedSecrets: (folder) => pathsOf(places.secretsNear(folder)),
  };
}

export function commandSandbox(options: Options): CommandSandbox & Pick<Sandbox, "connect"> {
  const permits = new Set<Permit>();
  let opening: Promise<Sandbox> | undefined;
  const open = (): Promise<Sandbox> => {
    opening ??= import("../../platform/sandbox/sandbox.js").then(({ openSandbox }) =>
      openSandbox({ ...options, permits, policyOf: (workspace) => policyOf(workspace, options) }),
    );
    return opening;
  };
  const ifOpen = async <Result>(work: (sandbox: Sandbox) => Promise<Result>): Promise<Result | undefined> =>
    opening?.then(work, () => undefined);
  return {
    whyUnavailable: () => open().then(() => undefined, errorMessage),
    confine: async (launch, confinement) => (await open()).confine(launch, confinement),
    permit(footprint) {
      const permit = { footprint, startedAt: Date.now() };
      permits.add(permit);
      return () => void ifOpen((sandbox) => sandbox.refresh(footprint)).then(() => permits.delete(permit));
    },
    connect: (host, port) => ifOpen((sandbox) => sandbox.connect(host, port)),
    close: () => ifOpen((sandbox) => sandbox.close()),
  };
}
