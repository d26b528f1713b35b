// Converts and shrinks an image so that models accept it.
import { decode as decodeBmp } from "bmp-ts";
import sharp, { type Sharp } from "sharp";
import type { ImagePart } from "../../../guest-types/action.js";
import { isAcceptedByModels } from "../../../guest-types/files/images.js";

/** Model APIs refuse larger images in a request that has many. */
const MAX_SIDE_PIXELS = 2000;
/** A BMP is decoded on the host's thread, and its header alone decides how much is allocated. */
const MAX_BMP_PIXELS = 40_000_000;

export interface FittedImage {
  image: ImagePart;
  /** The size before and after, if it was shrunk. */
  shrunk?: string;
}

function openBmp(bytes: Buffer): Sharp {
  const pixels = Math.abs(bytes.readInt32LE(18) * bytes.readInt32LE(22));
  if (pixels > MAX_BMP_PIXELS) throw new Error(`it has over ${MAX_BMP_PIXELS / 1e6} million pixels`);
  const { data, width, height } = decodeBmp(bytes, { toRGBA: true });
  // Most BMPs leave their alpha channel at zero.
  return sharp(data, { raw: { width, height, channels: 4 } }).removeAlpha();
}

function partOf(bytes: Buffer, mimeType: string): ImagePart {
  return { type: "image", mimeType, data: bytes.toString("base64") };
}

export async function fitImage(bytes: Buffer, mimeType: string): Promise<FittedImage> {
  const original = mimeType === "image/bmp" ? openBmp(bytes) : sharp(bytes, { autoOrient: true, failOn: "error" });
  const { width, height } = (await original.metadata()).autoOrient;
  const isSmall = Math.max(width, height) <= MAX_SIDE_PIXELS;
  if (isSmall && isAcceptedByModels(partOf(bytes, mimeType))) return { image: partOf(bytes, mimeType) };
  const fitted = original.resize(MAX_SIDE_PIXELS, MAX_SIDE_PIXELS, { fit: "inside", withoutEnlargement: true });
  // Screenshots stay sharper as PNG. At this size and quality a JPEG always fits.
  const formats = [fitted.clone().png(), fitted.clone().flatten({ background: "white" }).jpeg({ quality: 80 })];
  for (const format of formats.slice(mimeType === "image/jpeg" ? 1 : 0)) {
    const { data, info } = await format.toBuffer({ resolveWithObject: true });
    const image = partOf(data, `image/${info.format}`);
    if (isAcceptedByModels(image))
      return { image, shrunk: isSmall ? undefined : `${width}x${height} to ${info.width}x${info.height}` };
  }
  throw new Error("it cannot be made small enough");
}
