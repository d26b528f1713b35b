// Keeps the page in step with the server, over one stream of events.
import { useEffect, useState } from "preact/hooks";
import type { Now } from "../../wiring/view/types.js";
import type { Events } from "../api.js";
import { apiUrl, SERVER_GONE, WRONG_TOKEN } from "./request.js";

type Topic = keyof Events["changed"];

const changes = new EventTarget();

/** Opens the stream, so only the root component calls it. `lost` says why the stream is down. */
export function useNow(): { now?: Now; lost?: string } {
  const [state, setState] = useState<{ now?: Now; lost?: string }>({});
  useEffect(() => {
    const events = new EventSource(apiUrl("events"));
    const announce = (changed: Events["changed"]): void => {
      for (const [topic, has] of Object.entries(changed)) if (has) changes.dispatchEvent(new Event(topic));
    };
    // Nothing reports what changed while the stream was down.
    events.addEventListener("open", () => announce({ runs: true, agents: true }));
    events.addEventListener("changed", ({ data }) => announce(JSON.parse(data)));
    events.addEventListener("now", ({ data }) => setState({ now: JSON.parse(data) }));
    events.addEventListener("error", () => {
      // A browser gives up when a server refuses it, and keeps trying while none answers.
      const lost = events.readyState === EventSource.CLOSED ? WRONG_TOKEN : SERVER_GONE;
      setState(({ now }) => ({ now, lost }));
    });
    return () => events.close();
  }, []);
  return state;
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
): Loaded<Data> {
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
    void refresh();
    return () => ended.abort();
  }, inputs);
  return state;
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
