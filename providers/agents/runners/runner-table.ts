import { FabricError } from "../../../guest-types/errors.js";
import { unlessAborted } from "../../../platform/async.js";
import { inBoth } from "../../../platform/declarations/wording.js";
import { UNATTENDED_ENV } from "../../../platform/process/unattended.js";
import { suggestName } from "../../../platform/values/nearest-name.js";
import type { AgentDependencies } from "../dependencies.js";
import type { Capability, Runner } from "../model/runner.js";
import { builtInRunners } from "./built-in.js";
import { findProgram, requireVersion } from "./executable.js";
import { adaptHosted } from "./hosted/adapter.js";
import { Processes } from "./processes.js";

const CATALOG_TTL_MS = 30_000;
const CATALOG_TIMEOUT_MS = 60_000;

/** The hints for the capabilities that Pi lacks. */
const OTHER_RUNNERS: Partial<Record<Capability, string>> = {
  persona: 'Leave it out, or use runner: "veda".',
  sleep: "Only a hosted runner can park a run.",
};

type Catalog = Awaited<ReturnType<NonNullable<Runner["catalog"]>>>;

export function requireCapability(runner: Runner, capability: Capability, need: string): void {
  if (runner.capabilities.includes(capability)) return;
  throw new FabricError("unsupported", `The runner "${runner.name}" does not support ${need}.`, {
    hint: inBoth(OTHER_RUNNERS[capability] ?? 'Do without it, or use runner: "pi".'),
  });
}

/** The runners by name, with their cached catalogs and version checks. */
export class RunnerTable {
  readonly #runners: Map<string, Runner>;
  readonly #catalogs = new Map<Runner, { catalog: Promise<Catalog>; until: number }>();
  readonly #versionChecks = new Map<Runner, Promise<void>>();
  readonly #closing = new AbortController();

  constructor(private readonly services: AgentDependencies) {
    const added = (services.runners ?? []).map((runner) => ("liveness" in runner ? adaptHosted(runner) : runner));
    const all = [...builtInRunners(services), ...added];
    this.#runners = new Map(all.map((runner) => [runner.name, runner]));
  }

  /** The children's base environment, with no editor or pager to wait for, and without the variables that describe this process as a child itself. */
  get env(): NodeJS.ProcessEnv {
    const entries = Object.entries({ ...(this.services.env ?? process.env), ...UNATTENDED_ENV });
    return Object.fromEntries(entries.filter(([name]) => !name.startsWith("PI_FABRIC_")));
  }

  /** The overrides that turn the host's environment into the one that `agents.env` gives the children. */
  get envOverrides(): NodeJS.ProcessEnv {
    if (!this.services.env) return {};
    return { ...Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined])), ...this.env };
  }

  get modelAliases(): Record<string, string> {
    return this.services.config.models.aliases;
  }

  isHosted(name: string): boolean {
    return this.services.runners?.some((runner) => runner.name === name && "liveness" in runner) ?? false;
  }

  /** Throws unless the runner exists and its program is installed. */
  require(name = this.services.config.agents.runner): Runner {
    const runner = this.#runners.get(name);
    if (!runner) {
      const hint = suggestName(name, [...this.#runners.keys()], "The runners are");
      throw new FabricError("runner_unavailable", `No runner is named "${name}".`, { hint });
    }
    findProgram(runner, this.services.env ?? process.env);
    return runner;
  }

  /** A passed check is cached. A failed one is repeated, since the user may have updated the program. */
  requireVersion(runner: Runner): Promise<void> {
    const check = this.#versionChecks.get(runner) ?? requireVersion(runner, this.env);
    this.#versionChecks.set(runner, check);
    check.catch(() => this.#versionChecks.delete(runner));
    return check;
  }

  /** Fetching a catalog starts a process, so it is cached for a short time. */
  async catalog(runner: Runner): Promise<Catalog> {
    const { session } = this.services;
    if (session && runner.name === "pi") return session.catalog();
    const cached = this.#catalogs.get(runner);
    if (cached && cached.until > Date.now()) return cached.catalog;
    const catalog = this.#fetchCatalog(runner);
    this.#catalogs.set(runner, { catalog, until: Date.now() + CATALOG_TTL_MS });
    catalog.catch(() => this.#catalogs.delete(runner));
    return catalog;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([...this.#catalogs.values()].map(({ catalog }) => catalog));
  }

  async #fetchCatalog(runner: Runner): Promise<Catalog> {
    if (!runner.catalog) return { models: [] };
    const processes = new Processes();
    try {
      const catalog = runner.catalog(processes.spawnContextFor(runner, this.services.home.workspace, this.env));
      return await unlessAborted(unlessAborted(catalog, AbortSignal.timeout(CATALOG_TIMEOUT_MS)), this.#closing.signal);
    } finally {
      await processes.end(false);
    }
  }
}
