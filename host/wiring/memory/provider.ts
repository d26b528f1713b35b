import { join } from "node:path";
import type { Provider } from "../../../guest-types/action.js";
import { createMemoryProvider } from "../../../providers/memory/index.js";
import type { Conversation } from "../../../providers/memory/protocol.js";
import { catchUp } from "../../journal/backlog.js";
import type { Journal } from "../../journal/journal.js";

export function memoryProvider(
  assets: string,
  journal: Journal,
  conversation?: () => Conversation | undefined,
): Provider {
  const { home } = journal;
  return createMemoryProvider({
    workspace: home.workspace,
    script: join(assets, "memory.cjs"),
    args: () => [join(home.folder(), "memory.db"), journal.file],
    conversation: () => conversation?.() ?? {},
    fault() {
      const fault = home.fault(undefined);
      return fault && `The index in ${home.path} cannot be used: ${fault.reason}. The user can ${fault.remedy}.`;
    },
    flush: () => catchUp(journal.file),
  });
}
