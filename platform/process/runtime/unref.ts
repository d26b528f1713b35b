/** Lets the host exit while these are open. In Bun, a child's input and its channel have no `unref`, and follow the child. */
export function unref(...handles: (object | null | undefined)[]): void {
  for (const handle of handles) (handle as { unref?(): void } | null | undefined)?.unref?.();
}
