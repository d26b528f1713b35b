import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, it, onTestFinished, vi } from "vitest";
import { Checkout } from "../../platform/checkout/checkout.js";
import { encodeDelta } from "../../platform/checkout/delta.js";
import { servesWorkspace } from "../../platform/checkout/source.js";
import { scratchFolder, start, writeFiles } from "../support/project.js";
import { mixedFolder, snapshot } from "../support/tree.js";

const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  ...{ GIT_AUTHOR_NAME: "A", GIT_AUTHOR_EMAIL: "a@a", GIT_COMMITTER_NAME: "A", GIT_COMMITTER_EMAIL: "a@a" },
};
const sh = (cwd, script, input?) =>
  execFileSync("sh", ["-ec", script], { cwd, env, input, stdio: "pipe" }).toString().trim();
const treeOf = (folder) =>
  Object.fromEntries(Object.entries(snapshot(folder)).filter(([name]) => !/^\.git(\/|$)/.test(name)));
const failure = (text, code = "worktree_failed") => ({ code, message: expect.stringContaining(text) });

function remote() {
  const scratch = scratchFolder();
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  const origin = join(scratch, "app");
  writeFiles(origin, {
    ".gitignore": "node_modules/\ndist/\n*.log\n",
    "a.txt": "one\n",
    "b.txt": "two\n",
    "crlf.txt": "x\r\ny\r\n",
    "latin.txt": Buffer.from("café\nbar\n", "latin1"),
    "src/long.txt": "line\n".repeat(50),
    "dist/kept.js": "kept\n",
  });
  sh(origin, "git init -qb main; git add -f .; git commit -qm first; git tag -am v1 v1; git branch side");
  const runId = randomUUID();
  const open = async (deltas = [], source = {}, signal = new AbortController().signal) => {
    const checkout = await Checkout.open({ git: origin, commit: "v1", ...source }, runId, deltas, signal);
    onTestFinished(() => checkout.remove());
    return checkout;
  };
  return { scratch, origin, runId, open, commit: sh(origin, "git rev-parse HEAD") };
}

