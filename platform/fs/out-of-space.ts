import { errorCode } from "../../guest-types/errors.js";

export const DISK_FULL = "the disk is full";
export const QUOTA_USED = "the disk quota is used up";

const REASONS = new Map([
  ["ENOSPC", DISK_FULL],
  ["EDQUOT", QUOTA_USED],
  ["EFBIG", "the file would pass the system's limit on size"],
]);

/** Describes an error that means a lack of space, and gives undefined for any other. */
export function outOfSpaceReason(error: unknown): string | undefined {
  return REASONS.get(errorCode(error));
}
