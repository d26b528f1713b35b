import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

describe.each(["quickjs", "native"])("a Python run on %s", (runtime) => {
  const config = { executor: { kernel: "python", runtime }, approvals: { execute: "allow" } };

  it("resumes with the same time and random values, and is undone", async () => {
    const project = tempProject({ old: "1" }, { config });
    const code = `
import asyncio, datetime, os, random, secrets, time, uuid
seen = [time.time(), time.monotonic(), time.perf_counter_ns(), time.strftime("%c"), datetime.datetime.now(),
    datetime.datetime.now(datetime.timezone.utc), datetime.date.today(), list({"a", "b", "c", "d", "e"})]
drawn = [random.random(), random.Random().random(), uuid.uuid4(), os.urandom(8).hex(), secrets.token_hex()]
await asyncio.sleep(0.01)
await pi.write("seen", content=repr([seen, drawn, time.time()]))
await pi.move(from_="old", to="new")
await pi.read("later", line_numbers=True)
return [drawn, seen[0]]`;
    const before = Date.now();
    const first = await project.exec(code);
    expect(first.error, first.text).toMatchObject({ code: "ENOENT", line: 9 });
    project.write({ later: "" });
    const fabric = await project.fabric();
    const second = await fabric.exec({ resume: first.runId });
    expect(
      second.calls.map(({ replayed }) => Boolean(replayed)),
      second.text,
    ).toEqual([true, true, false]);
    expect(second.value[1] * 1000).toBeGreaterThanOrEqual(before);

    await fabric.undo(second.runId);
    expect(project.files()).toEqual({ old: "1", later: "" });
    const other = await project.exec(code);
    for (const [index, value] of other.value[0].entries()) expect(value).not.toBe(second.value[0][index]);
  });

  it("ends by a cancel or its deadline, and runs in the background", async () => {
    const project = tempProject({}, { config });
    const stop = new AbortController();
    const onEvent = ({ type }) => type === "log" && stop.abort();
    const loop = 'print("looping")\nwhile True: pass';
    const cancelled = await project.exec(loop, {}, { signal: stop.signal, onEvent });
    expect(cancelled).toMatchObject({ status: "cancelled", logs: ["looping"] });
    expect((await project.exec("import time\ntime.sleep(600)", { timeoutMs: 300 })).status).toBe("timed_out");

    const { runId, status } = await project.exec('await pi.write("a", "1")\nreturn 7', { background: true });
    expect(status).toBe("running");
    expect(await (await project.fabric()).runs.wait(runId)).toMatchObject({ status: "completed", value: 7 });
  });

  it("shows the view of a result that is only returned, and gives no part to a program that reads it", async () => {
    const project = tempProject({ long: "line\n".repeat(14_000_000) }, { config });
    const returned = await project.exec('text = await pi.read("long")\nreturn {"text": text}');
    expect(returned.value?.text, returned.text).toMatch(/^line\n.*offset/s);
    const read = await project.exec('text = await pi.read("long")\ndef size():\n    return len(text)\nreturn size()');
    expect(read.error).toMatchObject({ code: "limit_exceeded", line: 1 });
  });
});
