/** An error with the name that Node's `DOMException` would have. QuickJS has no such class. */
export function domError(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}
