// The port through which a provider lists its work in the project's directory, and reaches other participants.
import type { Scope } from "../scope.js";
import type { Participant, Receipt, StopOutcome } from "./participant.js";
import type { RegisteredWork, WorkRegistration } from "./work.js";

export type Delivery = "steer" | "followUp";
export type EventData = Record<string, string | number | boolean | undefined>;
export type MemberState = Pick<Participant, "name" | "status" | "capabilities"> & Partial<Participant>;

/** Who has sent a message or an event, and in which chain of messages. `cause` names the chain's first. */
export interface Origin extends Pick<Member, "id" | "kind" | "scope" | "isRestricted"> {
  name: string;
  hops: number;
  cause?: string;
}

/** A participant that this Fabric runs. */
export interface Member extends Pick<Participant, "id" | "kind" | "parentId"> {
  readonly scope: Scope | undefined;
  /** Its policy limits its tools or writes, so its messages are marked as untrusted. */
  readonly isRestricted?: boolean;
  /** It may address only its ancestors and its descendants. */
  readonly keepsToLineage?: boolean;
  state(): MemberState;
  /** The chain of the message that it is answering, if it keeps its own queue. */
  chain?(): Pick<Origin, "hops" | "cause">;
  /** It throws to refuse the message. `envelope` is the text for a model, and `onRead` reports that the model has it. */
  receive?(
    message: { delivery: Delivery; text: string; data?: unknown; envelope: string; origin: Origin },
    onRead: () => void,
  ): unknown;
  stop?(reason: string): Promise<StopOutcome | undefined>;
}

/** A member's entry. None of these functions throws. */
export interface Listing {
  changed(): void;
  emit(event: string, data?: EventData): void;
  /** Gives the receipt for a message that the member's parent hands over directly. */
  track(message: { kind: Delivery; text: string }, send: (onRead: () => void) => void): Receipt;
  remove(lastEvent?: string): void;
}

/** Without `agent`, the caller is the root. */
export interface Caller {
  readonly agent?: { readonly id: string };
  readonly signal?: AbortSignal;
}

export interface Command extends Partial<Pick<Participant, "ownerIncarnation">> {
  kind: Delivery | "stop";
  id: string;
  message?: string;
  data?: unknown;
  triggerTurn?: boolean;
}

export interface Directory {
  add(member: Member): Listing;
  self(caller: Caller): Participant;
  find(id: string, caller: Caller): Promise<Participant>;
  members(
    query: { scope: "lineage" | "project"; kinds: Participant["kind"][] },
    caller: Caller,
  ): Promise<Participant[]>;
  /** Resolves once the participant's owner has accepted the command. */
  send(command: Command, caller: Caller): Promise<Receipt | StopOutcome>;
}

/** What the gate needs of the mesh. Paths are real paths. */
export interface Coordination {
  register(work: WorkRegistration, provider: string, caller: Caller & { runId: string }): RegisteredWork;
  /** Throws if another participant has claimed one of these paths. */
  requireUnclaimed(paths: readonly string[], caller: Caller): void;
  /** The paths that other participants have claimed. */
  claimedAgainst(caller: Caller): string[];
}
