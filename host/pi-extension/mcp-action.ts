// Gives a tool of one of Pi's MCP servers the same action that it has outside Pi.
import type { BuiltInAction } from "../../guest-types/built-in.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { toolReplyView } from "../../platform/values/tool-result-view.js";
import { type HostTool, toolFailure } from "../../providers/extensions/index.js";
import { attachImages } from "../../providers/extensions/tool-result.js";
import { contentOf, unanswered } from "../../providers/mcp/result.js";
import { resultSchema } from "../../providers/mcp/tool-action.js";

/** Pi's error texts for a call that got no answer. Pi gives no code for them. */
const NO_ANSWER =
  /^(?:MCP (?:connection closed|request timed out|response stream failed|HTTP request failed with status 5)|fetch failed$|terminated$)/;

export function mcpAction(ref: string, { description, input, output, execute }: HostTool): BuiltInAction<unknown> {
  return {
    description,
    risk: "network",
    input,
    output: resultSchema(output?.properties?.structuredContent ?? {}),
    view: toolReplyView,
    async run(args, context) {
      const result = await execute(args, context);
      // Pi's structured content is the server's whole reply, uncut. It is absent once a hook has replaced the content.
      const whole = result.structuredContent;
      const isWhole = isRecord(whole) && Array.isArray(whole.content);
      const { text, content, structuredContent } = contentOf(isWhole ? whole : { content: result.content }, () => {});
      if (result.isError && !isWhole && NO_ANSWER.test(text)) throw unanswered(ref, text);
      if (result.isError) throw toolFailure(text, { text, structuredContent });
      // The images are those that Pi and its hooks have prepared for the model.
      attachImages(result, context);
      return { text, content, structuredContent };
    },
  };
}
