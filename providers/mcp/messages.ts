// The JSON text of messages, as every transport reads and writes it.
import { randomUUID } from "node:crypto";
import { INTERNAL_ERROR, type JSONRPCMessage } from "@modelcontextprotocol/client";
import { isRecord } from "../../guest-types/json-schema.js";
import { isLongInteger } from "../../platform/schema/long-integers.js";

const MAY_HOLD_LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;
/** The key is random, so no argument has it. */
const RAW_KEY = randomUUID();
const RAW_INTEGER = new RegExp(`\\{"${RAW_KEY}":"(-?\\d+)"\\}`, "g");

/** A placeholder that `withRawIntegers` turns into a JSON number. Node 20 has no `JSON.rawJSON`. */
export function rawInteger(digits: string): object {
  return { [RAW_KEY]: digits };
}

export function withRawIntegers(json: string): string {
  return json.replace(RAW_INTEGER, "$1");
}

function quoteLongIntegers(json: string): string {
  let isInString = false;
  return json.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') isInString = !isInString;
    return !isInString && isLongInteger(token) ? `"${token}"` : token;
  });
}

/** The SDK drops an answer with a stray or null field, such as `"error": null`, and its call would wait for ever. */
function normalizeMessage(message: Record<string, unknown>): JSONRPCMessage {
  const { jsonrpc, id, method, result, error } = message;
  if (method) return message as JSONRPCMessage;
  if (!error && isRecord(result))
    return { jsonrpc, id, result: { ...result, _meta: result._meta ?? undefined } } as JSONRPCMessage;
  const { code, message: given, data } = Object(error);
  const text = typeof given === "string" ? given : `It answered ${JSON.stringify(error ?? result) ?? "with nothing"}.`;
  const validCode = Number.isInteger(code) ? code : INTERNAL_ERROR;
  return { jsonrpc, id: id ?? undefined, error: { code: validCode, message: text, data } } as JSONRPCMessage;
}

/**
 * The messages in a text: one, a batch as revision 2025-03-26 allows, or none if the text is something else.
 * An integer in a result that a number would round becomes a string, except in tools' schemas, whose bounds must be numbers.
 */
export function messagesIn(text: string): JSONRPCMessage[] {
  try {
    const json = text.trimStart();
    const messages = [JSON.parse(json)].flat();
    const exact = MAY_HOLD_LONG_INTEGER.test(json) ? [JSON.parse(quoteLongIntegers(json))].flat() : messages;
    return messages
      .map((message, index) =>
        message?.result && !message.result.tools ? { ...message, result: exact[index].result } : message,
      )
      .filter((message) => message?.jsonrpc === "2.0")
      .map(normalizeMessage);
  } catch {
    return [];
  }
}
