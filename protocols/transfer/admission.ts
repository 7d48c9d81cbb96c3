// A server's handshakes. A control connection proves the secret and becomes a rail, and a data connection joins one.
import type { Socket } from "node:net";
import type { IpAddress } from "../../cm/mod.ts";
import type { ConnectionRequest } from "../../connection/mod.ts";
import { peerGone, type RdmaError } from "../../util/error.ts";
import { ignore } from "../../util/waiter.ts";
import type { Gate } from "../kit/gate.ts";
import { CHALLENGE_SIZE, Proof } from "../kit/secret.ts";
import { TcpConnection } from "../kit/tcp-connection.ts";
import type { TransportName } from "../kit/transport.ts";
import type { Cards } from "./cards.ts";
import { CONTROL_QUEUES, type ControlConnection } from "./control.ts";
import * as format from "./format.ts";
import { LAST_ANSWER_MS, type ServerRail } from "./server-rail.ts";
import { Channel } from "./tcp/channel.ts";
import { serveBatches } from "./tcp/data.ts";

/** A control connection whose client has proved the secret. */
export interface Entrant {
  id: string;
  control: ControlConnection;
  transport: TransportName;
  device: string;
}

interface Rules {
  secret: string | undefined;
  devices: readonly string[] | undefined;
  maxRails: number;
  /** Over `"rdma"`, a TCP port is only where EFA cards meet. */
  transport: TransportName | "auto";
}

interface Server {
  cards: Cards;
  efaCards: readonly string[];
  rails: ReadonlyMap<string, ServerRail>;
  serve(entrant: Entrant): void;
}

/** Tells the client, and returns the error for the server's `onError`. */
type Refuse = (refusal: format.Refusal) => RdmaError;

function refuser(tell: (refusal: format.Refusal) => void): Refuse {
  return (refusal) => {
    tell(refusal);
    return format.transferError(refusal.code, `Refused a client: ${refusal.reason}`);
  };
}

function readGreeting(bytes: Uint8Array, refuse: Refuse): format.Greeting {
  const greeting = format.decodeGreeting(bytes);
  if (greeting === undefined) throw format.protocolError("did not greet");
  if (greeting.version === format.VERSION) return greeting;
  throw refuse(format.versionRefusal(format.VERSION, greeting.version));
}

export class Admission {
  readonly #rules: Rules;
  readonly #server: Server;

  constructor(rules: Rules, server: Server) {
    this.#rules = rules;
    this.#server = server;
  }

  async overRdma(request: ConnectionRequest, signal: AbortSignal, gate: Gate): Promise<true> {
    const refuse = refuser((refusal) => request.reject({ privateData: format.encodeAnswer(refusal) }));
    const greeting = readGreeting(request.privateData, refuse);
    const device = request.device.name;
    if (this.#rules.devices?.includes(device) === false) {
      const reason = `the address ${request.localAddr.hostname} is on a card that its devices leave out`;
      throw refuse({ code: "EXDEV", reason });
    }
    if (greeting.role === "data") {
      await this.#railOf(greeting, request.remoteAddr as IpAddress, refuse).attach(async (signal) => {
        const pd = this.#server.cards.domain(device);
        const data = await request.accept({
          pd,
          receives: { count: 0 },
          sendDepth: 4,
          keepAlive: false,
          signal,
        });
        return { keyFor: (memory) => memory.keyOn(pd), closed: data.closed, close: () => data.close() };
      });
      return true;
    }
    const proof = this.#screen(greeting, refuse);
    using opened = new DisposableStack();
    const prove = async (signal: AbortSignal): Promise<ControlConnection> => {
      const control = opened.use(
        await request.accept({ ...CONTROL_QUEUES, privateData: proof.challenge, signal }),
      );
      await proof.exchange(control, greeting.challenge, signal);
      return control;
    };
    const control = await (this.#rules.secret === undefined ? prove(signal) : gate.pass(signal, prove));
    await this.#enter({ id: greeting.rail, control, transport: "rdma", device }, signal);
    opened.move();
    return true;
  }

  /** The gate is passed with or without a secret, since a TCP client may keep even its greeting back. */
  async overTcp(socket: Socket, signal: AbortSignal, gate: Gate): Promise<true> {
    using opened = new DisposableStack();
    const connection = opened.use(new TcpConnection(socket));
    const entrant = await gate.pass(signal, (signal) => this.#greet(connection, signal));
    if (entrant !== undefined) await this.#enter(entrant, signal);
    opened.move();
    return true;
  }

  /** Undefined for a data connection. */
  async #greet(connection: TcpConnection, signal: AbortSignal): Promise<Entrant | undefined> {
    const refuse = refuser((refusal) => connection.send(format.encodeWelcome(refusal)));
    const first = await connection.receive({ signal });
    if (first === null) throw peerGone();
    const greeting = readGreeting(first.bytes, refuse);
    const { efaCards } = this.#server;
    const isEfa = greeting.role === "efa";
    if (isEfa && efaCards.length === 0) throw refuse(format.NO_EFA);
    if (!isEfa && this.#rules.transport === "rdma") throw refuse(format.ONLY_EFA);
    if (greeting.role === "data") {
      const rail = this.#railOf(greeting, connection.remoteAddr, refuse);
      connection.send(format.encodeWelcome(new Uint8Array(CHALLENGE_SIZE)));
      return void await rail.attach(() => serveBatches(connection, rail.loans));
    }
    const proof = new Proof("transfer", "server", this.#rules.secret);
    connection.send(format.encodeWelcome(proof.challenge));
    await proof.exchange(connection, greeting.challenge, signal);
    const device = isEfa ? efaCards[greeting.card % efaCards.length] : "";
    return { id: greeting.rail, control: new Channel(connection), transport: isEfa ? "rdma" : "tcp", device };
  }

  #railOf(greeting: format.Greeting, from: IpAddress, refuse: Refuse): ServerRail {
    const rail = this.#server.rails.get(greeting.rail);
    if (!rail?.expects(from)) throw refuse(format.RAIL_ENDED);
    return rail;
  }

  #screen(greeting: format.Greeting, refuse: Refuse): Proof {
    const proof = new Proof("transfer", "server", this.#rules.secret);
    try {
      proof.screen(greeting.challenge);
      return proof;
    } catch (error) {
      throw refuse({ code: "EACCES", reason: (error as Error).message });
    }
  }

  async #enter(entrant: Entrant, signal: AbortSignal): Promise<void> {
    const { rails } = this.#server;
    const { control } = entrant;
    signal.throwIfAborted();
    if (rails.has(entrant.id)) throw format.protocolError("opened the same rail twice");
    if (rails.size < this.#rules.maxRails) return this.#server.serve(entrant);
    const reason = `the server has its ${rails.size} rails already. Raise maxRails there`;
    // The refusal is the answer to its hello.
    await control.receive({ signal: AbortSignal.timeout(LAST_ANSWER_MS) })
      .then(() => control.send(format.encodeAnswer({ code: "ENOBUFS", reason }))).catch(ignore);
    throw format.transferError("ENOBUFS", `Refused a client: ${reason}`);
  }
}
