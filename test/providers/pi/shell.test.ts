import { readFileSync, statSync } from "node:fs";
import { expect, it } from "vitest";
import { isAlive, tempProject } from "../../support/project.js";

const shell = (executor = {}) => tempProject({ "sub/f": "" }, { allow: ["execute"], config: { executor } });

it.each([
  ['pi.bash("echo a; echo b >&2; echo c")', { ok: true, output: "a\nb\nc\n", details: null }],
  ['pi.bash("echo a > /dev/stderr; echo b | tee /dev/stdout").then((r) => r.output)', "a\nb\nb\n"],
  ['pi.bash("if then", { settle: true }).then((r) => r.output)', expect.stringContaining("syntax error")],
  [
    'pi.bash("#".repeat(3e6)).catch((e) => e.message)',
    expect.stringContaining("2.9MB, which is past the system's limit"),
  ],
  [
    'pi.bash("true", { env: Object.fromEntries(Array.from({ length: 8000 }, (_, n) => ["A".repeat(1000) + n, 1])) }).catch((e) => e.message)',
    expect.stringContaining("7.7MB in all"),
  ],
  [
    'pi.bash("true", { background: true, description: "x".repeat(10_001) }).catch((e) => e.message)',
    expect.stringContaining("/description: must NOT have more than 10000 characters"),
  ],
  ['pi.bash("a\\0").catch((e) => e.message)', expect.stringContaining("NUL")],
  ['pi.bash("cat")', { ok: true, output: "", details: null }],
  ['pi.bash({ cmd: "ls", cwd: "sub", timeoutMs: "5000" })', { ok: true, output: "f\n", details: null }],
  [
    'pi.bash("echo no; exit 3", { settle: true })',
    { ok: false, output: "no\n", details: null, exitCode: 3, error: "no\n\n\nCommand exited with code 3" },
  ],
  ['pi.bash("kill -9 $$", { settle: true }).then((r) => r.exitCode)', 137],
  [
    'pi.bash("exit 2").catch((e) => [e.code, e.exitCode, e.message])',
    ["command_failed", 2, "Command exited with code 2"],
  ],
  [
    'pi.bash("sleep 30", { timeout: 0.2, settle: true }).catch((e) => e.message)',
    "Command timed out after 0.2 seconds",
  ],
])("%s", async (call, expected) => {
  expect((await shell().exec(`return ${call}`)).value).toEqual(expected);
});

it("gives a program all of a long output, and saves one past 1 MiB", async () => {
  const { value } = await shell().exec(`
    const { output, details } = await pi.bash("seq 1 400000");
    return [output.split("\\n").length, output === await pi.read(details.fullOutputPath), details.fullOutputPath];`);
  expect(value.slice(0, 2)).toEqual([400_001, true]);
  expect(statSync(value[2]).mode & 0o777).toBe(0o600);
});

const LINGERING = "await pi.bash(\"(trap '' TERM; sleep 60) & echo $! > pid; wait\")";

it("kills a command's whole group on cancel", async () => {
  const project = shell();
  const controller = new AbortController();
  const running = project.exec(LINGERING, {}, { signal: controller.signal });
  await expect.poll(() => project.read("pid"), { timeout: 10_000 }).toMatch(/\n/);
  controller.abort();
  expect(await running).toMatchObject({ status: "cancelled", calls: [{ ref: "pi.bash", outcome: "cancelled" }] });
  await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
});

it("lets a background job outlive its call, but not the Fabric", async () => {
  const project = shell();
  const pid = Number((await project.exec('return (await pi.bash("sleep 60 & echo $!")).output')).value);
  expect(isAlive(pid)).toBe(true);
  await (await project.fabric()).close();
  await expect.poll(() => isAlive(pid)).toBe(false);
});

it("extends the deadline for a command's own timeout, and not for computing meanwhile", async () => {
  const project = shell({ timeoutMs: 700 });
  expect((await project.exec('await pi.bash("sleep 1.2", { timeout: 20 })')).status).toBe("completed");
  expect((await project.exec('await pi.bash("sleep 5")')).status).toBe("timed_out");
  const spinning = await project.exec('pi.bash("sleep 60", { timeout: 100 }); await pi.ls(); for (;;);');
  expect(spinning.error.message).toContain("700 ms");
});

it("never extends it past the maximum", async () => {
  const { error } = await shell({ timeoutMs: 300, maxTimeoutMs: 900 }).exec(
    'await pi.bash("sleep 60", { timeout: 100 })',
  );
  expect(error).toMatchObject({ code: "timed_out", message: expect.stringContaining("900 ms") });
});

it("takes a payload as text when it goes through a file", async () => {
  const project = shell();
  const text = "`touch pwned` $(touch pwned) ${HOME} 'q' \"d\"\n";
  expect(
    (
      await project.exec('await pi.write("in", π.text); return (await pi.bash("cat in")).output', {
        payloads: { text },
      })
    ).value,
  ).toBe(text);
  expect(readFileSync(project.path("in"), "utf8")).toBe(text);
});

it("keeps each command's output its own, also from a background job that writes later", async () => {
  const { value } = await shell().exec(`
    await pi.bash("(for i in $(seq 300); do echo late; sleep 0.01; done) &");
    const echo = (i: number) => pi.bash("sleep 0.02; echo " + i).then(({ output }) => output);
    const outputs = await Promise.all(Array.from({ length: 40 }, (_, i) => echo(i)));
    for (let i = 40; i < 60; i++) outputs.push(await echo(i));
    return outputs;`);
  expect(value).toEqual(Array.from({ length: 60 }, (_, i) => `${i}\n`));
});

it("gives no later command's output to a background job that reads /dev/stdout", async () => {
  const { value } = await shell().exec(`
    await pi.bash("exec 3</dev/stdout >/dev/null 2>&1; while :; do cat <&3; done &");
    const outputs = [];
    for (let i = 0; i < 20; i++) outputs.push((await pi.bash("sleep 0.02; echo x")).output);
    return outputs.join("");`);
  expect(value).toBe("x\n".repeat(20));
});

it("runs commands where no FIFO can be made", async () => {
  const project = shell();
  const code = 'return (await pi.bash("echo a; echo b >&2")).output';
  const env = { ...project.env, TMPDIR: project.path("sub/f") };
  expect(await project.cli(["run", "--allow", "execute", "-e", code], { env })).toMatchObject({
    stdout: expect.stringMatching(/^a\nb\n/),
  });
});