async function serve(listener) {
  const server = createServer(listener);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

it("checks out an id, a short id, a branch, a tag or another ref, detached and private", async () => {
  const { origin, runId, open, commit } = remote();
  for (const name of [commit, commit.slice(0, 8), "main", "side", "v1", "refs/heads/side"]) {
    const checkout = await open([], { git: `file://${origin}`, commit: name });
    expect(checkout.commit).toBe(commit);
    expect(checkout.path.endsWith(`/tmp/fabric-exec-checkout-${runId}/app`)).toBe(true);
    expect(statSync(dirname(checkout.path)).mode & 0o777).toBe(0o700);
    expect(await checkout.capture()).toBeUndefined();
    expect(await checkout.patch()).toEqual({ patch: "", files: [] });
    expect(sh(checkout.path, "git status -sb; find .git/objects -type f -links +1")).toBe("## HEAD (no branch)");
  }
  const pulled = sh(origin, "id=$(git commit-tree -m pull HEAD^{tree}); git update-ref refs/pull/1/head $id; echo $id");
  expect((await open([], { commit: pulled })).commit).toBe(pulled);
});

it("rebuilds every kind of change over several attempts, and names what it leaves out", async () => {
  const { open } = remote();
  const first = await open();
  mixedFolder(first.path);
  sh(first.path, "rm a.txt; mkdir a.txt; echo in > a.txt/in; rm -r src; ln -s sub src; echo new > dist/kept.js");
  sh(
    first.path,
    "mkdir node_modules; echo x > node_modules/x; echo x > small.log; head -c 2000000 /dev/zero > big.log",
  );
  const deltas = [await first.capture()];
  sh(first.path, "rm src; mkdir src; echo x > src/x; rm -r a.txt; echo file > a.txt; chmod 600 b.txt; rmdir empty");
  deltas.push(await first.capture());
  expect(await first.capture()).toBeUndefined();
  sh(first.path, "rm -r node_modules big.log");
  const expected = treeOf(first.path);
  const second = await open(deltas);
  expect(treeOf(second.path)).toEqual(expected);
  expect(second.missing).toEqual(["big.log", "node_modules/"]);
  expect(await second.capture()).toBeUndefined();
  sh(second.path, "rm -r sub; echo small > big.log");
  const third = await open([...deltas, await second.capture()]);
  expect([existsSync(join(third.path, "sub")), third.missing]).toEqual([false, ["node_modules/"]]);
});

it("captures only the given paths, and misses no quick rewrite of the same size", async () => {
  const { open } = remote();
  const first = await open();
  const deltas = [];
  writeFiles(first.path, { "other.txt": "other", "new/deep/é.txt": "deep" });
  for (let round = 100; round < 300; round++) {
    writeFileSync(join(first.path, "a.txt"), `${round}\n`);
    deltas.push(await first.capture([join(first.path, "a.txt")]));
  }
  expect(deltas).not.toContain(undefined);
  sh(first.path, "rm -r src; ln -s b.txt link; echo through > link");
  deltas.push(
    await first.capture(["new/deep/é.txt", "src", "link", "../outside"].map((name) => join(first.path, name))),
  );
  const { "other.txt": _, ...expected } = treeOf(first.path);
  expect(treeOf((await open(deltas)).path)).toEqual(expected);
});

it("pushes an earlier attempt's commit after the remote has moved on, lost a branch and been repacked", async () => {
  const { origin, open, commit } = remote();
  sh(origin, "head -c 300000 /dev/urandom > noise; git add noise; git commit -qm noise");
  sh(origin, "git branch gone $(git commit-tree -m gone HEAD^{tree})");
  const first = await open();
  const main = sh(origin, "git rev-parse main");
  sh(first.path, "git checkout -qb work; echo 1 > a.txt; git commit -qam work; git config user.name Kept");
  const deltas = [await first.capture()];
  sh(first.path, "git gc -q; echo staged > b.txt; git add b.txt; touch .git/index.lock");
  deltas.push(await first.capture());
  expect(Buffer.concat(deltas).length).toBeLessThan(50_000);
  sh(origin, "git commit -qm later --allow-empty; git branch -D gone; git gc -q --prune=now");
  const { path } = await open(deltas, { commit });
  expect(sh(path, "git status -sb; git config user.name; git rev-parse origin/main")).toBe(
    `## work\nM  b.txt\nKept\n${main}`,
  );
  sh(path, "git fsck; git fetch -q; git commit -qm more; git push -q origin work");
  expect(sh(origin, "git log --format=%s work")).toBe("more\nwork\nfirst");
});

it("gives a patch that survives JSON and rebuilds the tree", async () => {
  const { scratch, origin, open } = remote();
  const first = await open();
  sh(
    first.path,
    "git mv src/long.txt moved.txt; echo forced > dist/forced.js; git add -f dist/forced.js; git commit -qm move",
  );
  sh(
    first.path,
    String.raw`printf 'x\r\nz\r\n' > crlf.txt; printf 'caf\351\nbaz\n' > latin.txt; printf '\0\377' > é.bin`,
  );
  sh(first.path, "chmod +x a.txt; rm b.txt; ln -s a.txt b.txt; echo x > x.log; git init -q inner; echo x > inner/x");
  const second = await open([await first.capture()]);
  const { patch, files } = JSON.parse(JSON.stringify(await second.patch()));
  expect(files).toEqual(
    "a.txt b.txt crlf.txt dist/forced.js inner/x latin.txt moved.txt src/long.txt é.bin".split(" "),
  );
  expect(patch).toContain("rename to moved.txt");
  expect(patch).toContain("+z\r\n");
  sh(scratch, `git clone -q ${origin} copy; cd copy; git apply`, patch);
  sh(second.path, "rm -r x.log src inner/.git");
  expect(treeOf(join(scratch, "copy"))).toEqual(treeOf(second.path));
});

it.runIf(process.platform === "linux")("keeps names and symlink targets that are not UTF-8", async () => {
  const { origin, open } = remote();
  const first = await open();
  sh(first.path, String.raw`n=$(printf 'd\351'); mkdir $n; echo kept > $n/$n; ln -s $n/$n link`);
  const deltas = [await first.capture()];
  const second = await open(deltas);
  expect(sh(second.path, "cat link")).toBe("kept");
  expect(sh(origin, "git apply; cat link", (await second.patch()).patch)).toBe("kept");
  sh(second.path, "LC_ALL=C; rm -r d? link");
  const third = await open([...deltas, await second.capture()]);
  expect(sh(third.path, "git status -s; find . -name 'd?' -not -path './.git/*'")).toBe("");
});

it("leaves a submodule uninitialised and out of the patch", async () => {
  const { origin, open, commit } = remote();
  sh(origin, `git update-index --add --cacheinfo 160000,${commit},lib; git commit -qm lib`);
  const checkout = await open([], { commit: "main" });
  expect(readdirSync(join(checkout.path, "lib"))).toEqual([]);
  expect((await checkout.patch()).files).toEqual([]);
});

it("runs nothing that the checkout's config names", async () => {
  const { scratch, open } = remote();
  const first = await open();
  const marker = join(scratch, "ran");
  for (const key of ["core.fsmonitor", "filter.x.clean", "diff.x.textconv", "diff.external"])
    sh(first.path, `git config ${key} 'touch ${marker}; cat'`);
  writeFiles(first.path, { ".gitattributes": "* filter=x diff=x\n", "a.txt": "new\n" });
  const second = await open([await first.capture()]);
  expect((await second.patch()).patch).toContain("+new");
  expect(existsSync(marker)).toBe(false);
  sh(second.path, "git add a.txt");
  expect(existsSync(marker)).toBe(true);
});

it("captures while a command adds and removes files", async () => {
  const { open } = remote();
  const first = await open();
  const script =
    "for i in $(seq 150); do mkdir -p d/e; echo $i > d/e/f; rm -r d; echo $i > d; rm d; echo $i > a.txt; done";
  const { child, done } = start("sh", ["-c", script], { cwd: first.path });
  const deltas = [];
  while (child.exitCode === null) deltas.push(await first.capture(), await setImmediate());
  await done;
  deltas.push(await first.capture());
  const expected = treeOf(first.path);
  expect(treeOf((await open(deltas.filter(Boolean))).path)).toEqual(expected);
});

it("refuses a delta or a patch over the limit, and loses no change by it", async () => {
  const { open } = remote();
  const first = await open();
  sh(first.path, "echo new > a.txt; yes 0123456789abcdefghijklmnopqrstuvwxyz | head -c 68000000 > huge");
  await expect(first.capture()).rejects.toMatchObject(failure("with huge,", "limit_exceeded"));
  await expect(first.patch()).rejects.toMatchObject(failure("The patch", "limit_exceeded"));
  sh(first.path, "rm huge");
  expect((await first.patch()).files).toEqual(["a.txt"]);
  expect(sh((await open([await first.capture()])).path, "cat a.txt")).toBe("new");
});

it("applies no delta outside the checkout, and none that it cannot read", async () => {
  const { scratch, runId, open } = remote();
  const file = (name) => ({ name, kind: "file", mode: 0o644, bytes: Buffer.from("x") });
  const link = (target) => ({ name: "link", kind: "symlink", bytes: Buffer.from(target) });
  for (const name of ["../out", `${scratch}/out`, "link/out", "src/../../out", "\u012e\u012e/out", ""])
    await expect(open([encodeDelta([link(scratch), file(name)])])).rejects.toMatchObject(failure("not in a folder"));
  await expect(open([Buffer.from('{"version":2}\n')])).rejects.toMatchObject(failure("format 1"));
  await expect(open([encodeDelta([file("x")]).subarray(0, -1)])).rejects.toMatchObject(failure("cut short"));
  expect(readdirSync("/tmp").filter((name) => name.includes(runId))).toEqual([]);
  await open([encodeDelta([link(join(scratch, "out")), file("link")])]);
  expect(readdirSync(scratch)).toEqual(["app"]);
});

it("lets a later attempt replace an earlier one, which can then do nothing", async () => {
  const { runId, open } = remote();
  const first = await open();
  writeFiles(first.path, { left: "over" });
  const second = await open();
  await expect(first.capture()).rejects.toMatchObject(failure("later attempt"));
  await first.remove();
  expect(sh(second.path, "git status -s; cat a.txt")).toBe("one");
  await second.remove();
  expect(readdirSync("/tmp").filter((name) => name.includes(runId))).toEqual([]);
});

it("says why a checkout failed, without prompting or showing credentials", async () => {
  const { scratch, open } = remote();
  for (const git of [
    "--upload-pack=true",
    "ext::true",
    "fd::0",
    "other://host/x",
    "ssh://-oX/y",
    "relative",
    `${scratch}/../x`,
  ])
    await expect(open([], { git })).rejects.toMatchObject(failure("not a usable Git URL"));
  for (const commit of ["--all", "", "main:x"])
    await expect(open([], { commit })).rejects.toMatchObject(failure("cannot name a commit"));
  await expect(open([], { commit: "nope" })).rejects.toMatchObject(failure('no commit, branch or tag "nope"'));
  await expect(open([], { git: join(scratch, "none") })).rejects.toMatchObject(failure("Check the URL"));
  const host = await serve((_, response) => response.writeHead(401, { "www-authenticate": "Basic" }).end());
  for (const git of [`http://me:hunter2@${host}/x`, `http://hunter2@${host}/x`, `http://${host}/x?token=hunter2`]) {
    const error = await open([], { git }).catch((error) => error);
    expect(error).toMatchObject(failure("Check the URL"));
    expect(error.message).not.toContain("hunter2");
  }
  vi.stubEnv("PATH", scratch);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(open()).rejects.toMatchObject(failure("Git is not on"));
});

it("stops a clone that hangs when the signal aborts", async () => {
  const { runId, open } = remote();
  const controller = new AbortController();
  const host = await serve(() => controller.abort(new Error("stopped")));
  await expect(open([], { git: `http://${host}/x` }, controller.signal)).rejects.toThrow("stopped");
  expect(readdirSync("/tmp").filter((name) => name.includes(runId))).toEqual([]);
});

it("serves only the workspaces that it was told to", () => {
  const { scratch, origin } = remote();
  const open = join(scratch, "open");
  for (const folder of [open, `${open}.git`]) mkdirSync(folder);
  symlinkSync(origin, join(open, "out"));
  const allowed = [open, "https://host.test/org/", "git@host.test:one.git", "ssh://host.test/org/"];
  const served = (list, wrap) => list.filter((one) => servesWorkspace(allowed, wrap(one)));
  const paths = [open, `${open}/new`];
  expect(served([...paths, `${open}.git`, `${open}/out`, `${open}/../app`, basename(open)], String)).toEqual(paths);
  const good = ["https://host.test/org/a.git", "git@host.test:one.git", `${open}/a`, `file://${open}/a`];
  const bad = [
    ...["org2/a", "org/../b", "org/%2e%2e/b", "org/..\\b"].map((path) => `https://host.test/${path}`),
    ...["https://host.test.other.test/org/a", "git@host.test:one.git2", "ssh://host.test/org/@[other.test]/a"],
    ...[open, `${open}/out`, `file://${open}/%2e%2e/app`],
  ];
  expect(served([...good, ...bad], (git) => ({ git }))).toEqual(good);
  expect(servesWorkspace([`file://${origin}`], { git: origin })).toBe(true);
  expect(servesWorkspace([`file://${origin}`], origin)).toBe(false);
});
