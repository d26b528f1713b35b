import { formatBytes, LIMITS } from "../../guest-types/limits.js";

export const TOO_LARGE = `It sent a message larger than the limit of ${formatBytes(LIMITS.valueBytes)}.`;

/** Gives a listener for the chunks of an HTTP body, which is one message or, as a stream of events, one for each line. */
export function sizeLimiter(contentType: string | undefined, onOversize: () => void): (chunk: Buffer) => void {
  const isEvents = /^text\/event-stream/i.test(contentType ?? "");
  let bytes = 0;
  return (chunk) => {
    bytes = isEvents && chunk.includes("\n") ? 0 : bytes + chunk.length;
    if (bytes > LIMITS.valueBytes) onOversize();
  };
}
