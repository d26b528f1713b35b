import hljs from "highlight.js/lib/core";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import typescript from "highlight.js/lib/languages/typescript";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { visible } from "../format.js";

/** Highlighting more would hold up the page. */
const HIGHLIGHTED_CHARS = 50_000;
const LANGUAGES = { json, python, typescript };

for (const [name, language] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, language);

type Source = { code: string; language: keyof typeof LANGUAGES };

export function Highlighted({ code, language }: Source) {
  const markup = useMemo(
    () => code.length <= HIGHLIGHTED_CHARS && hljs.highlight(visible(code), { language }).value,
    [code, language],
  );
  if (markup === false) return <pre>{visible(code)}</pre>;
  // highlight.js escapes the text that it is given.
  return <pre dangerouslySetInnerHTML={{ __html: markup }} />;
}

export function Code({ code, language, failingLine }: Source & { failingLine?: number }) {
  const box = useRef<HTMLDivElement>(null);
  const mark = useRef<HTMLElement>(null);
  const numbers = useMemo(() => Array.from(code.trimEnd().split("\n"), (_, index) => index + 1).join("\n"), [code]);
  useLayoutEffect(() => {
    if (box.current && mark.current) box.current.scrollTop = mark.current.offsetTop - box.current.clientHeight / 2;
  }, [failingLine]);
  return (
    <div class="card code" ref={box}>
      <div>
        {failingLine && <mark ref={mark} title={`Line ${failingLine} failed`} style={{ "--line": failingLine }} />}
        <pre class="numbers" aria-hidden="true">
          {numbers}
        </pre>
        <Highlighted code={code.trimEnd()} language={language} />
      </div>
    </div>
  );
}
