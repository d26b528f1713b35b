import type { BuiltInContext } from "../../guest-types/built-in.js";
import type { HostServices } from "../../guest-types/host-services.js";
import type { Kernel } from "../../guest-types/kernels.js";
import type { EventData } from "../../guest-types/mesh/directory.js";
import type { StoreHome, StoreLimits } from "../../platform/key-value/format.js";

export interface ParticipantOptions {
  name: string;
  /** Makes the id `session:<sessionId>`. A later Fabric with the same one gets the mail that this one has left unread. */
  sessionId?: string;
  /** Whether the host has stored a message that it was handed. One that a crash made it lose is handed over again. */
  hasReceived?(messageId: string): boolean;
  /** Makes mail wait for `fabric.participant.takeMail`, and is called when some has come. */
  onMail?(): void;
}

/** Everything that the mesh gets from outside. */
export interface MeshDependencies extends Pick<HostServices, "scope" | "run" | "warn"> {
  home: StoreHome & { folder(...names: string[]): string };
  /** The folder that identifies the project, which worktrees and subfolders share. */
  project(): string;
  /** The settings in force. They may change between runs. */
  config: { executor: { kernel: Kernel }; journal: StoreLimits; mesh: { enabled: boolean; peerNotices: boolean } };
  /** Without it the root is not listed, and only its own children can reach it. */
  participant: ParticipantOptions | undefined;
  onResultWaiting: (() => void) | undefined;
  /** Is called every few seconds while this Fabric takes mail. */
  onCheck(): void;
  /** Rejects if the caller may not publish this event. */
  checkPublish(event: { topic: string; to?: string }, context: BuiltInContext): Promise<void>;
  onRootEvent(event: string, data: EventData | undefined): void;
}
