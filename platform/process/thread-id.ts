import { randomBytes } from "node:crypto";

/** Identifies this thread uniquely, across processes and time. A pid cannot: threads share one, and containers repeat them. */
export const THREAD_ID = `t${randomBytes(8).toString("hex")}`;
