// Runs what the user asks for, and says how it went.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { visible } from "./format.js";

const NOTICE_MS = 6000;

type Notice = { message: string; isError?: boolean };
/** It may resolve to a message for the user. */
export type Act = () => Promise<{ message: string } | undefined>;

const Notify = createContext<(notice: Notice) => void>(() => {});

/** Shows the last action's notice. An error stays until it is dismissed. */
export function Notices({ children }: { children: ComponentChildren }) {
  const [notice, setNotice] = useState<Notice>();
  useEffect(() => {
    if (!notice || notice.isError) return;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <Notify.Provider value={setNotice}>
      {children}
      <div role="status">
        {notice && (
          <div class={notice.isError ? "notice problem" : "notice"}>
            <span class="grow">{visible(notice.message)}</span>
            <button type="button" onClick={() => setNotice(undefined)}>
              Dismiss
            </button>
          </div>
        )}
      </div>
    </Notify.Provider>
  );
}

/** `start` does nothing while an action is running. A failure goes to `onError`, or else into a notice. */
export function useAction(onError?: (message: string) => void): { isBusy: boolean; start: (act: Act) => void } {
  const notify = useContext(Notify);
  const running = useRef(false);
  const [isBusy, setBusy] = useState(false);
  async function start(act: Act): Promise<void> {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    await act().then(
      (done) => done && notify(done),
      ({ message }: Error) => (onError ? onError(message) : notify({ message, isError: true })),
    );
    running.current = false;
    setBusy(false);
  }
  return { isBusy, start };
}

type ButtonProps = { act: Act; kind?: string; isDisabled?: boolean; children: ComponentChildren };

export function ActionButton({ act, kind, isDisabled = false, children }: ButtonProps) {
  const { isBusy, start } = useAction();
  // The second click of a double click may land on another item, which has moved up into the place of the first.
  const onClick = ({ detail }: MouseEvent) => detail < 2 && !isDisabled && start(act);
  // A `disabled` button would lose the focus.
  return (
    <button type="button" class={kind} aria-disabled={isBusy || isDisabled} onClick={onClick}>
      {children}
    </button>
  );
}
