import type { Question } from "../../wiring/view/types.js";
import { ActionButton } from "./actions.js";
import { Diff } from "./diff.js";
import { runLink, visible } from "./format.js";
import { AgentLink, Elapsed, Section } from "./parts.js";
import { request } from "./request.js";

const BUTTON_KINDS: Record<string, string> = { once: "primary", deny: "danger" };

/** Oldest first, so that a new question never moves the one that is being read. */
export function Questions({ questions }: { questions: Question[] }) {
  if (questions.length === 0) return null;
  return (
    <Section title="Waiting for you">
      <div class="stack">
        {questions
          .toSorted((a, b) => a.askedAt - b.askedAt)
          .map(({ id, title, agent, runId, askedAt, lines, diff, answers }) => (
            <article key={id} class="card question">
              <header>
                <h3 class="grow">{visible(title)}</h3>
                <AgentLink agent={agent} />
                <a href={runLink(runId)}>Open the run</a>
                <span class="dim">
                  <Elapsed since={askedAt} />
                </span>
              </header>
              {lines.length > 0 && <pre class="padded">{visible(lines.join("\n"))}</pre>}
              {diff && <Diff diff={diff} />}
              <footer>
                {answers.map(({ answer, label }) => (
                  <ActionButton
                    key={answer}
                    kind={BUTTON_KINDS[answer]}
                    act={() => request("POST questions/:id", { id, answer })}
                  >
                    {visible(label)}
                  </ActionButton>
                ))}
              </footer>
            </article>
          ))}
      </div>
    </Section>
  );
}
