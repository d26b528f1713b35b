// Lets git read a repository from inside the sandbox, without the user's credentials.
import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { stampOf } from "../fs/file-version.js";
import { gitFoldersOf, repositoryOf } from "../fs/git-folders.js";
import { foldersUpFrom, isAtOrBelow, lenientLocation } from "../fs/paths.js";
import { readTextOrEmpty } from "../fs/small-file.js";
import { tryLstat } from "../fs/stats.js";
import { type Rule, rulesOf } from "./layout.js";

const USER_SETTINGS =
  "^(user\\.(name|email)|core\\.(autocrlf|eol|excludesfile)|init\\.defaultbranch|safe\\.directory)$";
/** Matches the user and password of a web URL, and the value of a setting that holds a credential. */
const CREDENTIALS = /(?<=https?:\/\/)[^\s/]+@|(?<=^\s*(?:extraheader|helper|\w*(?:token|pass|password))\s*=).*/gim;
/** Git runs here outside the sandbox, so it must start no program that the repository names. */
const NO_HOOKS = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false"];

export class GitView {
  #index: { key: string; rules: Promise<Rule[]> } | undefined;

  /** Substitutes are kept in `folder`, which no command can write. */
  constructor(
    private readonly workspace: string,
    private readonly userHome: string,
    private readonly folder: string,
    private readonly program: string | undefined,
  ) {}

  /** The files of a private home that give git the user's identity and ignore rules, by their relative paths. */
  async homeFiles(): Promise<Record<string, string>> {
    const { workspace, userHome } = this;
    const listed = await this.#git(
      ["config", "--global", "--includes", "-z", "--get-regexp", USER_SETTINGS],
      workspace,
    );
    let excludes = join(process.env.XDG_CONFIG_HOME || join(userHome, ".config"), "git/ignore");
    let config = "";
    for (const [, section, key, value = ""] of listed.matchAll(/(\w+)\.(\w+)\n([^\0]*)/g)) {
      if (key === "excludesfile") excludes = value.replace(/^~(?=\/)/, () => userHome);
      else config += `[${section}]\n${key} = ${JSON.stringify(value)}\n`;
    }
    return { ".gitconfig": config, ".config/git/ignore": readTextOrEmpty(excludes) };
  }

  async rules(secrets: string[]): Promise<Rule[]> {
    const { workspace } = this;
    const parents = foldersUpFrom(workspace);
    const top = repositoryOf(workspace);
    // The history of a repository around the whole home would show the user's dot-files.
    if (!top || isAtOrBelow(this.userHome, top)) return [];
    const folders = gitFoldersOf(top);
    const [own, common] = [lenientLocation(folders.own), lenientLocation(folders.common)];
    if (!existsSync(join(own, "HEAD")) || !existsSync(join(common, "objects"))) return [];
    const above = parents
      .slice(1, parents.indexOf(top) + 1)
      .flatMap((folder) => [".git", ".gitignore", ".gitattributes"].map((name) => join(folder, name)))
      .filter((path) => tryLstat(path)?.isFile());
    return [
      ...rulesOf("read", [own, common, ...above]),
      ...rulesOf("protect", [own, common, ...above]),
      ...this.#configRules(join(common, "config")),
      ...(await this.#indexRules(top, join(own, "index"), secrets)),
    ];
  }

  /** A failure gives no output. git then says inside the sandbox what is wrong with the repository. */
  async #git(args: string[], cwd: string, input = "", variables = {}): Promise<string> {
    if (!this.program) return "";
    const { captureOutput } = await import("../process/capture-output.js");
    const options = { cwd, input, stdin: "pipe", env: { ...process.env, ...variables } } as const;
    const { stdout } = await captureOutput(this.program, [...NO_HOOKS.flatMap((one) => ["-c", one]), ...args], options);
    return stdout ?? "";
  }

  #configRules(path: string): Rule[] {
    const text = readTextOrEmpty(path);
    const cleaned = text.replace(CREDENTIALS, "");
    if (cleaned === text) return [];
    const substitute = join(this.folder, "config");
    if (readTextOrEmpty(substitute) !== cleaned) writeFileSync(substitute, cleaned);
    return [{ path, access: "protect", substitute }];
  }

  /** A copy of the index marks the tracked files that the command cannot see, or git would take them for deleted. */
  #indexRules(top: string, path: string, secrets: string[]): Rule[] | Promise<Rule[]> {
    const stats = tryLstat(path);
    if (!stats || (secrets.length === 0 && top === this.workspace)) return [];
    const mark = async (): Promise<Rule[]> => {
      const inside = join(relative(top, this.workspace), "/").replace(/^\/$/, "");
      const hidden = new Set(secrets.map((secret) => relative(top, secret)));
      const unseen = (await this.#git(["ls-files", "-z"], top))
        .split("\0")
        .filter((name) => name && (hidden.has(name) || !name.startsWith(inside)));
      if (unseen.length === 0) return [];
      const [copy, substitute] = [join(this.folder, randomUUID()), join(this.folder, "index")];
      copyFileSync(path, copy);
      // Git trusts an entry's times only if they are older than the index's own.
      utimesSync(copy, stats.atime, stats.mtime);
      await this.#git(["update-index", "--assume-unchanged", "-z", "--stdin"], top, unseen.join("\0"), {
        GIT_INDEX_FILE: copy,
      });
      renameSync(copy, substitute);
      return [{ path, access: "protect", substitute }];
    };
    const key = [stampOf(stats), ...secrets].join("\0");
    if (this.#index?.key !== key) this.#index = { key, rules: mark() };
    return this.#index.rules;
  }
}
