import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { tempProject } from "../../support/project.js";

export const FILES = { "a.txt": "one\n", "b.txt": "two\n", ".gitignore": "*.log\nbuild/\n" };

export const sha = (text) => `sha256:${createHash("sha256").update(text).digest("hex")}`;
export const exists = (path) => ({ kind: "file_exists", path });
export const absent = (path) => ({ kind: "file_absent", path });
export const contains = (path, literal) => ({ kind: "file_contains", path, literal });
export const command = (name) => ({ kind: "trusted_command", name });
export const shell = (text) => ({ command: text, shell: true });
export const create = (path, content) => ({ kind: "write", path, content, expected: { absent: true } });
export const replace = (path, old, content) => ({ kind: "write", path, content, expected: { sha256: sha(old) } });

export const EDIT = { kind: "edit", path: "a.txt", oldText: "one", newText: "1", expectedSha256: sha("one\n") };
export const OPERATIONS = [
  EDIT,
  create("new/c.txt", "three\n"),
  { kind: "delete", path: "b.txt", expectedSha256: sha("two\n") },
];
export const COMMITTED = { "a.txt": "1\n", "new/c.txt": "three\n", ".gitignore": FILES[".gitignore"] };

export const hypothesize = (evidence = [exists("a.txt")]) =>
  `const { hypothesisId } = await schema.hypothesize({ label: "l", summary: "s", evidence: ${JSON.stringify(evidence)} });`;
export const verify = (evidence) => `${hypothesize(evidence)} const v = await schema.verify({ hypothesisId });`;
export const commit = (operations = OPERATIONS, postconditions = [contains("a.txt", "1")]) =>
  `schema.commit({ hypothesisId, certificate: v.certificate, ...JSON.parse(${JSON.stringify(JSON.stringify({ operations, postconditions }))}) })`;
export const transaction = (...parts) => `${verify()} return ${commit(...parts)};`;

/** A Git repository with `FILES`. `files` leaves `.git` out. */
export function repository(schema = {}, options = {}, files = FILES) {
  const project = tempProject(files, { allow: ["execute"], ...options, config: { schema, ...options.config } });
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
  const git = (...args) => execFileSync("git", [...identity, ...args], { cwd: project.cwd, env: project.env });
  git("init", "-qb", "main");
  git("add", "-A");
  git("commit", "-qm", "Start");
  const all = project.files;
  return Object.assign(project, {
    git,
    files: () => Object.fromEntries(Object.entries(all()).filter(([path]) => !path.startsWith(".git/"))),
    call: async (ref, args = {}) => (await project.fabric()).call(ref, args),
  });
}
