import { formatBytes, LIMITS } from "../../guest-types/limits.js";

export const TOO_LARGE = `It sent a message larger than the limit of ${formatBytes(LIMITS.valueBytes)}.`;

/** Returns a listener for an HTTP body's chunks. The limit applies to the whole body, or to each line of an event stream. */
export function sizeLimiter(contentType: string | undefined, onOversize: () => void): (chunk: Buffer) => void {
  const isEvents = /^text\/event-stream/i.test(contentType ?? "");
  let bytes = 0;
  return (chunk) => {
    bytes = isEvents && chunk.includes("\n") ? 0 : bytes + chunk.length;
    if (bytes > LIMITS.valueBytes) onOversize();
  };
}
