// A run's calls on a time axis. Only the rows in view are in the document.
import { useMemo, useState } from "preact/hooks";
import type { RunView, ViewCall } from "../../../wiring/view/types.js";
import { count, duration, percent, visible } from "../format.js";
import { useClock } from "../live.js";
import { Empty, Section, useFollowEnd } from "../parts.js";
import { treeOrder } from "../tree-order.js";
import { CallDetails } from "./call-details.js";

const ROW_PX = 24;
const ROWS_IN_VIEW = 16;
/** Rendered above and below the view, so that a fast scroll shows no gap. */
const SPARE_ROWS = 12;
const KEY_STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: ROWS_IN_VIEW,
  PageUp: -ROWS_IN_VIEW,
  End: Infinity,
  Home: -Infinity,
};

function tagsOf(call: ViewCall, hasConflict: boolean): string[] {
  const tags = [
    call.outcome !== "succeeded" && call.outcome,
    call.approval && call.approval !== "deny" && "approved",
    hasConflict && "conflict",
    call.replayed && "replayed",
  ];
  return tags.filter((tag) => typeof tag === "string");
}

function useRows({ id, calls, conflicts }: RunView, filter: string) {
  return useMemo(() => {
    const sides = conflicts.flatMap((conflict) => conflict.calls.map((side) => ({ ...side, conflict })));
    const sidesOf = Map.groupBy(
      sides.filter(({ runId }) => runId === id),
      ({ index }) => index,
    );
    const words = filter.toLowerCase().split(/\s+/);
    return treeOrder(
      calls,
      ({ index }) => index,
      ({ parent }) => parent,
    )
      .map(({ item: call, depth }) => ({
        call,
        depth,
        tags: tagsOf(call, sidesOf.has(call.index)),
        conflicts: sidesOf.get(call.index)?.map(({ conflict }) => conflict) ?? [],
      }))
      .filter(({ call, tags }) =>
        words.every((word) => `${call.ref} ${call.summary} ${tags}`.toLowerCase().includes(word)),
      );
  }, [id, calls, conflicts, filter]);
}

export function Waterfall({ run }: { run: RunView }) {
  const isRunning = run.status === "running";
  const [filter, setFilter] = useState("");
  const [selectedIndex, setSelectedIndex] = useState<number>();
  const [topRow, setTopRow] = useState(0);
  const box = useFollowEnd<HTMLDivElement>(isRunning && selectedIndex === undefined);
  const rows = useRows(run, filter);
  const elapsedMs = useClock(isRunning, 250) - run.startedAt;
  const lastEndMs = useMemo(
    () => run.calls.reduce((latest, call) => Math.max(latest, call.startMs + call.durationMs), 0),
    [run.calls],
  );
  const totalMs = Math.max(lastEndMs, isRunning ? elapsedMs : (run.durationMs ?? 0));
  const position = rows.findIndex(({ call }) => call.index === selectedIndex);
  const selected = rows[position];
  const detailed = selected ?? rows.findLast(({ call }) => call.output);
  const first = Math.max(0, Math.min(topRow, rows.length - ROWS_IN_VIEW) - SPARE_ROWS);

  function onKeyDown(event: KeyboardEvent): void {
    const step = KEY_STEPS[event.key];
    if (step === undefined || !box.current) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(rows.length - 1, (selected ? position : topRow - 1) + step));
    setSelectedIndex(rows[next]?.call.index);
    const lowest = (next + 1) * ROW_PX - box.current.clientHeight;
    box.current.scrollTop = Math.min(next * ROW_PX, Math.max(lowest, box.current.scrollTop));
  }

  const tools = run.calls.length > ROWS_IN_VIEW && (
    <input
      type="search"
      aria-label="Filter calls"
      placeholder="Filter: a path, failed, conflict…"
      value={filter}
      onInput={(event) => setFilter(event.currentTarget.value)}
    />
  );
  const shown = filter && `${rows.length.toLocaleString("en")} of `;
  const conflicts = run.conflicts.length > 0 ? `, with ${count(run.conflicts.length, "conflict")}` : "";
  const note = `${shown}${run.calls.length.toLocaleString("en")}${conflicts}`;
  return (
    <Section title="Calls" note={note} tools={tools}>
      {rows.length === 0 && <Empty>{filter ? "No call matches. Try fewer words." : "It has made no calls."}</Empty>}
      <div class="card waterfall" hidden={rows.length === 0} style={{ "--row": `${ROW_PX}px` }}>
        <div class="call dim" aria-hidden="true">
          <span class="number">#</span>
          <span>Call</span>
          <span class="axis">
            <span>0</span>
            <span class="wide">{duration(totalMs / 2)}</span>
            <span>{duration(totalMs)}</span>
          </span>
          <span class="number">Took</span>
        </div>
        <div
          ref={box}
          role="listbox"
          tabIndex={0}
          aria-label="Calls"
          aria-activedescendant={selected && `call-${selectedIndex}`}
          style={{ maxHeight: `${ROWS_IN_VIEW * ROW_PX}px` }}
          onKeyDown={onKeyDown}
          onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / ROW_PX))}
        >
          <div style={{ height: `${rows.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}>
            {rows.slice(first, first + ROWS_IN_VIEW + 2 * SPARE_ROWS).map(({ call, depth, tags }, offset) => {
              const tookMs = call.outcome === "running" ? totalMs - call.startMs : call.durationMs;
              return (
                // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus and takes the keys.
                <div
                  key={call.index}
                  id={`call-${call.index}`}
                  class="call"
                  role="option"
                  aria-selected={call.index === selectedIndex}
                  aria-posinset={first + offset + 1}
                  aria-setsize={rows.length}
                  onClick={() => setSelectedIndex(call.index)}
                >
                  <span class="number dim">{call.index + 1}</span>
                  <span class="label">
                    <code class={depth > 0 ? "clipped nested" : "clipped"} style={{ "--depth": depth }}>
                      <b>{visible(call.ref)}</b> {visible(call.summary)}
                    </code>
                    {tags.map((tag) => (
                      <span key={tag} class={`tag ${tag}`}>
                        {tag}
                      </span>
                    ))}
                  </span>
                  <span class="track" data-status={call.outcome}>
                    <span style={{ left: percent(call.startMs, totalMs), width: percent(tookMs, totalMs) }} />
                  </span>
                  <span class="number dim">{duration(tookMs)}</span>
                </div>
              );
            })}
          </div>
        </div>
      </div>
      {detailed && <CallDetails call={detailed.call} runId={run.id} conflicts={detailed.conflicts} />}
    </Section>
  );
}
