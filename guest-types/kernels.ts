/** The languages that programs may be written in. */
export const KERNELS = ["typescript", "python"] as const;
export type Kernel = (typeof KERNELS)[number];
