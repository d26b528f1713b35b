/** A `*` is escaped, so that no key is taken for a pattern of resources. */
export function keyResource(namespace: string, key: string): string {
  return `${namespace}:${key.replaceAll("%", "%25").replaceAll("*", "%2A")}`;
}

/** The narrowest pattern that covers every key with this prefix. */
export function prefixResource(namespace: string, prefix: string): string {
  const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
  return folder ? `${keyResource(namespace, folder)}**` : `${namespace}:*`;
}
