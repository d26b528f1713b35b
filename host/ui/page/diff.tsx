import { html, parse } from "diff2html";
import { ColorSchemeType } from "diff2html/lib-esm/types.js";
import { useMemo, useState } from "preact/hooks";
import type { FileDiff } from "../../wiring/view/types.js";
import { count, visible } from "./format.js";
import { Output } from "./parts.js";

/** A longer diff is shown as plain text, since a table of it would take seconds to lay out. */
const TABLE_LINES = 3000;
const OPEN_FILES = 10;

export function Diff({ diff }: { diff: string }) {
  const markup = useMemo(() => {
    // A change of line endings must show.
    const text = visible(diff.replaceAll("\r\n", "␍\n"));
    const lines = text.trimEnd().split("\n");
    if (lines.length > TABLE_LINES) return undefined;
    const files = parse(text);
    // The parser drops what it does not understand, such as a remark that the diff was cut.
    const parsed = files.flatMap(({ blocks }) => blocks).reduce((sum, block) => sum + 1 + block.lines.length, 0);
    const body = lines.slice(2).filter((line) => line[0] !== "\\");
    if (files.length !== 1 || parsed < body.length) return undefined;
    return html(files, { drawFileList: false, wrapLines: true, colorScheme: ColorSchemeType.AUTO });
  }, [diff]);
  if (markup === undefined) return <Output text={diff} />;
  // diff2html escapes the text that it is given.
  return <div class="diff" dangerouslySetInnerHTML={{ __html: markup }} />;
}

type File = FileDiff & { action?: string };

function FileSection({ file, startsOpen }: { file: File; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const marks = useMemo(() => Object.groupBy(file.diff.split("\n").slice(2), (line) => line.charAt(0)), [file.diff]);
  return (
    <details class="card" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code class="grow">{visible(file.path)}</code>
        {file.action && <span class="tag">{file.action}</span>}
        {marks["+"] && <code class="added">+{marks["+"].length}</code>}
        {marks["-"] && <code class="removed">−{marks["-"].length}</code>}
      </summary>
      {file.note && <p class="dim padded">{visible(file.note)}</p>}
      {isOpen && file.diff && <Diff diff={file.diff} />}
    </details>
  );
}

export function FileDiffs({ files }: { files: File[] }) {
  const [shown, setShown] = useState(200);
  return (
    <div class="stack">
      {files.slice(0, shown).map((file, index) => (
        <FileSection key={file.path} file={file} startsOpen={index < OPEN_FILES} />
      ))}
      {files.length > shown && (
        <button type="button" onClick={() => setShown(Infinity)}>
          Show {count(files.length - shown, "more file")}
        </button>
      )}
    </div>
  );
}
