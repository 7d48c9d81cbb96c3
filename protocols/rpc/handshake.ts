// Setting a channel up at either end: the greetings, and the proof of a secret.
import { connect, type Connection, type ConnectionRequest } from "../../connection/mod.ts";
import { connectionError, RdmaError } from "../../util/error.ts";
import { pick } from "../../util/options.ts";
import type { Gate } from "../kit/gate.ts";
import { TARGET } from "../kit/options.ts";
import { Proof } from "../kit/secret.ts";
import { Channel, queuesFor } from "./channel.ts";
import { PROTOCOL, violation } from "./format.ts";
import { decodeGreeting, encodeGreeting, type Greeting, isGreeting } from "./greeting.ts";
import type { ClientSettings, ServerSettings } from "./options.ts";
import type { Transport } from "./transport.ts";

/** @internal */
export async function dial(settings: ClientSettings, signal: AbortSignal): Promise<Transport> {
  const { bufferSize, maxMessageSize } = settings;
  const proof = new Proof(PROTOCOL, "client", settings.secret);
  const own = { calls: 0, bufferSize, maxMessageSize, challenge: proof.challenge };
  const options = { ...pick(TARGET, settings), ...queuesFor(bufferSize), privateData: encodeGreeting(own) };
  const connection = await connect({ ...options, signal }).catch((error) => explainRefusal(error, proof));
  return await closeOnFailure(connection, async () => {
    const peer = decodeGreeting(connection.privateData);
    if (peer.calls === 0) throw violation("takes no calls");
    await proof.exchange(connection, peer.challenge, signal);
    return new Channel(connection, own, peer);
  });
}

/** @internal What a server brings to the handshake of one client. */
export interface Reception {
  settings: ServerSettings;
  gate: Gate;
  signal: AbortSignal;
  /** Throws if the server has all the clients that it may. */
  checkRoom(): void;
}

/** @internal A refusal carries our greeting, from which the client can tell why. */
export function accept(request: ConnectionRequest, reception: Reception): Promise<Transport> {
  const { secret, bufferSize, maxMessageSize, maxCallsPerClient: calls } = reception.settings;
  const proof = new Proof(PROTOCOL, "server", secret);
  const own = { calls, bufferSize, maxMessageSize, challenge: proof.challenge };
  let peer: Greeting;
  try {
    peer = decodeGreeting(request.privateData);
    proof.screen(peer.challenge);
    reception.checkRoom();
  } catch (error) {
    request.reject({ privateData: encodeGreeting(own) });
    throw error;
  }
  own.bufferSize = Math.min(bufferSize, peer.bufferSize);

  async function admit(signal: AbortSignal): Promise<Transport> {
    const privateData = encodeGreeting(own);
    const connection = await request.accept({ ...queuesFor(own.bufferSize), privateData, signal });
    return await closeOnFailure(connection, async () => {
      await proof.exchange(connection, peer.challenge, signal);
      return new Channel(connection, own, peer);
    });
  }
  return secret === undefined ? admit(reception.signal) : reception.gate.pass(reception.signal, admit);
}

function explainRefusal(error: unknown, proof: Proof): never {
  const data = error instanceof RdmaError ? error.privateData : undefined;
  if (data === undefined || !isGreeting(data)) throw error;
  proof.screen(decodeGreeting(data).challenge);
  throw connectionError("ECONNREFUSED", "The server is full. Try later, or raise its maxClients", error);
}

async function closeOnFailure<T>(connection: Connection, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    connection.close();
    throw error;
  }
}
