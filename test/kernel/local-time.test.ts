import { expect, it } from "vitest";
import { start, tempProject } from "../support/project.js";

/** Every hour of the days on which these zones change their clocks, by each way of naming a local time. */
const PROGRAM = `
const days = [[3, 10], [3, 31], [4, 7], [10, 6], [10, 27], [11, 3]];
const two = (n) => String(n).padStart(2, "0");
class Day extends Date {}
const times = days.flatMap(([month, day]) => Array.from({ length: 24 }, (_, hour) => {
  const text = "2024-" + two(month) + "-" + two(day) + "T" + two(hour) + ":30";
  return [
    +new Date(2024, month - 1, day, hour, 30), +new Day(text), Date.parse(text.replace("T", " ")), Date.parse(text + "Z"),
    new Date(2024, month - 1, day, 12).setHours(hour, 0, 0, 0), new Date(2024, month - 1, 1, hour).setDate(day),
    new Date(2020, 0, day, hour).setFullYear(2024, month - 1),
  ].join();
}));
const odd = [new Date(2024, NaN), new Date("nope"), new Date(NaN).setHours(1), new Date(NaN).setFullYear(2024), new Date(99, 0)];
return [...times, odd.map(Number).join(), new Day(2024, 0) instanceof Day, new Date(0).constructor === Date].join(" ");`;

it.each(["America/New_York", "Europe/Berlin", "Australia/Sydney"])("local times in %s are Node's", async (TZ) => {
  const project = tempProject();
  const options = { env: { ...project.env, TZ } };
  const inNode = await start(process.execPath, ["-p", `(() => {${PROGRAM}})()`], options).done;
  const { stdout } = await project.cli(["run", "-e", PROGRAM], options);
  expect(inNode.code, inNode.stderr).toBe(0);
  expect(stdout.split(" ")).toEqual(inNode.stdout.split(" "));
});
