import type { ApiError, Routes } from "../api.js";

export const token = new URLSearchParams(location.search).get("token") ?? "";

export const SERVER_GONE =
  "The server does not answer. Run `fabric-exec ui` again, and open the address that it prints.";
export const WRONG_TOKEN = "This address has an old or wrong token. Open the address that `fabric-exec ui` printed.";

/** A query string without the values that are absent, empty or false. */
export function queryOf(values: object): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "" && value !== false);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

export function apiUrl(path: string, query: object = {}): string {
  return `/api/${path}?${queryOf({ ...query, token })}`;
}

/** Calls a route. `id` fills its `:id`. A failure's message is fit to show. */
export async function request<Name extends keyof Routes>(
  route: Name,
  { id = "", ...input }: Routes[Name]["input"] & { id?: string },
): Promise<Routes[Name]["output"]> {
  const [method, pattern] = route.split(" ") as [string, string];
  const path = pattern.replace(":id", encodeURIComponent(id));
  const sent =
    method === "GET"
      ? fetch(apiUrl(path, input))
      : fetch(apiUrl(path), { method, headers: { "content-type": "application/json" }, body: JSON.stringify(input) });
  const response = await sent.catch((cause) => Promise.reject(new Error(SERVER_GONE, { cause })));
  if (response.ok) return response.json();
  throw new Error(((await response.json()) as ApiError).error.message);
}
