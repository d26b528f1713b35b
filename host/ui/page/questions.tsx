import { useEffect, useState } from "preact/hooks";
import type { Question } from "../../wiring/view/types.js";
import { ActionButton } from "./actions.js";
import { Diff } from "./diff.js";
import { runLink, visible } from "./format.js";
import { AgentLink, Elapsed, Section } from "./parts.js";
import { request } from "./request.js";

const BUTTON_KINDS: Record<string, string> = { once: "primary", deny: "danger" };
/** A click this soon after a question has appeared or moved was meant for what was there before. */
const CLICK_DELAY_MS = 600;

function QuestionCard({ question, position }: { question: Question; position: number }) {
  const { id, title, agent, runId, askedAt, lines, diff, answers } = question;
  const [readyPosition, setReadyPosition] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(() => setReadyPosition(position), CLICK_DELAY_MS);
    return () => clearTimeout(timer);
  }, [position]);
  return (
    <article class="card question">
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
            isDisabled={readyPosition !== position}
            act={() => request("POST questions/:id", { id, answer })}
          >
            {visible(label)}
          </ActionButton>
        ))}
      </footer>
    </article>
  );
}

/** They come oldest first, so that a new question never moves the one that is being read. */
export function Questions({ questions }: { questions: Question[] }) {
  if (questions.length === 0) return null;
  return (
    <Section title="Waiting for you">
      <div class="stack">
        {questions.map((question, position) => (
          <QuestionCard key={question.id} question={question} position={position} />
        ))}
      </div>
    </Section>
  );
}
