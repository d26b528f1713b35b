// The small components that every screen uses.
import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { AgentRef } from "../../wiring/view/types.js";
import { agentLink, duration, visible } from "./format.js";
import { useClock } from "./live.js";

type Children = { children?: ComponentChildren };

export function Section({ title, note, tools, children }: Children & SectionHead) {
  return (
    <section aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="dim grow">{note}</span>
        {tools}
      </header>
      {children}
    </section>
  );
}

interface SectionHead {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
}

export function Status({ of }: { of: string }) {
  return (
    <span class="status" data-status={of}>
      {visible(of.replace("_", " "))}
    </span>
  );
}

export function Empty({ children }: Children) {
  return <p class="empty">{children}</p>;
}

/** Shows nothing without a `message`. */
export function Problem({ message, children }: Children & { message?: string }) {
  if (!message) return null;
  return (
    <p class="problem" role="alert">
      {visible(message)} {children}
    </p>
  );
}

export function AgentLink({ agent }: { agent?: AgentRef }) {
  return agent ? <a href={agentLink(agent.id)}>{visible(agent.name)}</a> : null;
}

export function Elapsed({ since }: { since: number }) {
  const ms = Math.max(0, useClock() - since);
  return <>{ms < 60_000 ? `${Math.floor(ms / 1000)} s` : duration(ms)}</>;
}

/** Keeps a box scrolled to its end while it grows, unless the reader has scrolled away from there. */
export function useFollowEnd<Box extends HTMLElement>(isFollowing: boolean): RefObject<Box | null> {
  const box = useRef<Box>(null);
  // The update that ends the following also brings the last lines.
  const last = useRef({ height: 0, isFollowing });
  useLayoutEffect(() => {
    if (!box.current) return;
    const { scrollTop, clientHeight, scrollHeight } = box.current;
    const wasAtEnd = scrollTop + clientHeight >= last.current.height - 4;
    if (last.current.isFollowing && wasAtEnd) box.current.scrollTop = scrollHeight;
    last.current = { height: scrollHeight, isFollowing };
  });
  return box;
}

export function Output({ text, isLive = false }: { text: string; isLive?: boolean }) {
  return (
    <pre class="output" ref={useFollowEnd<HTMLPreElement>(isLive)}>
      {visible(text)}
    </pre>
  );
}

/** `head` names the columns. A class on a column applies to its heading; the rows repeat it on their cells. */
export function Table({ head, children }: Children & { head: Record<string, string> }) {
  return (
    <table class="list">
      <thead>
        <tr>
          {Object.entries(head).map(([name, classes]) => (
            <th key={name} class={classes}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}
