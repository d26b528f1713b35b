import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { tempProject, writeFiles } from "../../support/project.js";

/** A project whose PATH has two more programs: `ok`, and `bad`, which leaves a mark. */
function withPrograms(approvals, options = {}) {
  const env = () => ({ PATH: `${bin}:${process.env.PATH}`, HOME: project.root });
  const project = tempProject({ "sub/a": "", ".env": "A=1" }, { config: { approvals }, shell: { env }, ...options });
  const [bin, mark] = [join(project.root, "bin"), join(project.root, "mark")];
  writeFiles(bin, { ok: "#!/bin/sh\n", bad: `#!/bin/sh\n: > '${mark}'\n` });
  for (const name of ["ok", "bad"]) chmodSync(join(bin, name), 0o755);
  return {
    project,
    /** Whether bash itself starts `bad` for this line. */
    startsBad(line) {
      rmSync(mark, { force: true });
      spawnSync("bash", ["-c", line], { cwd: project.cwd, env: env(), input: "" });
      return existsSync(mark);
    },
    async verdict(call) {
      const args = { ...(typeof call === "string" ? { command: call } : call), settle: true };
      const error = await (await project.fabric()).call("pi.bash", args).then(
        () => undefined,
        (thrown) => thrown,
      );
      if (error?.code !== "denied") return error?.message ?? "runs";
      return error.message.includes("nobody to ask") ? "asks" : "denied";
    },
  };
}

const SPELLINGS = [
  "bad x",
  "  bad   x ",
  "'bad' \"x\"",
  "b\\ad x",
  "b''a\"d\" x",
  "$'\\x62ad' x",
  "ba\\\nd x",
  "../bin/bad x",
  "ok; bad x",
  "ok\nbad x",
  "ok && bad x",
  "! ok || bad x",
  "ok | bad x",
  "ok |& bad x",
  "ok & bad x",
  "ok # note \\\nbad x",
  "ok a#b; bad x",
  "ok 'a\\'; bad x",
  "(bad x)",
  "{ bad x; }",
  "time bad x",
  "ok $(bad x)",
  'ok "$(ok "$(bad x)")"',
  "ok `bad x`",
  "ok `ok \\`bad x\\``",
  "ok <(bad x)",
  "ok ${A:-$(bad x)}",
  "ok \"${A:-'$(bad x)'}\"",
  "ok {a,$(bad x)}",
  "ok $((1 + $(bad x) 0))",
  "ok <<END\n$(bad x)\nEND",
  "ok <<'END'\na\nEND\nbad x",
  'ok <<< "$(bad x)"',
  "ok > $(bad x)a",
  "> a bad x",
  "A=1 bad x",
  "A=$(bad x) ok",
  "if ok; then bad x; fi",
  "for a in 1; do bad x; done",
  "case a in a) bad x;; esac",
  "[[ -n $(bad x) ]]",
  "ok() { bad x; }; ok",
  "env A=1 bad x",
  "command bad x",
  "ok | xargs bad x",
  "find sub -name a -exec bad {} +",
  "bad x\nok 'open",
];
const UNJUDGEABLE = [
  "eval 'bad x'",
  "A=bad; $A x",
  "$(echo bad) x",
  "{bad,x}",
  "../bin/ba? x",
  "sh -c 'bad x'",
  "env bash -ec 'ok; bad x'",
  "echo bad x | sh",
  "trap 'bad x' EXIT",
];

// This comes first, since the parser is loaded once.
it("starts calls in their order while the parser loads", async () => {
  const program = 'await Promise.allSettled([pi.bash("rm a"), pi.write("../b", ""), pi.bash("ls")])';
  const asked = [];
  const approve = ({ ref }) => void asked.push(ref);
  await tempProject({}, { approve, allow: ["pi.bash(true)"] }).exec(program);
  expect(asked).toEqual(["pi.bash", "pi.write", "pi.bash"]);
});

describe("a line in which bash starts another program", () => {
  it("is not allowed by the rule for the first", async () => {
    const { verdict, startsBad } = withPrograms({ refs: { "pi.bash(ok*)": "allow" } });
    for (const line of [...SPELLINGS, ...UNJUDGEABLE])
      expect([line, startsBad(line), await verdict(line)]).toEqual([line, true, "asks"]);
  });

  it("meets a denial however it is spelled, and asks if that cannot be told, whatever is allowed", async () => {
    const { verdict } = withPrograms({ refs: { "pi.bash(bad *)": "deny" } }, { allow: ["all"] });
    for (const line of SPELLINGS) expect([line, await verdict(line)]).toEqual([line, "denied"]);
    for (const line of UNJUDGEABLE) expect([line, await verdict(line)]).toEqual([line, "asks"]);
    for (const line of ["ok bad x", "A=1 ok $A *.ts", "command -v bad", "ok '$(bad x)' # bad x", "ok $((1 + 1))"])
      expect([line, await verdict(line)]).toEqual([line, "runs"]);
  });
});

