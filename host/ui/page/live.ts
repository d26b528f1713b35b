// Keeps the page in step with the server, over one stream of events.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Now } from "../../wiring/view/types.js";
import type { Events } from "../api.js";
import { apiUrl, SERVER_GONE, token, WRONG_TOKEN } from "./request.js";

type Topic = keyof Events["changed"];

const changes = new EventTarget();

/** `lost` says why the stream is down. */
type Status = { now?: Now; lost?: string };
type Update = { status?: Status; changed?: Events["changed"] };

/** Holds the stream until this tab closes, and passes each update on to the other tabs. */
function relayEvents(tabs: BroadcastChannel, apply: (update: Update) => void): Promise<never> {
  const events = new EventSource(apiUrl("events"));
  let status: Status = {};
  const share = (update: Update): void => {
    status = update.status ?? status;
    tabs.postMessage(update);
    apply(update);
  };
  // A tab that has just opened sends an empty update.
  tabs.addEventListener("message", () => tabs.postMessage({ status }));
  // The server begins each connection with both events, so nothing that changed meanwhile is missed.
  events.addEventListener("changed", ({ data }) => share({ changed: JSON.parse(data) }));
  events.addEventListener("now", ({ data }) => share({ status: { now: JSON.parse(data) } }));
  events.addEventListener("error", () => {
    // A browser gives up when a server refuses it, and keeps trying while none answers.
    share({ status: { ...status, lost: events.readyState === EventSource.CLOSED ? WRONG_TOKEN : SERVER_GONE } });
  });
  return new Promise(() => {});
}

/** Only the root component calls it. A browser makes at most six connections to a server, so all tabs share one stream. */
export function useNow(): Status {
  const [status, setStatus] = useState<Status>({});
  useEffect(() => {
    const apply = ({ status, changed }: Update): void => {
      if (status) setStatus(status);
      for (const [topic, has] of Object.entries(changed ?? {})) if (has) changes.dispatchEvent(new Event(topic));
    };
    const tabs = new BroadcastChannel(token);
    tabs.addEventListener("message", ({ data }) => apply(data));
    tabs.postMessage({});
    // A page left open from an earlier server on this port can list the locks, so the name has only part of the token.
    void navigator.locks.request(token.slice(0, 6), () => relayEvents(tabs, apply));
  }, []);
  return status;
}

export interface Loaded<Data> {
  data?: Data;
  error?: string;
}

/**
 * Loads when `inputs` change, and again on each change of one of `topics`. One load runs at a time, and is given the result of
 * the last one for the same inputs. The old data stays until the new is there.
 */
export function useLoaded<Data>(
  load: (previous: Data | undefined, again: () => void) => Promise<Data>,
  inputs: unknown[],
  ...topics: Topic[]
): Loaded<Data> & { reload: () => void } {
  const reload = useRef(() => {});
  const [state, setState] = useState<Loaded<Data>>({});
  useEffect(() => {
    const ended = new AbortController();
    let previous: Data | undefined;
    let [isLoading, isStale] = [false, false];
    async function refresh(): Promise<void> {
      isStale = true;
      if (isLoading) return;
      isLoading = true;
      while (isStale && !ended.signal.aborted) {
        isStale = false;
        const result: Loaded<Data> = await load(previous, refresh).then(
          (data) => ({ data }),
          (error: Error) => ({ data: previous, error: error.message }),
        );
        previous = result.data;
        if (!ended.signal.aborted) setState(result);
      }
      isLoading = false;
    }
    for (const topic of topics) changes.addEventListener(topic, refresh, { signal: ended.signal });
    reload.current = refresh;
    void refresh();
    return () => ended.abort();
  }, inputs);
  return { ...state, reload: () => reload.current() };
}

/** The time. While `isTicking`, the component renders again every `everyMs`. */
export function useClock(isTicking = true, everyMs = 1000): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => setTick((tick) => tick + 1), everyMs);
    return () => clearInterval(timer);
  }, [isTicking, everyMs]);
  return Date.now();
}
