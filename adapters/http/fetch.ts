import { describe } from "../../util/check.ts";
import { Agent } from "./agent.ts";
import { ClientConnection, failure, type IncomingResponse } from "./client-connection.ts";
import { decode, decodersFor, dropEncoding } from "./decode.ts";
import { OutgoingStream } from "./outgoing.ts";
import { follow, type Hop, toHop, toOutgoing } from "./request.ts";

/** Options of {@link fetch}. */
export interface FetchOptions extends RequestInit {
  /** The pool of connections, and their options. The default keeps them alive for 4 s. */
  agent?: Agent;
}

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [204, 205, 304];

let defaultAgent: Agent | undefined;

/** A Response that is constructed has no way to be given its URL. */
class FetchedResponse extends Response {
  readonly #url: URL;
  readonly #redirected: boolean;

  constructor(body: BodyInit | null, init: ResponseInit, url: URL, redirected: boolean) {
    super(body, init);
    this.#url = url;
    this.#redirected = redirected;
  }

  override get url(): string {
    return this.#url.href.split("#", 1)[0];
  }

  override get redirected(): boolean {
    return this.#redirected;
  }

  override clone(): Response {
    const copy = super.clone();
    return new FetchedResponse(copy.body, copy, this.#url, this.#redirected);
  }
}

function toResponse({ message, cancel }: IncomingResponse, hop: Hop, redirected: boolean): Response {
  const { status, statusText } = message.head;
  if (status > 599) throw failure(`the server answered with the status ${status}`);
  const bodiless = hop.method === "HEAD" || BODILESS.includes(status);
  const encoding = bodiless ? undefined : message.field("content-encoding");
  const decoders = encoding === undefined ? undefined : decodersFor(encoding);
  let body: BodyInit | null = null;
  if (decoders !== undefined) body = decode(message.stream(cancel), decoders);
  else if (!bodiless) body = message.body(cancel);
  else if (!message.complete) cancel();
  const response = new FetchedResponse(body, { status, statusText }, hop.url, redirected);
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
export async function fetch(input: string | URL | Request, options?: FetchOptions): Promise<Response> {
  // Below the 5 s after which `serve` and node:http close an idle connection.
  defaultAgent ??= new Agent({ keepAlive: true, timeout: 4000 });
  const agent = options?.agent ?? defaultAgent;
  if (!(agent instanceof Agent)) {
    throw new TypeError(`agent must be an Agent of rdmakit/http, not ${describe(agent)}`);
  }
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
