import { type Static, Type } from "@sinclair/typebox";
import { defineAction, type Provider } from "../../guest-types/action.js";
import { Choice, Fields } from "../../guest-types/fields.js";

const Refs = Type.Array(Type.String());
const Component = Fields({
  id: Type.String(),
  component: Type.String({ description: "The module's path, or else the id." }),
  state: Choice(["waiting", "loading", "active", "failed", "disposed"]),
  guarantee: Choice(["managed"]),
  requirements: Refs,
  provisions: Refs,
  missing: Refs,
  optionalMissing: Refs,
  error: Type.Optional(Type.String()),
  revision: Type.Integer(),
  createdAt: Type.String(),
  updatedAt: Type.String(),
});
const components = Type.Array(Component);
const Listing = Fields({
  definitions: Type.Array(Fields({ name: Type.String(), description: Type.String(), requires: Refs, provides: Refs })),
  components,
});
const Graph = Fields({
  components,
  edges: Type.Array(Fields({ from: Type.String(), to: Type.String(), ref: Type.String() })),
  cycles: Type.Array(Refs),
});

export type Component = Static<typeof Component>;
export type Listing = Static<typeof Listing>;
export type Graph = Static<typeof Graph>;

export interface ComponentControl {
  list(): Promise<Listing>;
  status(id: string): Promise<Component>;
  graph(): Promise<Graph>;
  reload(id: string | undefined): Promise<{ components: Component[] }>;
}

function summary({ id, state, revision, missing, error }: Component): string {
  const notes = [revision > 1 && `revision ${revision}`, missing.length > 0 && `lacks ${missing.join(", ")}`, error];
  return [`${id}: ${state}`, ...notes].filter(Boolean).join("; ");
}

const RESOURCES = ["components:providers"];

export function createComponentsProvider(control: () => Promise<ComponentControl>): Provider {
  const Id = Type.String({ minLength: 1, "x-aliases": ["name"] });
  const reading = { risk: "read", footprint: () => ({ reads: RESOURCES }) } as const;
  return {
    name: "components",
    description: "The state of each provider, and reloads of modules and MCP servers.",
    actions: {
      list: defineAction({
        ...reading,
        description: "List every provider with its state. It starts no MCP server.",
        input: Fields({}),
        output: Listing,
        view: (listing: Listing) => ({ components: listing.components.map(summary) }),
        run: async () => (await control()).list(),
      }),
      status: defineAction({
        ...reading,
        description: "Give one provider's state, and why it failed if it did.",
        positional: ["id"],
        input: Fields({ id: Id }),
        output: Component,
        run: async ({ id }) => (await control()).status(id),
      }),
      graph: defineAction({
        ...reading,
        description: "Show which providers require which, and the cycles among them.",
        input: Fields({}),
        output: Graph,
        view: (graph: Graph) => ({ ...graph, components: graph.components.map(summary) }),
        run: async () => (await control()).graph(),
      }),
      reload: defineAction({
        description:
          "Load a component's changed code, or restart an MCP server; without an id, all that are in use. If the new version fails, this throws and the old one stays.",
        risk: "execute",
        positional: ["id"],
        input: Fields({ id: Type.Optional(Id) }),
        output: Fields({ components }),
        footprint: () => ({ writes: RESOURCES }),
        run: async ({ id }) => (await control()).reload(id),
      }),
    },
  };
}
