// The handlers of `schema.*`. A certificate is a fact of the run that got it, so only that run and its resumes have it.
import { randomUUID } from "node:crypto";
import { join, relative, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { folderKey } from "../../platform/fs/paths.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { differences, type Fingerprint, Fingerprinter } from "../../platform/snapshot/fingerprint.js";
import { listNames } from "../../platform/values/nearest-name.js";
import type { SchemaDependencies } from "./dependencies.js";
import { checkEvidence, faultsOf, requireValid } from "./evidence.js";
import { hashesOf } from "./files.js";
import { type Hypothesis, HypothesisTable } from "./hypothesis-table.js";
import { apply, noteSeen, type Originals, readExpected, requireAction, validPaths } from "./operations.js";
import type * as Schemas from "./schemas.js";

const LISTED = 20;
const START_AGAIN = "Call schema.hypothesize, verify and commit again, in one new program.";

export interface Fact {
  issued?: { certificate: string; hypothesisId: string; expiresAt: number };
  /** The error of a commit that did not take effect. */
  failure?: string;
}

function refusal(message: string, hint = START_AGAIN): FabricError {
  return new FabricError("not_certified", message, { hint });
}

function ended(id: string, status = "no longer open"): FabricError {
  return refusal(`Hypothesis ${id} is ${status.replace("_", " ")}, and serves only once.`);
}

export class Hypotheses {
  readonly table: HypothesisTable;
  /** By workspace, since a child may work in another folder. */
  readonly #fingerprinters = new Map<string, Fingerprinter>();

  constructor(private readonly services: SchemaDependencies) {
    this.table = new HypothesisTable(services.home, services.warn);
  }

  async hypothesize(input: Schemas.HypothesizeInput, context: BuiltInContext): Promise<Schemas.Hypothesized> {
    this.#requireCheckable(input.evidence, context);
    const made: Schemas.Hypothesized = {
      hypothesisId: randomUUID(),
      status: "active",
      state: await this.services.stateHead(),
      generation: this.table.progress(context.cwd).generation,
      fingerprint: (await this.#fingerprint(context)).digest,
    };
    await this.table.add(context.cwd, { ...input, ...made });
    return made;
  }

  async verify(hypothesisId: string, context: BuiltInContext): Promise<Schemas.Verification> {
    const { settings } = this.services;
    const hypothesis = this.#requireOpen(hypothesisId, context);
    // Only now can the footprint name the evidence's files.
    await context.reauthorize();
    const before = await this.#fingerprint(context);
    let reason = await this.#whyOutdated(hypothesis, before, context);
    const results = reason ? [] : await checkEvidence(hypothesis.evidence, settings, context);
    reason ||= faultsOf(results);
    // A commit compares the fingerprint again, so only a command calls for another here.
    if (!reason && hypothesis.evidence.some(({ kind }) => kind === "trusted_command")) {
      const changed = differences(before, await this.#fingerprint(context, before));
      if (changed.length > 0) reason = `These changed while the evidence was checked: ${listNames(changed)}.`;
    }
    if (!(await this.table.advance(hypothesisId, reason ? "active" : "verified"))) throw ended(hypothesisId);
    if (reason) return { verified: false, hypothesisId, reason, results };
    const issuedAt = Date.now();
    const issued = { hypothesisId, certificate: randomUUID(), expiresAt: issuedAt + settings.certificateTtlMs };
    context.remember({ issued } satisfies Fact);
    return { verified: true, ...issued, issuedAt, results };
  }

  async commit(input: Schemas.CommitInput, context: BuiltInContext): Promise<Schemas.CommitResult> {
    this.#requireOpen(input.hypothesisId, context);
    if (this.#requireIssued(input, context).expiresAt < Date.now())
      throw refusal("The certificate has expired.", "Call schema.verify again, just before schema.commit.");
    this.#requireCheckable(input.postconditions, context);
    const paths = validPaths(input.operations, this.services, context);
    // Commits take turns. The lock's path is in no workspace, so that the nested changes do not wait for it.
    const lock = join(sep, ".fabric-exec-commits", folderKey(context.cwd));
    const result = await context.whileLocked([lock], () => this.#commitNow(input, paths, context));
    if (result.error) context.remember({ failure: result.error } satisfies Fact);
    return result;
  }

  async abort({ hypothesisId, certificate }: { hypothesisId: string; certificate?: string }, context: BuiltInContext) {
    this.#requireOpen(hypothesisId, context);
    if (certificate !== undefined) this.#requireIssued({ hypothesisId, certificate }, context);
    if (!(await this.table.advance(hypothesisId, "aborted"))) throw ended(hypothesisId);
    return { aborted: true, hypothesisId };
  }

  status({ cwd }: BuiltInContext): Schemas.Summary {
    const { settings } = this.services;
    const hypotheses = this.table
      .latest(cwd, LISTED)
      .map(({ hypothesisId, label, status, complexityReduction = false }) => ({
        hypothesisId,
        label,
        status,
        complexityReduction,
      }));
    return {
      ...settings,
      trustedCommands: Object.keys(settings.trustedCommands),
      ...this.table.progress(cwd),
      hypotheses,
    };
  }

  async #commitNow(
    input: Schemas.CommitInput,
    paths: string[],
    context: BuiltInContext,
  ): Promise<Schemas.CommitResult> {
    const { table, services } = this;
    // The lock may have come free because its holder was killed.
    await services.recover();
    const hypothesis = this.#requireOpen(input.hypothesisId, context);
    if (hypothesis.status !== "verified") throw refusal("The hypothesis has failed a later schema.verify.");
    const before = await this.#fingerprint(context);
    const outdated = await this.#whyOutdated(hypothesis, before, context);
    if (outdated) throw new FabricError("not_certified", outdated);
    const names = paths.map((path) => relative(context.cwd, path));
    let originals: Originals = new Map();
    let postconditions: Schemas.EvidenceResult[] | undefined;

    const change = async (transactionId: string): Promise<Schemas.CommitResult> => {
      if (!(await table.advance(hypothesis.hypothesisId, "committing", transactionId))) throw ended(input.hypothesisId);
      originals = await readExpected(input.operations, context);
      await apply(input.operations, context);
      const runsCommand = input.postconditions.some(({ kind }) => kind === "trusted_command");
      const applied = runsCommand ? await this.#fingerprint(context, before) : undefined;
      // The fingerprint leaves out what Git ignores, which an operation may name.
      const written = await hashesOf(applied ? names : [], context);
      postconditions = await checkEvidence(input.postconditions, services.settings, context);
      if (faultsOf(postconditions)) throw new Error(`A postcondition does not hold: ${faultsOf(postconditions)}`);
      const after = await this.#fingerprint(context, applied ?? before);
      const undeclared = differences(before, after).filter((name) => !names.includes(name));
      const changed = new Set([...undeclared, ...(applied ? differences(applied, after) : [])]);
      for (const [name, hash] of await hashesOf([...written.keys()], context))
        if (hash !== written.get(name)) changed.add(name);
      if (changed.size > 0) throw new Error(`Something other than the operations changed ${listNames([...changed])}.`);
      return {
        outcome: "committed",
        transactionId,
        generation: hypothesis.generation + 1,
        paths: names,
        postconditions,
      };
    };
    const end = await services.transact(context, { change, commit: (id) => table.end(id, "committed") });
    if ("result" in end) return end.result;
    context.signal.throwIfAborted();
    const { id: transactionId, rollbackError } = end;
    if (!rollbackError) await noteSeen(originals, context);
    const outcome = rollbackError ? "quarantined" : "rolled_back";
    return {
      outcome,
      transactionId,
      error: errorMessage(end.error),
      ...(postconditions && { postconditions }),
      ...(rollbackError && { rollbackError }),
    };
  }

  #requireCheckable(evidence: Schemas.Evidence[], context: BuiltInContext): void {
    requireAction(this.services, "pi.exists");
    requireValid(evidence, this.services.settings, context);
  }

  #requireOpen(id: string, { cwd }: BuiltInContext): Hypothesis {
    const hypothesis = this.table.find(cwd, id);
    if (!hypothesis) throw refusal(`No hypothesis of this workspace has the id ${JSON.stringify(id)}.`);
    if (!["active", "verified"].includes(hypothesis.status)) throw ended(id, hypothesis.status);
    return hypothesis;
  }

  #requireIssued(given: { hypothesisId: string; certificate: string }, { remembered }: BuiltInContext) {
    const { issued } = (remembered as Fact[]).find((fact) => fact.issued?.certificate === given.certificate) ?? {};
    if (issued?.hypothesisId === given.hypothesisId) return issued;
    const hint = "Call schema.verify and schema.commit in the same program.";
    throw refusal("This program got no such certificate for this hypothesis.", hint);
  }

  /** Gives "" if nothing that the hypothesis is bound to has changed. */
  async #whyOutdated(hypothesis: Hypothesis, now: Fingerprint, { cwd }: BuiltInContext): Promise<string> {
    const isSame =
      now.digest === hypothesis.fingerprint && this.table.progress(cwd).generation === hypothesis.generation;
    if (isSame && isDeepStrictEqual(await this.services.stateHead(), hypothesis.state)) return "";
    return `The ${isSame ? "head of the state log" : "workspace"} has changed since the hypothesis. ${START_AGAIN}`;
  }

  async #fingerprint({ cwd, signal }: BuiltInContext, earlier?: Fingerprint): Promise<Fingerprint> {
    const taker = this.#fingerprinters.get(cwd) ?? new Fingerprinter({ workspace: cwd, home: this.services.home.path });
    this.#fingerprinters.set(cwd, taker);
    await pendingUnder(cwd);
    return inSlices(taker.take(earlier), signal).catch((error) => {
      signal.throwIfAborted();
      throw new FabricError("action_failed", `The workspace has no fingerprint: ${errorMessage(error)}.`, {
        hint: "A transaction needs one. What Git ignores does not count.",
      });
    });
  }
}
