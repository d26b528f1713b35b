// A core tool that nobody overrides: Pi's hooks come before and after, and Fabric's handler runs in between.
import { rm, writeFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { ImagePart } from "../../guest-types/action.js";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorCode, FabricError, toErrorData } from "../../guest-types/errors.js";
import { propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { realPathOf } from "../../platform/fs/paths.js";
import { clip } from "../../platform/values/clip.js";
import { attachImages, type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import type { Streams } from "../../providers/pi/shell/failure.js";
import {
  type CoreAction,
  type CoreArgs,
  ERROR_CHARS,
  fromPiResult,
  type HandlerOutcome,
  hasAlteredRead,
  refuseWriteAfterAlteredRead,
  rememberAlteredRead,
  toPiResult,
  visibleParts,
} from "./core-results.js";
import type { NestedCalls } from "./nested-calls.js";
import type { PiHost } from "./pi-host.js";
import { OriginalResult, withoutContent } from "./redaction.js";

export interface CoreCall {
  name: string;
  action: CoreAction;
  args: CoreArgs;
  context: BuiltInContext;
  /** Lets the run's later calls go ahead. */
  started(): void;
  onRedactedEdit?(): void;
  /** Shows a text to the hooks as a further result of the command, and gives what they leave of it. */
  filterOutput?(text: string): Promise<string>;
}

/** The calls that Fabric has sent to Pi and that have not reached their proxy, keyed by each call's own signal. */
export const expectedCalls = new WeakMap<AbortSignal, { name: string; run(input: CoreArgs): Promise<ToolResult> }>();

/** A proxy behaves as Pi's own tool, except that it runs Fabric's handler for the calls that Fabric sent. */
export function proxyFor(builtIn: ToolDefinition, calls: NestedCalls): ToolDefinition {
  return {
    ...builtIn,
    execute(id, input, signal, ...rest) {
      const sent = calls.find(id, builtIn.name, signal)?.signal;
      const call = sent && expectedCalls.get(sent);
      if (!sent || call?.name !== builtIn.name) return builtIn.execute(id, input, signal, ...rest);
      expectedCalls.delete(sent);
      return call.run(input as CoreArgs) as ReturnType<ToolDefinition["execute"]>;
    },
  };
}

/** Drops unknown fields. Pi's tools ignore them, so hooks may leave notes there. */
export function knownFields({ input }: CoreAction, args: unknown): CoreArgs {
  if ((input as SchemaObject).additionalProperties) return args as CoreArgs;
  const known = new Set(propertiesOf(input).map(([field]) => field));
  return Object.fromEntries(Object.entries(args as CoreArgs).filter(([field]) => known.has(field)));
}

function withoutEditedLines<Result>(result: Result): Result {
  return { ...result, details: withoutContent(Object(result).details) };
}

async function handle(
  { agent }: PiHost,
  { name, action, context, started }: CoreCall,
  args: CoreArgs,
  { images, outputs }: { images: ImagePart[]; outputs: string[] },
) {
  const overrides: Partial<BuiltInContext> = {
    attach: (image) => images.push(image),
    outputPath() {
      outputs.push(context.outputPath());
      return outputs.at(-1) as string;
    },
    // After a crash or a cancel, a resumed run gets this result, which no hook has seen.
    beforeChange: (change, result) =>
      context.beforeChange(change, name === "edit" ? withoutEditedLines(result) : result),
  };
  const run = (): unknown => {
    const start = (): unknown => {
      started();
      return action.run?.(args, { ...context, ...overrides });
    };
    // While the hooks ran, an earlier call may have moved a symlink onto the path.
    return context.reauthorize()?.then(start) ?? start();
  };
  if (action.risk !== "write") return run();
  const file = realPathOf(args.path as string, context);
  if (name === "write") refuseWriteAfterAlteredRead(context, file, args.path);
  // Pi's own tools and other extensions' tools serialize their changes to a file in this queue.
  return agent.withFileMutationQueue(file, async () => run());
}

/** Rewrites output that was saved before the hooks redacted it. The file stays, since the text may name its path. */
function redactSavedOutput(path: string, text: string): Promise<void> {
  return writeFile(path, text, { mode: 0o600 }).catch(() => rm(path, { force: true }));
}

/** The hooks saw the two streams mixed. If they removed something, they get each stream too. */
async function streamsOf(outcome: HandlerOutcome, isRedacted: boolean, call: CoreCall): Promise<Streams | undefined> {
  const { stdout, stderr } = Object("value" in outcome ? outcome.value : toErrorData(outcome.error).details);
  if (stdout === undefined) return undefined;
  if (!isRedacted) return { stdout, stderr };
  const filter = (text: string) => call.filterOutput?.(text).catch(() => undefined);
  const [out, err] = [await filter(stdout), await filter(stderr)];
  return out === undefined || err === undefined ? undefined : { stdout: out, stderr: err };
}

export async function callOwnTool(host: PiHost, call: CoreCall, send: () => Promise<ToolResult>): Promise<unknown> {
  const { name, action, context } = call;
  let { args } = call;
  let own: { outcome: HandlerOutcome; parts: ReturnType<typeof visibleParts>; original: OriginalResult } | undefined;
  const outputs: string[] = [];

  async function run(input: CoreArgs): Promise<ToolResult> {
    const images: ImagePart[] = [];
    const start = performance.now();
    let outcome: HandlerOutcome;
    try {
      const given = knownFields(action, input);
      if (!isDeepStrictEqual(given, args)) args = (await context.amend(given)) as CoreArgs;
      outcome = { value: await handle(host, call, args, { images, outputs }) };
    } catch (error) {
      outcome = { error };
    }
    const result = toPiResult(action, outcome, Math.round((performance.now() - start) / 100) / 10);
    const original = new OriginalResult(name, { ...result, content: [...result.content, ...images] });
    own = { outcome, parts: visibleParts(result), original };
    return original.forHooks;
  }

  expectedCalls.set(context.signal, { name, run });
  const final = await send();
  let { result, isRedacted } = own?.original.afterHooks(final) ?? { result: final, isRedacted: false };
  if (isRedacted) await Promise.all(outputs.map((path) => redactSavedOutput(path, textOf(result))));
  if (name === "edit" && own && (isRedacted || hasAlteredRead(context, realPathOf(args.path as string, context)))) {
    if (!isRedacted) result = withoutEditedLines(result);
    call.onRedactedEdit?.();
  }
  attachImages(result, context);
  if (own && isDeepStrictEqual(own.parts, visibleParts(result))) {
    if ("error" in own.outcome) throw own.outcome.error;
    return own.outcome.value;
  }
  if (own?.parts.isError === false && result.isError && action.risk !== "read") {
    // A call that is recorded as failed would be repeated on resume, and left out of an undo.
    const hint = `pi.${name} had been carried out when a hook in Pi reported this.`;
    throw new FabricError("indeterminate", clip(textOf(result), ERROR_CHARS), { hint });
  }
  const textChanged = own !== undefined && own.parts.text !== textOf(result);
  if (name === "read" && textChanged) rememberAlteredRead(context, realPathOf(call.args.path as string, context));
  // A hook that changed the text may have dropped the exit code with it, or left the old output beside it.
  const shown = textChanged ? { ...result, structuredContent: { exit_code: own?.parts.exit_code } } : result;
  const code = own && "error" in own.outcome ? errorCode(own.outcome.error) : "tool_failed";
  return fromPiResult(
    name,
    action,
    args,
    shown,
    code,
    context.kernel,
    own && (await streamsOf(own.outcome, isRedacted, call)),
  );
}
