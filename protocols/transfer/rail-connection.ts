// One life of a rail: its control connection and its data connection.
import type { IpAddress } from "../../cm/mod.ts";
import { connect, type ConnectOptions } from "../../connection/mod.ts";
import { unlessAborted } from "../../util/abort.ts";
import { withDeadline } from "../../util/deadline.ts";
import { peerGone, RdmaError } from "../../util/error.ts";
import type { Target } from "../kit/options.ts";
import { CHALLENGE_SIZE, Proof } from "../kit/secret.ts";
import type { Cards } from "./cards.ts";
import { Control, CONTROL_QUEUES } from "./control.ts";
import { DataQueue, type DataQueueListener, SEND_DEPTH, type Work } from "./data-queue.ts";
import * as format from "./format.ts";

/** @internal */
export type DialOptions = Target & Pick<ConnectOptions, "serviceLevel"> & {
  timeout: number;
  secret?: string;
};

/** @internal */
export interface RailConnection {
  readonly id: string;
  readonly control: Control;
  readonly hello: format.Answer<"hello">;
  readonly device: string;
  readonly localAddr: IpAddress;
  readonly remoteAddr: IpAddress;
  /** Call it once. */
  openQueue<W extends Work>(timeout: number, listener: DataQueueListener<W>): DataQueue<W>;
  close(): void;
}

function serverRefuses({ code, reason }: format.Refusal, cause?: unknown): RdmaError {
  return format.transferError(code, `The server refuses: ${reason}`, cause);
}

/** Puts the server's reason in place of a bare rejection. */
function explain(error: unknown): unknown {
  if (!(error instanceof RdmaError) || !error.privateData?.some((byte) => byte !== 0)) return error;
  const answer = format.decodeAnswer("fence", error.privateData);
  return "code" in answer ? serverRefuses(answer, error) : error;
}

function withScope({ hostname, scopeId }: IpAddress): string {
  return scopeId ? `${hostname}%${scopeId}` : hostname;
}

async function open(
  { secret, ...target }: DialOptions,
  cards: Pick<Cards, "domain">,
): Promise<RailConnection> {
  const { signal } = target;
  const id = format.newId();
  const proof = new Proof("transfer", "client", secret);
  const greeting = (role: format.Greeting["role"]): Uint8Array =>
    format.encodeGreeting({ version: format.VERSION, role, rail: id, challenge: proof.challenge });
  using opened = new DisposableStack();
  const connection = opened.use(
    await connect({ ...target, ...CONTROL_QUEUES, privateData: greeting("control") }),
  );
  await proof.exchange(connection, connection.privateData.subarray(0, CHALLENGE_SIZE), signal);
  const control = opened.adopt(new Control(connection), (control) => control.close());
  const asked = Promise.race([control.ask("hello", {}), connection.closed.then(() => null)]);
  const hello = await unlessAborted(signal, () => asked);
  if (hello === null) throw connection.closeInfo?.error ?? peerGone();
  if ("code" in hello) throw serverRefuses(hello);

  signal?.throwIfAborted();
  const device = connection.pd.device.name;
  const data = opened.use(
    await connect({
      ...target,
      hostname: withScope(connection.remoteAddr as IpAddress),
      localAddress: withScope(connection.localAddr as IpAddress),
      pd: cards.domain(device),
      receives: { count: 0 },
      sendDepth: SEND_DEPTH,
      ownQueue: true,
      keepAlive: false,
      privateData: greeting("data"),
    }),
  );
  signal?.throwIfAborted();
  const both = opened.move();
  const { localAddr, remoteAddr } = data as { localAddr: IpAddress; remoteAddr: IpAddress };
  const openQueue: RailConnection["openQueue"] = (...options) => new DataQueue(data.detach(), ...options);
  return { id, control, hello, device, localAddr, remoteAddr, openQueue, close: () => both.dispose() };
}

/** @internal */
export function dialRail(options: DialOptions, cards: Pick<Cards, "domain">): Promise<RailConnection> {
  const { hostname, port, timeout, signal } = options;
  const message = `Cannot connect to ${hostname} port ${port}: no answer in ${timeout} ms. ` +
    "Check that the host is up, that RDMA works between the two, and that listenTransfer is what listens there";
  return withDeadline(
    { timeout, signal, operation: "transfer", message },
    (signal) => open({ ...options, signal }, cards).catch((error) => Promise.reject(explain(error))),
  );
}
