/** The languages that programs may be written in. */
export const KERNELS = ["typescript", "python"] as const;
export type Kernel = (typeof KERNELS)[number];
/** A text of Fabric's own that shows syntax, for each language. */
export type Wording = Record<Kernel, string>;
