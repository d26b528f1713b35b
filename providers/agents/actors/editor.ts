// The handlers that create, change, stop and remove an actor.

import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { DAY_MS } from "../../../guest-types/limits.js";
import { jsonDigest } from "../../../platform/values/json-digest.js";
import type { Residents } from "../durable/residents.js";
import { planChild } from "../lifecycle/plan.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { chargeBudgets } from "../lifecycle/usage-account.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import type { AgentRequest } from "../model/request.js";
import { withCeiling } from "../policy/ceiling.js";
import { invalidRequest } from "../policy/validate-request.js";
import { resolveChoice } from "../runners/models.js";
import { requireCapability } from "../runners/runner-table.js";
import { ACTOR_PREFIX, type ActorDefinition, type ActorRecord } from "./actor-table.js";
import { describeActor, requireCovers } from "./calls.js";
import { markStopped } from "./conclude.js";
import { pinned, requireUsablePredicate, unmetRequirements } from "./conditions.js";
import { actorStopped } from "./intake.js";
import type { ActorContext } from "./interfaces.js";
import type { Actor, CreateInput, DeliveryInput, ModelChoice } from "./schemas.js";

const STOP_TIMEOUT_MS = 10_000;

function deliveryOf({
  delivery = "mailbox",
  triggerTurn,
}: Partial<DeliveryInput>): Pick<Actor, "delivery" | "triggerTurn"> {
  const canWake = delivery === "steer" || delivery === "followUp";
  if (canWake && triggerTurn === undefined)
    throw invalidRequest(
      `\`delivery: "${delivery}"\` needs \`triggerTurn\`.`,
      "With true, a reply wakes an idle Main.",
    );
  if (!canWake && triggerTurn)
    throw invalidRequest(`\`delivery: "${delivery}"\` starts no turn.`, 'Leave out `triggerTurn`, or use "steer".');
  return { delivery, triggerTurn: triggerTurn ?? false };
}

export class ActorEditor {
  constructor(
    private readonly context: ActorContext,
    private readonly residents: Residents,
  ) {}

  async create(input: CreateInput, context: BuiltInContext): Promise<Actor> {
    const { services, supervisor, database, actors } = this.context;
    const { name, events = [], validWhile, residency = "session" } = input;
    const policy = deliveryOf(input);
    if (name === "main") throw invalidRequest('"main" stands for the caller\'s root.', "Choose another name.");
    this.#requireEvents(events, context);
    if (validWhile !== undefined) await requireUsablePredicate(validWhile, services);
    const { record, definition } = await this.#draft(input, policy, context);
    if (residency === "durable") definition.grant = this.residents.grantFor(definition.child);
    record.host = definition.grant?.key;
    // Without an owner from the start, another session could adopt it first.
    if (!record.host) record.owner = services.home.owners.self();
    const earlier = actors.tryFind(name);
    if (earlier?.isStopped && earlier.info.name === name) await this.remove(earlier.info.id, context);
    chargeBudgets(supervisor.requesterOf(context.runId).runs);
    if (definition.grant) await this.residents.start(definition.grant);
    await database.change(() => {
      if (actors.visible().some(({ info }) => info.name === name))
        throw new FabricError("agent_running", `An actor named "${name}" exists already.`, {
          hint: "Use that one, or call agents.remove first.",
        });
      requireWithin(
        "With this one, the project",
        actors.visible().length + 1,
        "actors",
        AGENT_LIMITS.actors,
        "Remove some.",
      );
      actors.add(record, definition);
    }, context.signal);
    await Promise.all([this.context.check(record.info.id), database.sync()]);
    return { ...describeActor(this.context, record), suspended: undefined };
  }

