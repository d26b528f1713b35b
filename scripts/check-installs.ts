// Installs the last commit with each package manager, in scratch folders, and runs a TypeScript and a Python program with each.
// Arguments narrow it to the installs whose names have one of them, as in `npm run check:installs -- yarn "bun git"`.
import { access, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { errorMessage } from "../guest-types/errors.js";

const TOOLS = ["pnpm@12", "yarn@1", "bun@1"];
const PNPM_FLAGS = ["auto-install-peers", "strict-peer-dependencies", "strict-dep-builds"].map(
  (name) => `--config.${name}=false`,
);

/** `add` installs a dependency, and `clone` the dependencies of a clone. But for Yarn's, the flags are those that Pi gives. */
const MANAGERS = {
  npm: { add: ["install", "--legacy-peer-deps"], clone: ["install", "--omit=dev", "--legacy-peer-deps"], git: [] },
  pnpm: {
    add: ["add", ...PNPM_FLAGS],
    clone: ["install", "--prod", ...PNPM_FLAGS],
    git: [],
  },
  yarn: { add: ["add"], clone: ["install", "--production"], git: [] },
  bun: { add: ["add", "--omit=peer"], clone: ["install", "--omit=dev", "--omit=peer"], git: ["--trust"] },
};

const PROGRAMS = {
  "job.ts": `const hits = await pi.grep("colour", "notes.txt");
await pi.edit("notes.txt", "red", "blue");
return hits + " -> " + (await pi.bash("cat notes.txt")).output;`,
  "job.py": `hits = await pi.grep("colour", "notes.txt")
await pi.edit("notes.txt", "red", "blue")
return hits + " -> " + (await pi.bash("cat notes.txt"))["output"]`,
};

const scratch = await mkdtemp(join(tmpdir(), "fabric-installs-"));
const tools = join(scratch, "tools");
// What `npm run` has set would make a package manager look like npm, and would lend it this checkout's programs.
const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("npm_"));
const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
const registry = (await execa`npm config get registry`).stdout;
const env = {
  ...Object.fromEntries(inherited),
  PATH: [join(tools, "node_modules/.bin"), ...folders].join(delimiter),
  YARN_REGISTRY: registry,
};
const run = (cwd: string, file: string, args: string[], more = {}) =>
  execa(file, args, { cwd, env: { ...env, ...more }, extendEnv: false, stdin: "ignore" });

async function newFolder(name: string): Promise<string> {
  const folder = join(scratch, name.replace(" ", "-"));
  await mkdir(folder);
  return folder;
}

async function runPrograms(dist: string, name: string): Promise<void> {
  await access(join(dist, "types/host/wiring/fabric.d.ts"));
  const cli = join(dist, "cli.js");
  const workspace = await newFolder(`${name}-workspace`);
  for (const [file, code] of Object.entries(PROGRAMS)) {
    await writeFile(join(workspace, "notes.txt"), "colour: red\n");
    await writeFile(join(workspace, file), code);
    const home = { FABRIC_EXEC_HOME: `${workspace}-home` };
    const { stdout } = await run(workspace, process.execPath, [cli, "run", "--allow", "execute", file], home);
    const notes = await readFile(join(workspace, "notes.txt"), "utf8");
    if (!stdout.includes("colour: red -> colour: blue") || notes !== "colour: blue\n")
      throw new Error(`${file} gave: ${stdout}`);
  }
}

const source = pathToFileURL(await newFolder("source.git")).href;
let packing: Promise<string> | undefined;

async function pack(): Promise<string> {
  const folder = await newFolder("packed");
  await run(folder, "git", ["clone", source, "."]);
  await run(folder, "npm", MANAGERS.npm.clone);
  const { stdout } = await run(folder, "npm", ["pack", "--silent"]);
  return join(folder, stdout.trim().split("\n").at(-1) ?? "");
}

/** Gives the package's folder. */
async function install(manager: keyof typeof MANAGERS, from: string, folder: string): Promise<string> {
  const { add, clone, git } = MANAGERS[manager];
  if (from === "clone") {
    await run(folder, "git", ["clone", source, "."]);
    await run(folder, manager, clone);
    return folder;
  }
  await writeFile(join(folder, "package.json"), '{ "name": "user", "version": "1.0.0", "private": true }');
  if (from === "git") {
    // pnpm builds a git dependency only if it is allowed by its exact commit.
    const { stdout: commit } = await run(scratch, "git", ["--git-dir=source.git", "rev-parse", "HEAD"]);
    const allowed = `allowBuilds:\n  "fabric-exec@git+${source}#${commit}": true\n`;
    if (manager === "pnpm") await writeFile(join(folder, "pnpm-workspace.yaml"), allowed);
    await run(folder, manager, [...add, ...git, `git+${source}`]);
  } else {
    packing ??= pack();
    await run(folder, manager, [...add, await packing]);
  }
  return join(folder, "node_modules/fabric-exec");
}

try {
  await run(".", "git", ["clone", "--bare", "--single-branch", ".", join(scratch, "source.git")]);
  await run(scratch, "npm", ["install", "--prefix", tools, ...TOOLS]);
  const wanted = process.argv.slice(2);
  for (const from of ["packed", "git", "clone"])
    for (const manager of Object.keys(MANAGERS) as (keyof typeof MANAGERS)[]) {
      const name = `${manager} ${from}`;
      if (wanted.length > 0 && !wanted.some((part) => ` ${name}`.includes(` ${part}`))) continue;
      const folder = await newFolder(name);
      try {
        await runPrograms(join(await install(manager, from, folder), "dist"), name);
        console.log(`ok      ${name} (${(await run(folder, manager, ["--version"])).stdout})`);
      } catch (error) {
        console.log(`FAILED  ${name}\n${errorMessage(error).slice(-3000)}`);
        process.exitCode = 1;
      }
      await rm(folder, { recursive: true, force: true });
    }
} finally {
  await rm(scratch, { recursive: true, force: true });
}
