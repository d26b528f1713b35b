/** A URL parser allows more in a host, such as the `*` that an approval rule would take for a wildcard. */
const HOST = /^(?:[\w.-]+|\[[\da-f:]+\])$/;

/** Whether a request can be made to this URL: it is absolute, is http or https, and holds no credentials. */
export function isHttpUrl(text: string): boolean {
  const url = /^\s*https?:\/\//i.test(text) ? URL.parse(text) : null;
  return url !== null && url.username + url.password === "" && HOST.test(url.hostname);
}

/** A URL's origin in its one spelling. A host with a final dot is the same host. */
export function originOf(url: string): string {
  return new URL(url).origin.replace(/\.+(?=(?::\d+)?$)/, "");
}

export function isLoopback(hostname: string): boolean {
  return /^(?:localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1\])$/.test(hostname);
}
