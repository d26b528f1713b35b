// What a confined command may read beyond the workspace: the system's folders and the toolchains.
import { constants, existsSync, readdirSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { namesOrEmpty } from "../fs/folder-entries.js";
import { foldersUpFrom, isAtOrBelow } from "../fs/paths.js";
import { isSecretFile } from "../fs/secret-files.js";
import { readTextOrEmpty } from "../fs/small-file.js";
import { tryLstat } from "../fs/stats.js";
import { findExecutable } from "../process/find-executable.js";
import { tryOr } from "../try-or.js";
import { isInAny, realOf } from "./layout.js";
import { mayAccess } from "./tree-index.js";

const words = (text: string): string[] => text.split(/\s+/);

const SYSTEM = words(
  process.platform === "darwin"
    ? `/usr /bin /sbin /etc /System/Library /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer
      /Library/Frameworks /Library/Java /Applications/Xcode.app /var/db/timezone /var/db/dyld /var/select`
    : "/usr /bin /sbin /lib /lib32 /lib64 /etc /nix/store /gnu/store /sys/devices/system/cpu",
);
const SYSTEM_CONFIG = ["/etc", "/usr/local/etc"];
/** Version managers and caches of downloaded packages, in the user's home. Their credentials lie beside these paths. */
const IN_HOME = words(`.rustup .pyenv .rbenv .nodenv .nvm .asdf .volta .sdkman/candidates
  .ghcup .local/share/mise .local/share/fnm .local/share/uv/python .cache/node/corepack .cache/ms-playwright
  .m2/repository go/pkg/mod .tool-versions`);
const VARIABLES = words(`JAVA_HOME GOROOT GOMODCACHE RUSTUP_HOME PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX DOTNET_ROOT
  NODE_EXTRA_CA_CERTS`);
/** A folder with one of these entries is one installation: a venv, conda, a JDK, Go, Homebrew, pyenv, Maven. */
const INSTALLATION_SIGNS = words("pyvenv.cfg conda-meta lib/modules pkg/tool Cellar shims bin/m2.conf");
/** Of any other parent of a `bin`, only these are needed. */
const BESIDE_BIN = words("lib lib64 libexec include");
const PACKAGE_CONFIGS = words("etc/npmrc npmrc .condarc pip.conf");
const PACKAGE_CREDENTIAL = /^[^#;\n]*(?:_auth|token|password|:\/\/[^\s/]+@|\/t\/[\w-]+\/)/im;

function neededBy(folder: string, isTooWide: (path: string) => boolean): string[] {
  const parent = dirname(folder);
  if (isTooWide(parent)) return [folder];
  if (basename(parent) === "node_modules" || INSTALLATION_SIGNS.some((sign) => existsSync(join(parent, sign))))
    return [parent];
  return [folder, ...(/^s?bin$/.test(basename(folder)) ? BESIDE_BIN.map((name) => join(parent, name)) : [])];
}

/** The programs that a folder's symlinks lead to, as those of pipx or of `npm link` do. */
function linkedPrograms(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isSymbolicLink())
    .map(({ name }) => realOf(join(folder, name)))
    .filter((path) => !isInAny(path, SYSTEM) && tryLstat(path)?.isFile() && !isSecretFile(path));
}

/** Besides the settings, these decide what `readablePaths` gives. */
export const TOOLCHAIN_VARIABLES = ["PATH", "CARGO_HOME", ...VARIABLES];

/** `isPlanted` tells whether a confined command could have chosen where a path leads. */
export function readablePaths(
  env: NodeJS.ProcessEnv,
  userHome: string,
  workspace: string,
  isPlanted: (path: string) => boolean,
): string[] {
  const wide = [...foldersUpFrom(realOf(userHome)), ...foldersUpFrom(workspace), "/tmp"];
  const isTooWide = (path: string): boolean => wide.includes(realOf(path));
  const isUsable = (path: string): boolean =>
    isAbsolute(path) && existsSync(path) && !isTooWide(path) && !isPlanted(path);
  const folders = [...new Set(env.PATH?.split(delimiter))]
    .filter((folder) => folder === "/usr/local/bin" || !isInAny(folder, SYSTEM))
    .filter(isUsable);
  const programs = folders.flatMap((folder) => tryOr(() => linkedPrograms(folder), []));
  const installed = [...new Set(programs.map(dirname))].flatMap((folder) => {
    // A program's own folder may be any folder, so only an installation around it is added.
    const packages = /^.*?\/node_modules(?=\/)/.exec(folder) ?? [];
    return [...packages, ...neededBy(folder, isTooWide).filter((path) => path !== folder)];
  });
  const toolchains = [
    ...[...folders, ...folders.flatMap((folder) => neededBy(realOf(folder), isTooWide)), ...installed, ...programs],
    ...IN_HOME.map((name) => join(userHome, name)),
    ...["registry", "git", "config.toml"]
      .map((name) => join(env.CARGO_HOME ?? join(userHome, ".cargo"), name))
      .filter((path) => !PACKAGE_CREDENTIAL.test(readTextOrEmpty(path))),
    ...VARIABLES.map((name) => env[name] ?? ""),
  ];
  return [...SYSTEM.filter(existsSync), ...[...new Set(toolchains)].filter(isUsable)];
}

/** What not every user may read, and secret files. A confined root would otherwise read them as their owner. */
function privateFilesIn(folder: string): string[] {
  return namesOrEmpty(folder).flatMap((name) => {
    const path = join(folder, name);
    const stats = tryLstat(path);
    if (!stats || stats.isSymbolicLink()) return [];
    if ((stats.mode & constants.S_IROTH) === 0) return mayAccess(path, constants.R_OK) ? [path] : [];
    return stats.isDirectory() ? privateFilesIn(path) : isSecretFile(path) ? [path] : [];
  });
}

export function privateSystemFiles(folders = SYSTEM_CONFIG): string[] {
  return folders.map(realOf).flatMap(privateFilesIn);
}

/** The credentials that a toolchain keeps at its top, or in its package manager's config. */
export function credentialsIn(folder: string): string[] {
  const pathsOf = (names: string[]): string[] => names.map((name) => join(folder, name));
  const configs = pathsOf(PACKAGE_CONFIGS).filter((path) => PACKAGE_CREDENTIAL.test(readTextOrEmpty(path)));
  return [...pathsOf(namesOrEmpty(folder)).filter((path) => isSecretFile(path)), ...configs].map(realOf);
}

/** Finds a program to run outside the sandbox. None is taken from the workspace, whose node_modules/.bin may be on PATH. */
export function findHostProgram(name: string, workspace: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/bin"];
  const trusted = folders.filter((folder) => ![folder, realOf(folder)].some((path) => isAtOrBelow(path, workspace)));
  return findExecutable(name, { PATH: trusted.join(delimiter) });
}