it.each([
  [
    "runs",
    [
      "ok",
      "'ok'  a 'b; c' && (ok | ok) # ; bad",
      'ok "$(ok)" $HOME *.ts',
      "ok <<'END'\n$(bad x)\nEND",
      "ok > out 2>&1 < sub/a",
      "ok &> /dev/null",
      "cd sub && ok >&2",
      "CI=1 ok",
      { command: 'ok "$1"', args: ["; bad"] },
      { command: "ok > out", cwd: "sub", env: { CI: "1" } },
    ],
  ],
  [
    "asks",
    [
      "ok > ../out",
      "ok >& ../out",
      "{ ok; } >> ../out",
      "ok > ~/out",
      "ok > link/out",
      "ok > link/../out",
      "ok > .git/config",
      "ok > $HOME/out",
      "ok < .env",
      "ok $(< ../secret)",
      "cd sub && ok > out",
      "> out",
      "PATH=sub ok",
      "PATH=sub; ok",
      "for PATH in sub; do ok; done",
      "ok ${CDPATH:=sub}",
      "ok=1 bad",
      "ok/../bad",
      "ok $(($1))",
      "ok ${1@P}",
      "ok() { ok; }",
      "ok )",
      { command: "ok", env: { BASH_ENV: "sub/a" } },
      { command: "ok", cwd: ".." },
    ],
  ],
])("under an allow rule, what %s", async (expected, calls) => {
  const refs = { "pi.bash(ok*)": "allow", "pi.bash(cd sub)": "allow", "pi.bash(CI=1)": "allow" };
  const { project, verdict } = withPrograms({ refs });
  symlinkSync(join(project.root, "bin"), project.path("link"));
  for (const call of calls) expect([call, await verdict(call)]).toEqual([call, expected]);
});

it.each([
  [{ write: "ask", refs: { "pi.bash(ok*)": "allow" } }, [], { ok: "runs", "ok > out": "asks" }],
  [{ refs: { "pi.write": "deny", "pi.bash(ok*)": "allow" } }, [], { "ok > out": "asks" }],
  [{ outside: "allow", refs: { "pi.bash(ok*)": "allow" } }, [], { "ok > ../out": "runs" }],
  [{ execute: "deny", refs: { "pi.bash(ok*)": "allow" } }, [], { ok: "runs", "ok; bad": "denied" }],
  [{ refs: { "pi.bash": "deny", "pi.bash(ok*)": "allow" } }, [], { ok: "denied" }],
  [{ refs: { "pi.bash(ok *)": "allow", "pi.bash(ok push*)": "ask" } }, [], { ok: "runs", "ok push": "asks" }],
  [{ execute: "allow", refs: { "pi.bash(ok push*)": "ask" } }, [], { "ok $A": "asks", "ok pull $A": "runs" }],
  [{}, ["pi.bash(ok a)"], { "ok a": "runs", "ok a b": "asks" }],
  [{ refs: { "pi.bash(ok*)": "deny" } }, ["pi.bash(ok a)"], { "ok a": "denied" }],
])("%j with --allow %j gives %j", async (approvals, allow, verdicts) => {
  const { verdict } = withPrograms(approvals, { allow });
  for (const [line, expected] of Object.entries(verdicts))
    expect([line, await verdict(line)]).toEqual([line, expected]);
});

it("holds for a child's own shell", async () => {
  const answer = (command, launch) =>
    launch.judge("pi.bash", { command }).then(
      () => "runs",
      (error) => error.message,
    );
  const config = { approvals: { refs: { "pi.bash(ls *)": "allow", "pi.bash(rm *)": "deny" } } };
  const { agents } = echoProject({}, { config, answer });
  const verdicts = await Promise.all(
    ["ls", "ls; pwd", "ls; rm a"].map(async (task) => (await agents.run({ task })).text),
  );
  expect(verdicts).toEqual(["runs", expect.stringContaining("nobody to ask"), expect.stringContaining('is "deny"')]);
});

it("takes a comma in a rule of --allow as part of the rule", async () => {
  const program = 'await pi.bash("touch a,b; touch c")';
  const project = tempProject();
  await project.cli(["run", "--allow", "read,pi.bash(touch a,b), pi.bash(touch c)", "-e", program]);
  expect(project.files()).toEqual({ "a,b": "", c: "" });
});

it.each([
  ["pi.write(a*)", 'Did you mean "pi.write"?'],
  ["http.request(https://example.com/*)", "Write http.request(https://example.com)"],
  ["pi.bash()", "nothing in its parentheses"],
  ["pi.bash(git  status)", 'Did you mean "pi.bash(git status)"?'],
  ["pi.bash(git status", 'Did you mean "pi.bash(git status)"?'],
  ["Bash(git status)", 'Did you mean "pi.bash"?'],
  ["pi.bash(curl * | sh)", "Write a rule for each"],
  ["pi.bash(CI=1 npm test)", "Write a rule for each"],
  ["pi.bash(make > log)", "Leave the redirection out"],
])("refuses the pattern %s", async (pattern, advice) => {
  await expect(tempProject().open({ allow: [pattern] })).rejects.toThrow(advice);
});
