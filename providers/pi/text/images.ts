import { readFile } from "node:fs/promises";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { formatBytes, LIMITS } from "../../../guest-types/limits.js";
import { onFirstUse } from "../../../platform/async.js";
import { oneLine } from "../../../platform/values/clip.js";
import { remember } from "../facts.js";
import { imageLine } from "./damaged-text.js";

const loadFitImage = onFirstUse(() => import("./fit-image.js"));

const SIGNATURES: [RegExp, string][] = [
  [/^89504e470d0a1a0a/, "image/png"],
  [/^ffd8ff/, "image/jpeg"],
  [/^474946383[79]61.{0,14}(?:00|[89a-f].)/, "image/gif"],
  [/^52494646.{8}57454250/, "image/webp"],
  [/^424d.{8}00000000.{8}(?:0c|28|38|6c|7c)000000/, "image/bmp"],
];

export function imageType(start: Buffer): string | undefined {
  const hex = start.toString("hex", 0, 18);
  return SIGNATURES.find(([signature]) => signature.test(hex))?.[1];
}

/** Attaches the image to the run's outcome. The program gets only a line that says so. */
export async function attachImage(
  file: { path: string; real: string; size: number },
  mimeType: string,
  context: BuiltInContext,
): Promise<string> {
  if (file.size > LIMITS.valueBytes) {
    const message = `${file.path} is an image of ${formatBytes(file.size)}; the limit is ${formatBytes(LIMITS.valueBytes)}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Read a smaller copy." });
  }
  const [{ fitImage }, bytes] = await Promise.all([loadFitImage(), readFile(file.real)]);
  const { image, shrunk } = await fitImage(bytes, mimeType).catch((error) => {
    const message = `${file.path} starts like ${mimeType}, but cannot be shown: ${oneLine(errorMessage(error), 200)}.`;
    throw new FabricError("EINVAL", message, { hint: "Convert it with pi.bash." });
  });
  context.attach(image);
  const line = imageLine(file.path, shrunk ? `${image.mimeType}, shrunk from ${shrunk}` : image.mimeType);
  remember(context, { image: line });
  return line;
}
