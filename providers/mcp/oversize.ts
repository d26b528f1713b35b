import { formatBytes, LIMITS } from "../../guest-types/limits.js";

export const TOO_LARGE = `It sent a message larger than the limit of ${formatBytes(LIMITS.valueBytes)}.`;
