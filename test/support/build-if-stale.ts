// Vitest's global set-up. Tests import dist/, so it is rebuilt when a source has changed since the last build began.
import { exec } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";

const SOURCE_FOLDERS = ["guest-types", "platform", "kernel", "providers", "host", "scripts"];
const SOURCE_FILES = ["package.json", "package-lock.json", "tsconfig.json", "tsconfig.types.json"];

/** Folders count too, since removing or renaming a file changes only its folder's time. */
function isStale(root) {
  const stamp = join(root, "dist/.build-time");
  if (!existsSync(stamp)) return true;
  const builtAt = Number(readFileSync(stamp, "utf8"));
  const contents = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)),
  );
  return [...SOURCE_FILES, ...SOURCE_FOLDERS, ...contents].some(
    (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs > builtAt,
  );
}

/** Of two runs that start together, one builds; the other waits for the lock and then finds dist/ fresh. */
async function buildIfStale(root) {
  const retries = { retries: 3000, factor: 1, minTimeout: 100 };
  const release = await lock(root, { lockfilePath: join(root, "node_modules/.build.lock"), retries });
  try {
    if (!isStale(root)) return;
    console.log("Building dist/, which is missing or older than the source.");
    await promisify(exec)("npm run --silent build", { cwd: root });
  } finally {
    await release();
  }
}

export default async function setup(project) {
  project.onTestsRerun(() => buildIfStale(project.config.root));
  await buildIfStale(project.config.root);
}
