import { type TProperties, Type } from "@sinclair/typebox";
import { FabricError } from "../../guest-types/errors.js";
import { Choice, Fields } from "../../guest-types/fields.js";
import type { JsonSchema } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { LIMITS } from "../../guest-types/limits.js";
import { RunSummary } from "../../guest-types/run-control.js";
import { conform, describeViolations } from "../../platform/schema/validate.js";
import type { ExecInput } from "../model/input.js";
import type { Outcome } from "../model/outcome.js";
import type { ProjectView } from "../wiring/view/project-view.js";
import type { Routes } from "./api.js";

/** Starts a run that outlives the view. */
export type StartRun = (input: ExecInput, flags: { cwd: string; kernel: Kernel }) => Promise<Outcome>;

interface Request {
  view: ProjectView;
  startRun: StartRun;
  id: string;
  /** Aborted when the page no longer waits for the answer. */
  signal: AbortSignal;
}

type Handler<Name extends keyof Routes> = (
  request: Request,
  input: Routes[Name]["input"],
) => Promise<Routes[Name]["output"]>;

const MAX_RUNS = 1000;
const DEFAULT_AGENTS = 100;
const YEAR_MS = 366 * 24 * 3_600_000;

const name = Type.Optional(Type.String({ maxLength: LIMITS.nameChars }));
const limit = Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_RUNS }));
const after = Type.Optional(Type.Integer({ minimum: 0 }));
const status = Type.Optional(RunSummary.properties.status);

async function resume({ view, startRun, id }: Request, { code }: { code?: string }): Promise<{ runId: string }> {
  const { agent, kernel } = await view.run(id, Number.MAX_SAFE_INTEGER);
  // The new run would have the user's rights in place of the child's.
  if (agent) throw new FabricError("resume_failed", `Run ${id} is an agent's. Send that agent a message instead.`);
  const outcome = await startRun({ resume: id, code, background: true }, { cwd: await view.workspaceOf(id), kernel });
  if (outcome.status === "rejected") throw new FabricError(outcome.error?.code ?? "resume_failed", outcome.text);
  return { runId: outcome.runId };
}

const HANDLERS: { [Name in keyof Routes]: [fields: TProperties, handler: Handler<Name>] } = {
  "GET now": [{}, ({ view }) => view.now()],
  "GET runs": [
    { search: name, status, changed: Type.Optional(Type.Boolean()), agent: name, cursor: name, limit },
    ({ view, signal }, query) => view.listRuns(query, signal),
  ],
  "GET runs/:id": [{ after }, ({ view, id }, input) => view.run(id, input.after)],
  "GET runs/:id/diff": [{}, async ({ view, id }) => ({ files: await view.diff(id) })],
  "GET runs/:id/undo": [{}, ({ view, id }) => view.undoPreview(id)],
  "POST runs/:id/undo": [{ digest: name }, ({ view, id }, { digest }) => view.undo(id, digest)],
  "POST runs/:id/stop": [{}, async ({ view, id }) => ({ message: await view.stop(id) })],
  "POST runs/:id/resume": [{ code: Type.Optional(Type.String()) }, resume],
  "GET agents": [
    { limit: Type.Optional(Type.Integer({ minimum: 1 })) },
    ({ view }, input) => view.agents.list(input.limit ?? DEFAULT_AGENTS),
  ],
  "GET agents/:id": [{ after }, ({ view, id }, input) => view.agents.conversation(id, input.after)],
  "POST agents/:id/message": [
    { text: Type.String({ minLength: 1 }), delivery: Choice(["steer", "followUp"]) },
    async ({ view, id }, { text, delivery }) => ({ message: await view.agents.message(id, text, delivery) }),
  ],
  "POST agents/:id/stop": [{}, async ({ view, id }) => ({ message: await view.agents.stop(id) })],
  "POST tasks/:id/stop": [{}, async ({ view, id }) => ({ message: await view.tasks.stop(id) })],
  "POST questions/:id": [
    { answer: Type.String({ maxLength: LIMITS.nameChars }) },
    async ({ view, id }, { answer }) => {
      view.questions.answer(id, answer);
      return { message: answer === "deny" ? "The call was denied." : "The call was approved." };
    },
  ],
  "GET usage": [
    { spanMs: Type.Integer({ minimum: 1000, maximum: YEAR_MS }) },
    ({ view }, { spanMs }) => view.agents.usage(spanMs),
  ],
};

const ROUTES = new Map(
  Object.entries(HANDLERS).map(([route, [fields, handler]]) => [
    route,
    {
      schema: Fields(fields) as JsonSchema,
      handler: handler as (request: Request, input: unknown) => Promise<unknown>,
    },
  ]),
);

/** `path` is what follows `/api/`. It gives undefined if there is no such route. */
export function routeFor(
  method: string,
  path: string,
): ((request: Omit<Request, "id">, input: unknown) => Promise<unknown>) | undefined {
  const [kind, id, ...rest] = path.split("/");
  const route = ROUTES.get(`${method} ${[kind, ...(id ? [":id"] : []), ...rest].join("/")}`);
  return (
    route &&
    ((request, input) => {
      // This also turns the strings of a query into numbers and booleans.
      const { value, violations } = conform(route.schema, input);
      if (violations) throw new FabricError("invalid_arguments", `Invalid input: ${describeViolations(violations)}.`);
      return route.handler({ ...request, id: decodeURIComponent(id ?? "") }, value);
    })
  );
}
