import { randomBytes, randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { cancellation, FabricError } from "../../guest-types/errors.js";
import type { Caller, Member, MemberState } from "../../guest-types/mesh/directory.js";
import type { Participant } from "../../guest-types/mesh/participant.js";
import { coversScope, type Scope } from "../../guest-types/scope.js";
import type { MeshDependencies } from "./dependencies.js";

/** A participant as it is stored, with what only the host may see. */
export interface Entry {
  owner: string;
  record: Participant;
  scope: Scope | undefined;
  /** A root that has not joined. Only its own Fabric sees it. */
  isHidden: boolean;
  /** A root that a later Fabric can resume, so that its unread mail is kept. */
  isResumable: boolean;
}

/** How a participant is named to others. */
export type Identity = Pick<Participant, "id" | "name" | "kind" | "label" | "rootId" | "runner" | "sessionId">;

export function displayName({ label, name, id }: Pick<Identity, "label" | "name" | "id">): string {
  return `${label ?? id} (${name})`;
}

/** The participants of one Fabric: its root, its children and its providers' work. */
export class LocalMembers {
  readonly root: Member;
  readonly rootState: MemberState;
  readonly isJoined: boolean;
  label: string | undefined;
  readonly #incarnation = randomBytes(6).toString("hex");
  readonly #members = new Map<string, Member>();
  readonly #times = new WeakMap<Member, { startedAt: number; updatedAt: number }>();

  constructor(private readonly services: MeshDependencies) {
    const { participant, home, scope, config, onResultWaiting } = services;
    const sessionId = participant?.sessionId ?? randomUUID();
    this.isJoined = participant !== undefined && config.mesh.enabled;
    this.rootState = {
      name: participant?.name ?? "main",
      status: "idle",
      capabilities: ["steer", "followUp", "fabric"],
      canWake: (participant?.onMail ?? onResultWaiting) !== undefined,
      runner: "library",
      transport: "host",
      cwd: home.workspace,
      sessionId,
    };
    this.root = { id: `session:${sessionId}`, kind: "root", scope, state: () => this.rootState };
    this.add(this.root);
  }

  /** This Fabric's id as an owner. The first use takes its lock. */
  get owner(): string {
    return this.services.home.owners.self();
  }

  get all(): Member[] {
    return [...this.#members.values()];
  }

  isAlive(owner: string): boolean {
    return this.services.home.owners.isAlive(owner);
  }

  signalFile(owner: string): string {
    return this.services.home.owners.signalFile(owner, "mail");
  }

  get(id: string): Member | undefined {
    return this.#members.get(id);
  }

  add(member: Member): void {
    this.#members.set(member.id, member);
    this.#times.set(member, { startedAt: Date.now(), updatedAt: Date.now() });
  }

  touch(member: Member): void {
    Object.assign(this.#times.get(member) ?? {}, { updatedAt: Date.now() });
  }

  /** Returns false if the member was not listed. */
  remove(member: Member): boolean {
    return this.#members.get(member.id) === member && this.#members.delete(member.id);
  }

  /** A child that is no longer listed must not act as the root. */
  of({ agent }: Caller): Member {
    const member = agent ? this.#members.get(agent.id) : this.root;
    if (!member) throw cancellation();
    return member;
  }

  /** The ids of a member and of its ancestors, up to the root. */
  lineageOf(member: Member): string[] {
    if (member === this.root) return [member.id];
    return [member.id, ...this.lineageOf(this.#members.get(member.parentId ?? "") ?? this.root)];
  }

  /** Whether a participant is this member or one of its descendants. */
  isWithin(id: string, ancestor: Member): boolean {
    const member = this.#members.get(id);
    return member !== undefined && this.lineageOf(member).includes(ancestor.id);
  }

  /** Whether a participant is this member, or an ancestor or a descendant of it. */
  isInLineage(member: Member, { id, local }: Participant): boolean {
    return local && (this.lineageOf(member).includes(id) || this.isWithin(id, member));
  }

  requireReach(member: Member, other: Participant): void {
    if (member.keepsToLineage && !this.isInLineage(member, other))
      throw new FabricError("denied", "This agent may address only its ancestors and its own children.");
  }

  /** A scoped participant sees its ancestors, and otherwise only those that have no more rights than it has. */
  canSee(viewer: Member, { record, scope, isHidden }: Entry): boolean {
    if (record.local && this.lineageOf(viewer).includes(record.id)) return true;
    return !isHidden && coversScope(viewer.scope, scope);
  }

  recordOf(member: Member): Participant {
    const { id, kind, parentId } = member;
    const isRoot = member === this.root;
    return {
      id,
      kind,
      ...(isRoot ? { label: this.label } : { parentId: parentId ?? this.root.id }),
      rootId: this.root.id,
      ownerHostId: `${hostname()}:${process.pid}`,
      ownerIdentityId: this.root.id,
      ownerIncarnation: this.#incarnation,
      transport: "process",
      pendingMessages: false,
      ...(this.#times.get(member) as { startedAt: number; updatedAt: number }),
      ...member.state(),
      local: true,
      stale: false,
    };
  }

  entryOf(member: Member, record = this.recordOf(member)): Entry {
    const isRoot = member === this.root;
    const isResumable = isRoot && this.isJoined && this.services.participant?.sessionId !== undefined;
    return { owner: this.owner, record, scope: member.scope, isHidden: isRoot && !this.isJoined, isResumable };
  }

  identityOf(member: Member): Identity {
    return identityOf(this.recordOf(member));
  }
}

export function identityOf({ id, name, kind, label, rootId, runner, sessionId }: Participant): Identity {
  return { id, name, kind, label, rootId, runner, sessionId };
}
