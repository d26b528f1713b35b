import type { Home } from "./home.js";
import { type GivenLayers, type LoadedConfig, loadConfig } from "./load.js";
import type { Config } from "./schema.js";
import { WatchedFiles } from "./watched-files.js";

/** One loaded version of the config. Files that are read with `read` are watched along with it. */
export interface ConfigVersion extends LoadedConfig {
  read: WatchedFiles["read"];
}

/** Throws if a version cannot be used. Otherwise it returns the function that puts it into effect. */
export type ConfigConsumer = (version: ConfigVersion) => () => void;

/** A Fabric's config, read again when one of its files has changed. */
export class LiveConfig {
  /** The config and its sections are updated in place, so read a setting when it is needed and do not keep it. */
  readonly config: Config;
  version: ConfigVersion;
  #files = new WatchedFiles();
  #consumer: ConfigConsumer | undefined;
  #shownNotices = new Set<string>();
  #isValid = true;

  constructor(
    private readonly home: Home,
    private readonly given: GivenLayers,
    private readonly onNotice: (message: string) => void,
  ) {
    this.version = this.#load();
    this.config = this.version.config;
  }

  /** Applies the present version at once, and each later one on `refresh`. */
  applyTo(consumer: ConfigConsumer): void {
    this.#consumer = consumer;
    this.#apply(this.version);
  }

  /** Throws for as long as the config is invalid. The last valid one then stays in effect for runs that have started. */
  refresh(): void {
    if (this.#isValid && !this.#files.hasChanged()) return;
    this.#isValid = false;
    this.#files = new WatchedFiles();
    this.#apply(this.#load());
    this.#isValid = true;
  }

  #load(): ConfigVersion {
    const { read } = this.#files;
    return { ...loadConfig(this.home, this.given, read), read };
  }

  #apply(version: ConfigVersion): void {
    const commit = this.#consumer?.(version);
    for (const [name, section] of Object.entries(this.config))
      if (!Array.isArray(section)) Object.assign(section, version.config[name as keyof Config]);
    this.config.components = version.config.components;
    this.version = version;
    commit?.();
    const earlier = this.#shownNotices;
    this.#shownNotices = new Set(version.notices);
    for (const notice of this.#shownNotices) if (!earlier.has(notice)) this.onNotice(notice);
  }
}
