import { readFileSync } from "node:fs";
import type * as Sdk from "@temporalio/client";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { onAbort } from "../async.js";
import { Sealer } from "./seal.js";

export interface TemporalSettings {
  address: string;
  namespace: string;
  taskQueue: string;
  tls?: boolean | { caFile?: string; certFile?: string; keyFile?: string; serverName?: string };
  apiKeyFile?: string;
  keyFile?: string;
}

type History = Awaited<ReturnType<Sdk.WorkflowService["getWorkflowExecutionHistory"]>>["history"];
export type HistoryEvent = NonNullable<NonNullable<History>["events"]>[number];
type HistoryPage = { history?: History; nextPageToken: Uint8Array };
type Payloads = { payloads?: Parameters<typeof Sdk.defaultPayloadConverter.fromPayload>[0][] | null };

const CONNECT_TIMEOUT_MS = 3000;
const PROBE_TIMEOUT_MS = 1000;
const REQUEST_TIMEOUT_MS = 15_000;
/** The server answers a long poll within a minute. */
const POLL_TIMEOUT_MS = 70_000;
const MIN_SECRET_CHARS = 32;

export async function loadSdk<Module>(load: () => Promise<Module>): Promise<Module> {
  try {
    return await load();
  } catch (error) {
    if (!/MODULE_NOT_FOUND/.test(errorCode(error))) throw error;
    throw new FabricError("temporal_unavailable", "Temporal's SDK is not installed.", {
      hint: "Install it beside fabric-exec, with -g if that is global: npm install @temporalio/client. A worker also needs @temporalio/worker and @temporalio/workflow.",
    });
  }
}

/** Yields a history's events, page by page. It ends early if `read` gives no page. */
export async function* eventsOf(
  read: (nextPageToken: Uint8Array | undefined) => Promise<HistoryPage | undefined>,
): AsyncGenerator<HistoryEvent> {
  for (let page = await read(undefined); page; page = await read(page.nextPageToken)) {
    yield* page.history?.events ?? [];
    if (!page.nextPageToken?.length) return;
  }
}

