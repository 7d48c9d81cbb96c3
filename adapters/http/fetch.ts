import { transport, type TransportName, type TransportOptions } from "../../protocols/kit/transport.ts";
import { describe } from "../../util/check.ts";
import { Agent } from "./agent.ts";
import { ClientConnection, failure, type IncomingResponse } from "./client-connection.ts";
import { decode, decodersFor, dropEncoding } from "./decode.ts";
import { OutgoingStream } from "./outgoing.ts";
import { follow, type Hop, toHop, toOutgoing } from "./request.ts";

/** Options of {@link fetch}. */
export interface FetchOptions extends RequestInit, TransportOptions {
  /** The pool of connections, and their options, `transport` among them. The default keeps them alive for 4 s. */
  agent?: Agent;
}

/** What {@link fetch} gives. */
export interface FetchResponse extends Response {
  /** What carried it. */
  readonly transport: TransportName;
}

/** How a response came. */
interface Source {
  url: URL;
  redirected: boolean;
  transport: TransportName;
}

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [204, 205, 304];

const defaultAgents = new Map<FetchOptions["transport"], Agent>();

/** A Response that is constructed has no way to be given its URL. */
class FetchedResponse extends Response implements FetchResponse {
  readonly #source: Source;

  constructor(body: BodyInit | null, init: ResponseInit, source: Source) {
    super(body, init);
    this.#source = source;
  }

  override get url(): string {
    return this.#source.url.href.split("#", 1)[0];
  }

  override get redirected(): boolean {
    return this.#source.redirected;
  }

  get transport(): TransportName {
    return this.#source.transport;
  }

  override clone(): Response {
    const copy = super.clone();
    return new FetchedResponse(copy.body, copy, this.#source);
  }
}

function agentFor({ agent, transport: given }: FetchOptions): Agent {
  if (agent !== undefined && agent !== null) {
    if (!(agent instanceof Agent)) {
      throw new TypeError(`agent must be an Agent of rdmakit/http, not ${describe(agent)}`);
    }
    if (given === undefined) return agent;
    throw new TypeError("An agent chooses the transport of its connections. Give transport to new Agent()");
  }
  // The time is below the 5 s after which `serve` and node:http close an idle connection.
  agent = defaultAgents.get(given) ??
    new Agent({ keepAlive: true, timeout: 4000, transport: transport(given, "transport") });
  defaultAgents.set(given, agent);
  return agent;
}

function toResponse(
  { message, transport, cancel }: IncomingResponse,
  hop: Hop,
  redirected: boolean,
): FetchResponse {
  const { status, statusText } = message.head;
  if (status > 599) throw failure(`the server answered with the status ${status}`);
  const bodiless = hop.method === "HEAD" || BODILESS.includes(status);
  const encoding = bodiless ? undefined : message.field("content-encoding");
  const decoders = encoding === undefined ? undefined : decodersFor(encoding);
  let body: BodyInit | null = null;
  if (decoders !== undefined) body = decode(message.stream(cancel), decoders);
  else if (!bodiless) body = message.body(cancel);
  else if (!message.complete) cancel();
  const response = new FetchedResponse(body, { status, statusText }, { url: hop.url, redirected, transport });
  const { headers } = response;
  message.copyFieldsTo(headers);
  if (decoders !== undefined) dropEncoding(headers);
  return response;
}

/**
 * The web's `fetch`, with HTTP/1.1 over RDMA. A failure is a TypeError whose `cause` has the `code`.
 *
 * @example
 * ```ts
 * import { fetch } from "rdmakit/http";
 *
 * const response = await fetch("http://192.0.2.1:8080/", { method: "POST", body: "hello" });
 * console.log(response.status, await response.text());
 * ```
 */
export async function fetch(input: string | URL | Request, options?: FetchOptions): Promise<FetchResponse> {
  const agent = agentFor(options ?? {});
  const hop = await toHop(input, options ?? {});
  let incoming: IncomingResponse | undefined;
  try {
    for (let redirects = 0;;) {
      hop.signal?.throwIfAborted();
      const request = toOutgoing(hop, agent.keepsAlive);
      const taken = agent.pool.take(hop.url, hop.signal);
      incoming = await (taken instanceof ClientConnection ? taken : await taken).send(request);
      if (incoming === undefined) continue;
      hop.signal?.throwIfAborted();
      const { message } = incoming;
      const { status } = message.head;
      const redirecting = REDIRECTS.includes(status) && hop.redirect !== "manual";
      if (redirecting && hop.redirect === "error") {
        throw failure('the server redirects, and redirect is "error"');
      }
      const location = redirecting ? message.field("location") : undefined;
      if (location === undefined) return toResponse(incoming, hop, redirects > 0);
      if (++redirects > MAX_REDIRECTS) throw failure(`there were more than ${MAX_REDIRECTS} redirects`);
      follow(hop, status, location);
      incoming.cancel();
    }
  } catch (error) {
    if (hop.body instanceof OutgoingStream) hop.body.cancel(error);
    incoming?.cancel();
    throw error;
  }
}
