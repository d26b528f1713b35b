// A host process for a test to kill. Its arguments are the scripted model's address and a program.
import { createFabric } from "../../dist/index.js";
import { inProcessRunner } from "./in-process-runner.mjs";

const [baseUrl, code] = process.argv.slice(2);
const fabric = await createFabric({ allow: ["agent"], agents: { runners: [inProcessRunner(baseUrl)] } });
await fabric.exec({ code });
await fabric.close();
