// Setting a channel up at either end, on either transport: the greetings, and the proof of a secret.
import type { Socket } from "node:net";
import { connect, type Connection, type ConnectionRequest } from "../../connection/mod.ts";
import { connectionError, peerGone, RdmaError } from "../../util/error.ts";
import { pick } from "../../util/options.ts";
import type { Gate } from "../kit/gate.ts";
import { TARGET } from "../kit/options.ts";
import { Proof } from "../kit/secret.ts";
import { TcpConnection } from "../kit/tcp-connection.ts";
import { type Acceptors, dialOver } from "../kit/transport.ts";
import { Channel, queuesFor } from "./channel.ts";
import { PROTOCOL } from "./format.ts";
import { decodeGreeting, encodeGreeting, type Greeting, isGreeting, termsOf } from "./greeting.ts";
import type { ClientSettings, ServerSettings } from "./options.ts";
import { TcpChannel } from "./tcp-channel.ts";
import type { Transport } from "./transport.ts";

/** One end's part in the handshake of one connection. */
class Handshake {
  readonly own: Greeting;
  #peer!: Greeting;
  readonly #proof: Proof;

  /** A client offers 0 calls. */
  constructor({ secret, bufferSize, maxMessageSize }: ClientSettings | ServerSettings, calls: number) {
    this.#proof = new Proof(PROTOCOL, calls === 0 ? "client" : "server", secret);
    this.own = { calls, bufferSize, maxMessageSize, challenge: this.#proof.challenge };
  }

  /** Takes the server's greeting, and throws if it is a refusal. */
  hearServer(greeting: Uint8Array, cause?: unknown): void {
    this.#hear(greeting);
    if (this.#peer.calls > 0) return;
    throw connectionError("ECONNREFUSED", "The server is full. Try later, or raise its maxClients", cause);
  }

  /** Takes the client's. A refusal carries our greeting, from which the client can tell why. */
  hearClient(greeting: Uint8Array, checkRoom: () => void, refuse: (greeting: Uint8Array) => void): void {
    try {
      this.#hear(greeting);
      checkRoom();
    } catch (error) {
      refuse(encodeGreeting({ ...this.own, calls: 0 }));
      throw error;
    }
    this.own.bufferSize = Math.min(this.own.bufferSize, this.#peer.bufferSize);
  }

  /** Has both ends prove the secret, once `greet` has done what is left of the greetings. A failure closes. */
  async finish(
    connection: Connection | TcpConnection,
    signal: AbortSignal | undefined,
    greet?: () => unknown,
  ): Promise<Transport> {
    try {
      await greet?.();
      await this.#proof.exchange(connection, this.#peer.challenge, signal);
      const terms = termsOf(this.own, this.#peer);
      if (connection instanceof TcpConnection) return new TcpChannel(connection, terms);
      return new Channel(connection, terms, this.own.calls === 0 ? "client" : "server");
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #hear(greeting: Uint8Array): void {
    this.#peer = decodeGreeting(greeting);
    this.#proof.screen(this.#peer.challenge);
  }
}

async function greetingOn(connection: TcpConnection, signal: AbortSignal | undefined): Promise<Uint8Array> {
  const message = await connection.receive({ signal });
  if (message === null) throw peerGone();
  return message.bytes;
}

function drop({ connection }: Transport): void {
  connection.close();
}

/** @internal */
export function dial(settings: ClientSettings, signal: AbortSignal): Promise<Transport> {
  return dialOver({ ...settings, signal }, {
    async rdma(signal): Promise<Transport> {
      const handshake = new Handshake(settings, 0);
      const privateData = encodeGreeting(handshake.own);
      const options = { ...pick(TARGET, settings), ...queuesFor(settings.bufferSize), privateData, signal };
      const connection = await connect(options).catch((error) => {
        const refusal = error instanceof RdmaError ? error.privateData : undefined;
        if (refusal !== undefined && isGreeting(refusal)) handshake.hearServer(refusal, error);
        throw error;
      });
      return await handshake.finish(connection, signal, () => handshake.hearServer(connection.privateData));
    },
    async tcp(signal): Promise<Transport> {
      const handshake = new Handshake(settings, 0);
      const connection = await TcpConnection.dial({ ...settings, signal });
      return await handshake.finish(connection, signal, async () => {
        connection.send(encodeGreeting(handshake.own));
        handshake.hearServer(await greetingOn(connection, signal));
      });
    },
    drop,
  });
}

/** @internal A server's handshakes. `checkRoom` throws if it has all the clients that it may. */
export function acceptors(settings: ServerSettings, checkRoom: () => void): Acceptors<Transport> {
  function rdma(request: ConnectionRequest, signal: AbortSignal, gate: Gate): Promise<Transport> {
    const handshake = new Handshake(settings, settings.maxCallsPerClient);
    const { own } = handshake;
    handshake.hearClient(request.privateData, checkRoom, (privateData) => request.reject({ privateData }));
    async function admit(signal: AbortSignal): Promise<Transport> {
      const options = { ...queuesFor(own.bufferSize), privateData: encodeGreeting(own), signal };
      return await handshake.finish(await request.accept(options), signal);
    }
    return settings.secret === undefined ? admit(signal) : gate.pass(signal, admit);
  }

  // A client can keep even its greeting waiting here, so all go through the gate.
  function tcp(socket: Socket, signal: AbortSignal, gate: Gate): Promise<Transport> {
    return gate.pass(signal, (signal) => {
      const handshake = new Handshake(settings, settings.maxCallsPerClient);
      const connection = new TcpConnection(socket);
      return handshake.finish(connection, signal, async () => {
        handshake.hearClient(await greetingOn(connection, signal), checkRoom, (own) => connection.send(own));
        connection.send(encodeGreeting(handshake.own));
      });
    });
  }
  return { rdma, tcp, drop, greets: true };
}
