import type { ImagePart } from "../action.js";
import { LIMITS } from "../limits.js";

/** One image that a model provider refuses would fail the model's whole request. */
export function isAcceptedByModels({ mimeType, data }: Pick<ImagePart, "mimeType" | "data">): boolean {
  return /^image\/(?:png|jpeg|gif|webp)$/.test(mimeType) && data.length > 0 && data.length <= LIMITS.imageBytes;
}
