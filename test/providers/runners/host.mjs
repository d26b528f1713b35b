// A host for a test to kill. Its arguments are the job service's address and a program, which may start children of "idle".
import { createFabric } from "../../../dist/index.js";
import { jobRunner } from "./job-runner.mjs";

const [url, code] = process.argv.slice(2);
const idle = { name: "idle", capabilities: [], start: async () => ({ ask: () => new Promise(() => {}) }) };
const fabric = await createFabric({ allow: ["agent"], agents: { runners: [jobRunner(url), idle] } });
// A program that waits for a child is ready to be killed once it shows that child's progress.
const onEvent = ({ type, call }) => type === "call_progress" && call.ref === "agents.wait" && console.log("null");
const { value, error } = await fabric.exec({ code }, { onEvent });
console.log(JSON.stringify(error ?? value));
setInterval(() => {}, 1000);