function requireValidNames({ address, taskQueue }: TemporalSettings): void {
  if (!/^(?:[\w.-]+|\[[\da-f:.]+\])(?::\d+)?$/i.test(address) || !URL.canParse(`grpc://${address}`))
    throw new FabricError("invalid_config", "The Temporal server's address must be host:port, as in localhost:7233.");
  // Temporal's queries cannot match these, so the queue's runs could not be listed.
  if (/["\\\p{Cc}]/u.test(taskQueue))
    throw new FabricError("invalid_config", "A task queue's name cannot have a \", a \\ or a control character.");
}

function readSetting(name: string, file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new FabricError("invalid_config", `The file in temporal.${name} cannot be read: ${errorMessage(error)}.`);
  }
}

/** `trim` also drops a BOM. */
function readSecret(name: string, file: string | undefined, minChars: number): string | undefined {
  const secret = file === undefined ? undefined : readSetting(name, file).toString().trim();
  if (secret === undefined || secret.length >= minChars) return secret;
  throw new FabricError("invalid_config", `The file in temporal.${name} has fewer than ${minChars} characters.`);
}

/** The options that the client and the worker's native connection have in common. */
export function connectionOptions({ address, tls, apiKeyFile }: TemporalSettings): {
  address: string;
  tls?: boolean | Sdk.TLSConfig;
  apiKey?: string;
} {
  const apiKey = readSecret("apiKeyFile", apiKeyFile, 1);
  if (typeof tls !== "object") return { address, apiKey, tls };
  const { caFile, certFile, keyFile, serverName } = tls;
  if (!certFile !== !keyFile)
    throw new FabricError("invalid_config", "temporal.tls needs both certFile and keyFile, or neither.");
  const serverRootCACertificate = caFile ? readSetting("tls.caFile", caFile) : undefined;
  const clientCertPair =
    certFile && keyFile
      ? { crt: readSetting("tls.certFile", certFile), key: readSetting("tls.keyFile", keyFile) }
      : undefined;
  return { address, apiKey, tls: { serverRootCACertificate, clientCertPair, serverNameOverride: serverName } };
}

/** A connection to one namespace. Each request has a deadline, and fails with an error that names the server. */
export class TemporalConnection {
  private constructor(
    readonly settings: TemporalSettings,
    readonly sealer: Sealer,
    private readonly sdk: typeof Sdk,
    private readonly client: Sdk.Client,
  ) {}

  static async open(settings: TemporalSettings): Promise<TemporalConnection> {
    requireValidNames(settings);
    const sealer = new Sealer(readSecret("keyFile", settings.keyFile, MIN_SECRET_CHARS));
    const options = { ...connectionOptions(settings), connectTimeout: CONNECT_TIMEOUT_MS };
    const sdk = await loadSdk(() => import("@temporalio/client"));
    const connection = await sdk.Connection.connect(options).catch(async (error) => {
      // `connect` waits for a server that is starting, but only times out. One request on a new socket gives the cause.
      const channelArgs = { "grpc.use_local_subchannel_pool": 1 };
      const probe = sdk.Connection.lazy({ ...options, channelArgs, interceptors: [] });
      const asking = probe.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () => probe.workflowService.getSystemInfo({}));
      throw unavailable(
        settings,
        await asking
          .then(
            () => error,
            (cause) => cause,
          )
          .finally(() => probe.close()),
      );
    });
    return new TemporalConnection(settings, sealer, sdk, new sdk.Client({ connection, namespace: settings.namespace }));
  }

  request<Result>(send: (client: Sdk.Client) => Promise<Result>): Promise<Result> {
    return this.#send(send, REQUEST_TIMEOUT_MS);
  }

  /** Gives undefined if the workflow or the activity does not exist, or has ended too early for the request. */
  requestIfFound<Result>(send: (client: Sdk.Client) => Promise<Result>): Promise<Result | undefined> {
    return this.#unlessMissing(this.request(send));
  }

  /** Like `requestIfFound`, for a long poll. */
  poll<Result>(send: (client: Sdk.Client) => Promise<Result>, signal: AbortSignal): Promise<Result | undefined> {
    signal.throwIfAborted();
    // The SDK never removes its listener, so it gets a signal that lasts for one request.
    const own = new AbortController();
    const stopListening = onAbort(signal, () => own.abort());
    const polling = this.#send((client) => client.withAbortSignal(own.signal, () => send(client)), POLL_TIMEOUT_MS);
    return this.#unlessMissing(polling).finally(() => {
      stopListening();
      signal.throwIfAborted();
    });
  }

  firstOf<Value>(data: Payloads | null | undefined): Value | undefined {
    const payload = data?.payloads?.[0];
    return payload && this.sdk.defaultPayloadConverter.fromPayload<Value>(payload);
  }

  payloadsOf(value: unknown): Payloads {
    return { payloads: [this.sdk.defaultPayloadConverter.toPayload(value)] };
  }

  async close(): Promise<void> {
    await this.client.connection.close();
  }

  #send<Result>(send: (client: Sdk.Client) => Promise<Result>, timeoutMs: number): Promise<Result> {
    const { client, settings } = this;
    return client
      .withDeadline(Date.now() + timeoutMs, () => send(client))
      .catch((error) => {
        throw unavailable(settings, error);
      });
  }

  #unlessMissing<Result>(request: Promise<Result>): Promise<Result | undefined> {
    return request.catch((error) => {
      const { cause } = error;
      const isGrpcNotFound = this.sdk.isGrpcServiceError(cause) && cause.code === GRPC_NOT_FOUND;
      if (cause instanceof this.sdk.WorkflowNotFoundError || (isGrpcNotFound && !isAboutNamespace(cause)))
        return undefined;
      throw error;
    });
  }
}

const GRPC_NOT_FOUND = 5;

/** The server gives the same code for a missing namespace, and names the failure's type in the status details. */
function isAboutNamespace({ metadata }: { metadata: { get(key: string): unknown[] } }): boolean {
  return metadata.get("grpc-status-details-bin").some((details) => String(details).includes("NamespaceNotFound"));
}

function unavailable({ address }: TemporalSettings, cause: unknown): FabricError {
  const { details, cause: inner } = Object(cause);
  const reason = (inner?.details ?? details ?? errorMessage(cause)).replace(
    /^No connection established\. Last error: (?:Error: )?|\.?\s*(?:Resolution note:\s*)?$/g,
    "",
  );
  return new FabricError("temporal_unavailable", `The Temporal server at ${address} cannot be used: ${reason}.`, {
    hint: "Check that it runs (`temporal server start-dev` starts one), and the `temporal` settings.",
    cause,
  });
}
