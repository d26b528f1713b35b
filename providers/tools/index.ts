import { Type } from "@sinclair/typebox";
import { type Action, type ActionInfo, type Actions, RISKS } from "../../guest-types/action.js";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import type { Catalog } from "../../guest-types/catalog.js";
import { Choice, Fields, Limit } from "../../guest-types/fields.js";
import { startInSlices, yieldInOrder } from "../../platform/scheduler/time-slices.js";
import { oneLine } from "../../platform/values/clip.js";
import { type DefinitionOf, pythonSignatures } from "./python-signatures.js";
import { rank } from "./rank.js";
import { type Signatures, TYPESCRIPT } from "./signatures.js";
import { listView, namesByProvider, searchView } from "./views.js";

const SEARCH_LIMIT = 10;

const Ref = Type.String({
  description: "With its provider, as in `pi.read`.",
  "x-action-ref": true,
  "x-aliases": ["name", "tool", "action"],
});
const ProviderName = Type.Optional(Type.String({ description: "Only this provider." }));
const Head = { ref: Type.String(), name: Type.String(), description: Type.String(), risk: Choice(RISKS) };
const Info = Fields({
  ...Head,
  provider: Type.String(),
  inputSchema: Type.Any(),
  outputSchema: Type.Optional(Type.Any()),
});
const Named = { name: Type.String(), description: Type.String() };
const discovery = { risk: "read", footprint: () => ({}) } as const;

/** Resolves in its own turn of the event loop. Otherwise concurrent calls would all copy their large results in one turn. */
function inOwnTurn<Result>(result: Promise<Result>): Promise<Result> {
  return result.finally(yieldInOrder);
}

export function createToolsProvider(catalog: Catalog, definitionOf: DefinitionOf): BuiltInProvider {
  const languages = { typescript: TYPESCRIPT, python: pythonSignatures(definitionOf) };
  function inLanguage<Result>(view: (result: Result, language: Signatures) => string): Action<unknown>["view"] {
    return (result, _, { kernel }) => view(result, languages[kernel]);
  }
  async function actionsOf(context: BuiltInContext, provider?: string): Promise<ActionInfo[]> {
    const listings = await inOwnTurn(catalog.list(provider, context.kernel));
    for (const { name, error } of listings) if (error) context.remember(`${name} was left out: ${oneLine(error, 300)}`);
    return listings.flatMap(({ actions }) => actions);
  }
  const actions: Actions = {
    providers: defineBuiltInAction({
      ...discovery,
      description: "List the providers.",
      input: Fields({}),
      output: Type.Array(Fields(Named)),
      run: (_, { kernel }) => catalog.providers(kernel),
    }),
    catalog: defineBuiltInAction({
      ...discovery,
      description: "List the providers with their actions, without schemas.",
      input: Fields({ provider: ProviderName, limit: Limit("The most actions for each provider.") }),
      output: Type.Array(
        Fields({
          ...Named,
          total: Type.Integer(),
          actions: Type.Array(Fields(Head)),
          error: Type.Optional(Type.String()),
        }),
      ),
      view: inLanguage(namesByProvider),
      run: async ({ provider, limit }, { kernel }) =>
        (await inOwnTurn(catalog.list(provider, kernel))).map((listing) => ({
          ...listing,
          total: listing.actions.length,
          actions: listing.actions
            .slice(0, limit)
            .map(({ ref, name, description, risk }) => ({ ref, name, description, risk })),
        })),
    }),
    list: defineBuiltInAction({
      ...discovery,
      description: "List actions with their schemas.",
      positional: ["provider"],
      input: Fields({
        provider: ProviderName,
        namespace: Type.Optional(
          Type.String({ description: "Only refs with this part, such as an MCP server's name." }),
        ),
        query: Type.Optional(Type.String()),
        limit: Limit("The most actions."),
      }),
      output: Type.Array(Info),
      view: inLanguage(listView),
      async run({ provider, namespace, query, limit }, context) {
        const listed = (await actionsOf(context, provider)).filter(
          (action) => !namespace || `.${action.provider}.`.includes(`.${namespace}.`),
        );
        return (query ? await startInSlices(rank(listed, query)) : listed).slice(0, limit);
      },
    }),
    search: defineBuiltInAction({
      ...discovery,
      description: "Find actions by name or purpose, best first.",
      positional: ["query"],
      input: Fields({
        query: Type.String({ "x-aliases": ["q", "text", "search"] }),
        limit: Limit(`The most actions; ${SEARCH_LIMIT} by default.`),
      }),
      output: Type.Array(Info),
      view: inLanguage(searchView),
      run: async ({ query, limit = SEARCH_LIMIT }, context) =>
        (await startInSlices(rank(await actionsOf(context), query))).slice(0, limit),
    }),
    describe: defineBuiltInAction({
      ...discovery,
      description: "Give one action's schemas.",
      positional: ["ref"],
      input: Fields({ ref: Ref }),
      output: Info,
      view: inLanguage((action: ActionInfo, { full }) => full(action)),
      run: ({ ref }, { kernel }) => inOwnTurn(catalog.describe(ref, kernel)),
    }),
    call: defineBuiltInAction({
      risk: "read",
      description: "Call an action by a ref that was found or computed. It has the risk of that action.",
      positional: ["ref", "args"],
      input: Fields({ ref: Ref, args: Type.Optional(Type.Any({ "x-aliases": ["arguments", "input", "params"] })) }),
      forward: ({ ref, args }) => ({ ref, args }),
    }),
  };
  return {
    name: "tools",
    description: "Discovery of actions, and calls by ref.",
    actions,
    caveats: (omissions) => [...new Set(omissions as string[])],
  };
}
