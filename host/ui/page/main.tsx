import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Now } from "../../wiring/view/types.js";
import { Notices } from "./actions.js";
import { AgentsScreen } from "./agents.js";
import { ConversationScreen } from "./conversation.js";
import { count, visible } from "./format.js";
import { useNow } from "./live.js";
import { NowScreen } from "./now.js";
import { Empty, Problem } from "./parts.js";
import { RunScreen } from "./run/run.js";
import { RunsScreen } from "./runs.js";

const TABS = { "": "Now", runs: "Runs", agents: "Agents" };

/** The address's hash has the form `#/tab/id?query`. */
function currentRoute() {
  const [, tab = "", id = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this accepts a stray percent sign.
  const decoded = new URLSearchParams(`id=${id}`).get("id") as string;
  return { tab, id: decoded, query: Object.fromEntries(new URLSearchParams(query)) };
}

function Screen({ route: { tab, id, query }, now }: { route: ReturnType<typeof currentRoute>; now?: Now }) {
  if (tab === "runs") return id ? <RunScreen key={id} id={id} now={now} /> : <RunsScreen query={query} />;
  if (tab === "agents") return id ? <ConversationScreen key={id} id={id} now={now} /> : <AgentsScreen />;
  if (tab === "") return now ? <NowScreen now={now} /> : null;
  return (
    <Empty>
      There is no such page. Go to <a href="#/">Now</a>.
    </Empty>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).closest("input:not([type=checkbox]), textarea, dialog");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  const focus = () => document.getElementById("search")?.focus();
  if (!document.getElementById("search")) {
    // The box exists once the new screen has rendered.
    addEventListener("hashchange", () => setTimeout(focus), { once: true });
    location.hash = "#/runs";
  }
  focus();
}

function App() {
  const { now, lost } = useNow();
  const [route, setRoute] = useState(currentRoute);
  const main = useRef<HTMLElement>(null);
  const waiting = now?.questions.length ?? 0;
  const project = visible(now?.project.split(/[\\/]/).at(-1));
  useEffect(() => {
    addEventListener("hashchange", () => setRoute(currentRoute()));
    addEventListener("keydown", focusSearch);
  }, []);
  useEffect(() => {
    scrollTo(0, 0);
    // The link that was followed is gone, and the focus with it.
    if (route.id && document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [route.tab, route.id, route.query.cursor]);
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${project && `${project} · `}fabric-exec`;
  }, [waiting, project]);
  return (
    <Notices>
      <header class="top">
        <b class="wide">fabric-exec</b>
        <nav aria-label="Screens">
          {Object.entries(TABS).map(([tab, name]) => (
            <a key={tab} href={`#/${tab}`} aria-current={tab === route.tab ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <span class="grow" aria-live="polite">
          {waiting > 0 && (
            <a class="tag asked" href="#/">
              {count(waiting, "question")}
            </a>
          )}
        </span>
        <span class="dim clipped wide" title={visible(now?.project)}>
          {project}
        </span>
        <span class="status" data-status={lost ? "failed" : now && "completed"}>
          {lost ? "offline" : now ? "live" : "connecting"}
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <Problem message={lost} />
        <Screen route={route} now={now} />
      </main>
    </Notices>
  );
}

render(<App />, document.getElementById("app") as HTMLElement);