  setInstructions(id: string, instructions: string, context: BuiltInContext): Promise<Actor> {
    return this.#change(id, context, (record) =>
      this.context.actors.redefine(record, (definition) => (definition.instructions = instructions)),
    );
  }

  async setTools(id: string, wanted: string[], context: BuiltInContext): Promise<Actor> {
    const { actors } = this.context;
    const { info } = actors.find(id);
    const { creatorTools } = actors.definitionOf(info.id) as ActorDefinition;
    const tools = wanted.filter((name) => creatorTools?.includes(name) ?? true);
    const { terms, lent } = await this.#plan(
      info.id,
      { runner: info.runner, extensions: info.extensions, tools },
      context,
    );
    return this.#change(info.id, context, (record) => {
      record.info.tools = terms.tools;
      actors.redefine(record, ({ child }) =>
        Object.assign(child, { lent, terms: { ...child.terms, tools: terms.tools } }),
      );
    });
  }

  setEvents(id: string, events: string[], context: BuiltInContext): Promise<Actor> {
    this.#requireEvents(events, context);
    return this.#change(id, context, ({ info }) => (info.events = [...new Set(events)]));
  }

  setDelivery(input: DeliveryInput, context: BuiltInContext): Promise<Actor> {
    const policy = deliveryOf(input);
    return this.#change(input.id, context, ({ info }) => Object.assign(info, policy));
  }

  /** A field that is there without a value clears that layer. Any session may choose for its own messages. */
  async setChoice(
    id: string,
    wanted: ModelChoice,
    scope: Actor["scope"] = "session",
    context: BuiltInContext,
  ): Promise<Actor> {
    const { actors, supervisor, rootId } = this.context;
    const choice = { ...wanted, ...(await resolveChoice(wanted, actors.find(id).info.runner, supervisor.runners)) };
    const change = ({ info, bindings }: ActorRecord): void => {
      if (scope === "project") info.projectDefaults = { ...info.projectDefaults, ...choice };
      else bindings[rootId] = { ...bindings[rootId], ...choice };
    };
    return this.#change(id, context, change, scope === "project");
  }

  /** Resolves once the actor's process has ended. */
  async stop(given: string, context: BuiltInContext): Promise<Actor> {
    const { actors, database } = this.context;
    const found = actors.find(given);
    requireCovers(this.context, found, context);
    await database.change(
      () => actors.update(found.info.id, (record) => markStopped(this.context, record)),
      context.signal,
    );
    for (const until = Date.now() + STOP_TIMEOUT_MS; Date.now() < until; await this.context.changed()) {
      const record = actors.get(found.info.id) ?? { ...found, owner: undefined, isStopped: true };
      if (!actors.hasOwner(record)) return describeActor(this.context, record);
    }
    throw new FabricError(
      "stop_failed",
      `The actor "${found.info.name}" is stopped, but its process has not ended yet.`,
    );
  }

  async remove(given: string, context: BuiltInContext): Promise<boolean> {
    if (!this.context.actors.tryFind(given)) return false;
    await this.#delete((await this.stop(given, context)).id);
    return true;
  }

  /** Removes the old actors that nobody will use again: stopped ones, and those of a session that is gone. */
  async prune(): Promise<void> {
    const { actors, services } = this.context;
    const before = Date.now() - services.config.journal.maxAgeDays * DAY_MS;
    for (const record of actors.all()) {
      const { id, scope, updatedAt } = record.info;
      const isUnused = record.isStopped || (scope === "session" && record.rootId !== this.context.rootId);
      if (isUnused && updatedAt < before && !actors.hasOwner(record)) await this.#delete(id);
    }
  }

  async #delete(id: string): Promise<void> {
    const { actors, database } = this.context;
    await rm(join(actors.folder, id), { recursive: true, force: true });
    await database.change(() => actors.remove(id));
  }

  #requireEvents(events: string[], { runId }: BuiltInContext): void {
    const { session, directory } = this.context.services;
    if (events.length === 0) return;
    if (this.context.supervisor.requesterOf(runId).child)
      throw new FabricError("denied", "`events` show Main's conversation, which a child may not read.");
    // An actor that waits for events which never come would seem to be watching.
    if (session || (directory.isJoined && directory.self({}).runner === "library")) return;
    throw new FabricError("unsupported", "`events` are those of a Pi session, and this caller is not in one.", {
      hint: "Use `topics`, or agents.tell.",
    });
  }

  async #plan(id: string, request: Partial<AgentRequest>, context: BuiltInContext): Promise<ChildRecord> {
    const { services, runners, store } = this.context.supervisor;
    const parent = this.context.supervisor.requesterOf(context.runId).child?.record;
    requireCapability(runners.require(request.runner), "resume", "an actor");
    return (await planChild({ services, runners, store, parent, id, request: { ...request, task: "none" } }, context))
      .record;
  }

  async #draft(
    input: CreateInput,
    policy: Pick<Actor, "delivery" | "triggerTurn">,
    context: BuiltInContext,
  ): Promise<{ record: ActorRecord; definition: ActorDefinition }> {
    const { services, supervisor, mesh, rootId } = this.context;
    const { name, runner, kernel, tools, transport, timeoutMs, extensions = true } = input;
    const wanted = (input.requires ?? []).map((one) => (typeof one === "string" ? { ref: one } : one));
    const requires = wanted.map(({ ref }) => ref);
    const { responseMode = "text", coalesce = true, scope = "project", residency = "session" } = input;
    const id = ACTOR_PREFIX + randomBytes(6).toString("hex");
    const creatorTools = supervisor.requesterOf(context.runId).child?.record.terms.tools;
    const needed = input.topics?.length ? [...requires, "mesh.read"] : requires;
    const excess =
      creatorTools && needed.find((ref) => !creatorTools.some((tool) => ref === tool || ref === `pi.${tool}`));
    if (excess)
      throw new FabricError("denied", `${excess} is not among the caller's tools, so no actor of its may use it.`);
    const child = await withCeiling(
      await this.#plan(id, { name, runner, kernel, tools, transport, timeoutMs, extensions }, context),
      services,
    );
    child.runId = context.runId;
    child.terms.actor = { requires };
    child.offersFabric = extensions && supervisor.runners.require(runner).capabilities.includes("hostTools");
    const requirements = await pinned(wanted, services.catalog);
    const record: ActorRecord = {
      info: {
        ...{ id, name, responseMode, ...policy, coalesce, scope, residency, extensions, transport },
        ...{ events: [...new Set(input.events)], topics: [...new Set(input.topics)] },
        ...{
          runner: child.report.runner,
          kernel: child.report.kernel,
          tools: child.terms.tools,
          timeoutMs: child.timeoutMs,
          usage: child.report.usage,
        },
        ...(requires.length > 0 && { requirements: requires, capabilityDigest: jsonDigest(requirements) }),
        missingCapabilities: await unmetRequirements(requirements, services.catalog),
        projectDefaults: await resolveChoice(input, runner, supervisor.runners),
        ...{ createdAt: Date.now(), updatedAt: Date.now() },
      },
      rootId,
      creator: { rootId, id: mesh.originOf(context).id, workspace: services.home.workspace, scope: child.terms.scope },
      defaults: { model: child.settings.model, thinking: child.settings.thinking },
      bindings: {},
      ...{ revision: 0, activations: 0, cursor: mesh.topics.latestSequence },
      main: { mainRevision: 0, taskRevision: 0, idle: services.directory.self({}).status === "idle" },
    };
    return {
      record,
      definition: { instructions: input.instructions, validWhile: input.validWhile, requirements, child, creatorTools },
    };
  }

  /** An actor's settings are its Main's to change, and anyone's while that is away. */
  async #change(
    id: string,
    context: BuiltInContext,
    change: (record: ActorRecord) => void,
    needsOwner = true,
  ): Promise<Actor> {
    const { actors, database, mesh, rootId } = this.context;
    const changed = await database.change(() => {
      const record = actors.find(id);
      requireCovers(this.context, record, context);
      if (record.isStopped) throw actorStopped(record);
      if (needsOwner && record.rootId !== rootId && mesh.isPresent(record.rootId))
        throw new FabricError("denied", `The actor "${record.info.name}" belongs to ${record.rootId}.`, {
          hint: "Ask that session to change it, with agents.steer.",
        });
      return actors.update(record.info.id, change) as ActorRecord;
    }, context.signal);
    await this.context.check();
    return describeActor(this.context, actors.get(changed.info.id) ?? changed);
  }
}
