import { describe, expect, it } from "vitest";
import { checkErrors } from "../support/check-errors.js";
import { tempProject } from "../support/project.js";

describe("a program that crashes the compiler", { timeout: 120_000 }, () => {
  // The type checker overflows its stack on a method whose name yields. If an upgrade cures that, find another crash.
  const CRASH = "function* make() { const made: any = { *[yield 1]() {} }; }\n";
  const open = () => tempProject({}, { config: { executor: { checkTimeoutMs: 60_000 } } });

  it("runs up to the gate, and the programs beside it are checked in full", async () => {
    const project = open();
    const code = `${CRASH}await pi.write("a", String(make().next().value));
      const key = JSON.parse('"colour"');
      return pi.read({ path: "a", [key]: 1 }).catch((error) => error.code);`;
    const [crashing, beside] = await Promise.all([
      project.exec(code),
      project.exec('await pi.write("b", ""); missing'),
    ]);
    expect(crashing).toMatchObject({ status: "completed", value: "invalid_arguments" });
    expect(beside.error).toMatchObject({ code: "check_failed", message: expect.stringContaining("missing") });
    expect(project.files()).toEqual({ a: "1" });
    expect(checkErrors()).toEqual(["The compiler has stopped."]);
  });

  it("is refused for the faults that need no types", async () => {
    const project = open();
    const code = `${CRASH}let path = "a"; path += "b"; await pi.write(path, "");
      await pi.read({ path, colour: 1 });
      return pi.grep("a\\(");`;
    const { status, text } = await project.exec(code);
    expect([status, project.files()]).toEqual(["rejected", {}]);
    expect(text).toMatch(/Line 3.*colour.*Line 4.*backslash/s);
    expect(checkErrors()).toEqual(["The compiler has stopped."]);
  });
});

describe("a rule that throws", () => {
  // Only the rule about texts used as lists reads this keyword.
  const output = Object.defineProperty({ type: "string" }, "x-lines", {
    get() {
      throw new TypeError("unreadable keyword");
    },
  });
  const actions = {
    text: { description: "A text.", risk: "read", input: { type: "object" }, output, run: () => "ab" },
  };
  const open = () => tempProject({}, { providers: [{ name: "odd", description: "For tests.", actions }] });

  it("does not stop a sound program", async () => {
    expect((await open().exec("return [...(await odd.text({}))]")).value).toEqual(["a", "b"]);
    expect(checkErrors()).toEqual(["unreadable keyword"]);
  });

  it("does not hide what the other rules find", async () => {
    const { error } = await open().exec("const letters = [...(await odd.text({}))];\nreturn letters.size");
    expect(error).toMatchObject({ code: "check_failed", line: 2, message: expect.stringContaining('"length"') });
    expect(checkErrors()).toEqual(["unreadable keyword"]);
  });
});
