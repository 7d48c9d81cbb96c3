// The client's handshakes over TCP, and a rail that has nothing else.
import { peerGone } from "../../../util/error.ts";
import { TcpConnection } from "../../kit/tcp-connection.ts";
import * as format from "../format.ts";
import { type Attempt, type DataPath, serverRefuses } from "../rail-connection.ts";
import { Channel } from "./channel.ts";
import { TcpQueue } from "./data.ts";

/** Resolves once the server has accepted the greeting, to the connection and the server's challenge. */
async function greet(
  attempt: Attempt,
  hostname: string,
  greeting: Uint8Array,
): Promise<{ connection: TcpConnection; challenge: Uint8Array }> {
  const connection = attempt.opened.use(await TcpConnection.dial({ ...attempt.target, hostname }));
  connection.send(greeting);
  const answer = await connection.receive(attempt.target);
  if (answer === null) throw peerGone();
  const challenge = format.decodeWelcome(answer.bytes);
  if ("code" in challenge) throw serverRefuses(challenge);
  return { connection, challenge };
}

/** Opens the control connection of a rail. */
export async function meetOverTcp(attempt: Attempt, greeting: Uint8Array): Promise<Channel> {
  const { connection, challenge } = await greet(attempt, attempt.target.hostname, greeting);
  await attempt.proof.exchange(connection, challenge, attempt.target.signal);
  const channel = new Channel(connection);
  await attempt.sayHello(channel);
  return channel;
}

export async function openTcp(attempt: Attempt): Promise<DataPath> {
  const control = await meetOverTcp(attempt, attempt.greeting("control"));
  // A name may lead to several servers.
  const { connection } = await greet(attempt, control.remoteAddr.hostname, attempt.greeting("data"));
  const { localAddr, remoteAddr } = connection;
  const openQueue: DataPath["openQueue"] = (listener) => new TcpQueue(connection, listener);
  return { transport: "tcp", device: "", localAddr, remoteAddr, openQueue };
}
