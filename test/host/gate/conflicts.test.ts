import { expect, it } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";

it.each([
  ['pi.read("a"), pi.read("a")', undefined],
  ['pi.write("a", "2"), pi.write("b", "2"), pi.read("sub/c")', undefined],
  ['pi.write("a", "2"), pi.grep("1", "sub")', undefined],
  ['pi.write("a", "2"), pi.write("./a", "3")', "a"],
  ['pi.write("a", "2"), pi.read("a")', "a"],
  ['pi.grep("1", "sub"), pi.write("sub/c", "2")', "sub/c"],
  ['pi.write("sub/c", "2"), pi.grep("1")', "sub/c"],
  ['pi.bash("true"), pi.read("a")', "*"],
  ['pi.write("a", "2"), pi.bash("true")', "*"],
  ['pi.bash("true"), pi.bash("true")', "*"],
])("%s at once contest %s", async (calls, contested) => {
  const project = tempProject({ a: "1", "sub/c": "1" }, { allow: ["execute"] });
  const { conflicts, text } = await project.exec(`await Promise.all([${calls}]); return 1`);
  const resources = contested === undefined ? [] : [contested === "*" ? "*" : `fs:${project.path(contested)}`];
  expect(conflicts.map(({ resource }) => resource)).toEqual(resources);
  expect(text.includes("Conflict")).toBe(contested !== undefined && contested !== "*");
});

it("finds none between calls in turn", async () => {
  const { conflicts, value } = await tempProject().exec(
    'await pi.write("a", "1"); await pi.write("a", "2"); return pi.read("a")',
  );
  expect([conflicts, value]).toEqual([[], "2"]);
});

it("keeps the order of calls that conflict, and a bounded list of them", async () => {
  const project = tempProject();
  const { conflicts } = await project.exec(
    'await Promise.all(Array.from({ length: 40 }, (_, i) => pi.write("a", String(i))))',
  );
  expect([project.read("a"), conflicts.length]).toEqual(["39", 100]);
});

it("records an overlap between two runs in both, and in the journal", async () => {
  const { provider, gate } = bank();
  const project = tempProject({}, { providers: [provider] });
  const slow = project.exec('await bank.slowPay("ann")');
  await expect.poll(() => gate("ann").entered, PATIENT).toBe(1);
  const second = await project.exec('await bank.pay("bob"); await bank.balance("ann")');
  gate("ann").open();
  const first = await slow;
  expect(first.conflicts).toMatchObject([
    { resource: "bank:ann", calls: [{ runId: first.runId }, { runId: second.runId }] },
  ]);
  expect(second.conflicts).toEqual(first.conflicts);
  expect(second.text).toContain(`bank.slowPay of run ${first.runId}`);
  expect((await project.cli(["runs", "show", first.runId])).stdout).toMatch(/Conflicts\nbank.slowPay.*bank:ann/);
});
