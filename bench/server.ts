// `rdmakit bench --listen`: lets one client at a time drive this machine's station.
import { type ControlChannel, listenForPeers } from "../tools/common/control-channel.ts";
import { onAbort } from "../util/abort.ts";
import { type Checked, readMessage } from "../util/options.ts";
import { printable } from "../util/text.ts";
import { CHANNEL, HELLO, REQUEST } from "./control.ts";
import type { Job } from "./job.ts";
import type { CardOptions } from "./machine.ts";
import { Station } from "./station.ts";

/** Options of {@link serve}. */
export interface ServeOptions extends CardOptions {
  /** The TCP port. 0 picks a free one. */
  port: number;
  secret?: string;
  /** Ends after the first client. */
  once?: boolean;
  signal?: AbortSignal;
  onListening?(port: number, device: string): void;
  /** Hears what each client does. */
  onStatus?(text: string): void;
}

/** A client has no reason to have more requests unanswered. */
const MAX_PENDING = 8;

/** Carries out a client's requests until it has gone. */
async function answer(
  channel: ControlChannel,
  station: Station,
  status: (text: string) => void,
): Promise<void> {
  let pending = 0;
  async function perform({ id, call, argument }: Checked<typeof REQUEST>): Promise<void> {
    if (++pending > MAX_PENDING) return channel.close("sent too many requests at once");
    try {
      channel.send({ id, value: await Reflect.apply(station[call], station, [argument]) });
      if (call === "open") status(`${(argument as Job).test}, ${(argument as Job).size} bytes`);
    } catch (error) {
      channel.send({ id, error: (error as Error).message });
      if (channel.ending === undefined) status(printable((error as Error).message));
    }
    pending--;
  }
  while (true) {
    const request = await channel.receive((value) => readMessage(REQUEST, value));
    if (request === null || channel.ending !== undefined) return;
    perform(request);
  }
}

/** Serves until the signal aborts, and then resolves. */
export async function serve(options: ServeOptions): Promise<void> {
  const { port, bind: hostname, secret, signal, onStatus = () => {} } = options;
  signal?.throwIfAborted();
  await using station = new Station("server", options);
  const done = Promise.withResolvers<void>();
  let client: ControlChannel | undefined;
  // Resolves when the last client's job has been cleared away.
  let cleared = Promise.resolve();

  async function serveClient(channel: ControlChannel, hello: Checked<typeof HELLO>): Promise<void> {
    const { localAddress, remoteAddress } = channel;
    onStatus(`${remoteAddress} connected`);
    try {
      const useDialled = hello.useDialled && station.canUse(localAddress);
      station.use(useDialled ? localAddress : undefined);
      channel.send({ useDialled, machine: station.machine });
      await answer(channel, station, (text) => onStatus(`${remoteAddress}: ${text}`));
    } catch (error) {
      const { message } = error as Error;
      channel.dismiss(message, `was sent away. ${message}`);
    }
    onStatus(`${remoteAddress} ${channel.ending}`);
    await station.close();
    if (options.once) done.resolve();
  }

  using listener = await listenForPeers({
    ...CHANNEL,
    hostname,
    port,
    secret,
    peers: 1,
    readHello: (value) => readMessage(HELLO, value),
    onStatus,
    onPeer(channel, hello): void {
      if (client !== undefined && client.ending === undefined) {
        return channel.dismiss("It is busy with another client. Try again later");
      }
      client = channel;
      cleared = cleared.then(() => serveClient(channel, hello));
    },
  });
  options.onListening?.(listener.port, station.card.device);
  const unlisten = onAbort(signal, () => done.resolve());
  await done.promise;
  unlisten();
  client?.close("was cut off");
}
