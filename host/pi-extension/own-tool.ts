// A core tool that nobody overrides: Pi's hooks come before and after, and Fabric's handler runs in between.
import { isDeepStrictEqual } from "node:util";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { CallContext, ImagePart } from "../../guest-types/action.js";
import { clip } from "../../guest-types/clip.js";
import { errorCode, FabricError } from "../../guest-types/errors.js";
import { propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { attachImages, type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { realPathOf } from "../../providers/pi/paths.js";
import {
  type CoreAction,
  type CoreArgs,
  type Ending,
  ERROR_CHARS,
  fromPiResult,
  gist,
  refuseUnfaithfulWrite,
  rememberUnfaithfulRead,
  toPiResult,
} from "./core-results.js";
import type { Host } from "./host.js";

export interface CoreCall {
  name: string;
  action: CoreAction;
  args: CoreArgs;
  context: CallContext;
  /** Lets the run's later calls go ahead. */
  started(): void;
}

/** Pi hands a call's signal on to the tool, and each call has a signal of its own. */
const expected = new WeakMap<AbortSignal, { name: string; run(input: CoreArgs): Promise<ToolResult> }>();

/** Pi's own tool in all but the calls that Fabric sent. */
export function standInFor(builtIn: ToolDefinition): ToolDefinition {
  return {
    ...builtIn,
    execute(id, input, signal, ...rest) {
      const call = signal && expected.get(signal);
      if (!signal || call?.name !== builtIn.name) return builtIn.execute(id, input, signal, ...rest);
      expected.delete(signal);
      return call.run(input as CoreArgs) as ReturnType<ToolDefinition["execute"]>;
    },
  };
}

/** Pi's tools pass over fields that they do not know, so hooks may leave notes there. */
export function knownFields({ input }: CoreAction, args: unknown): CoreArgs {
  if ((input as SchemaObject).additionalProperties) return args as CoreArgs;
  const known = new Set(propertiesOf(input).map(([field]) => field));
  return Object.fromEntries(Object.entries(args as CoreArgs).filter(([field]) => known.has(field)));
}

async function handle(
  { agent }: Host,
  { name, action, context, started }: CoreCall,
  args: CoreArgs,
  images: ImagePart[],
) {
  const run = (): unknown => {
    const start = (): unknown => {
      started();
      return action.run?.(args, { ...context, attach: (image) => void images.push(image) });
    };
    // While the hooks ran, an earlier call may have moved a symlink onto the path.
    return context.reauthorize()?.then(start) ?? start();
  };
  if (action.risk !== "write") return run();
  const file = realPathOf(args.path as string, context);
  if (name === "write") refuseUnfaithfulWrite(context, file, args.path);
  // Pi's own tools, and other extensions', take their turns on a file in this queue.
  return agent.withFileMutationQueue(file, async () => run());
}

export async function callOwnTool(host: Host, call: CoreCall, send: () => Promise<ToolResult>): Promise<unknown> {
  const { name, action, context } = call;
  let { args } = call;
  let own: { ending: Ending; isError: boolean; gist: unknown[] } | undefined;

  async function run(input: CoreArgs): Promise<ToolResult> {
    const images: ImagePart[] = [];
    const start = performance.now();
    let ending: Ending;
    try {
      const given = knownFields(action, input);
      if (!isDeepStrictEqual(given, args)) args = (await context.amend(given)) as CoreArgs;
      ending = { value: await handle(host, call, args, images) };
    } catch (error) {
      ending = { error };
    }
    const result = toPiResult(action, ending, Math.round((performance.now() - start) / 100) / 10);
    own = { ending, isError: result.isError, gist: gist(result) };
    return { ...result, content: [...result.content, ...images] };
  }

  expected.set(context.signal, { name, run });
  const result = await send();
  attachImages(result, context);
  if (own && isDeepStrictEqual(own.gist, gist(result))) {
    if ("error" in own.ending) throw own.ending.error;
    return own.ending.value;
  }
  if (own?.isError === false && result.isError && action.risk !== "read") {
    // As a plain failure it would be made again on resume, and left out of an undo.
    const hint = `pi.${name} had been carried out when a hook in Pi reported this.`;
    throw new FabricError("indeterminate", clip(textOf(result), ERROR_CHARS), { hint });
  }
  const textChanged = own !== undefined && own.gist[0] !== textOf(result);
  if (name === "read" && textChanged) rememberUnfaithfulRead(context, realPathOf(call.args.path as string, context));
  // A hook that changed the text may have dropped the exit code with it, or left the old output beside it.
  const shown = textChanged ? { ...result, structuredContent: { exit_code: own?.gist[4] } } : result;
  const code = own && "error" in own.ending ? errorCode(own.ending.error) : "tool_failed";
  return fromPiResult(name, action, args, shown, code);
}
