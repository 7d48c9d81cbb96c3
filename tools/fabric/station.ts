// What every rank does on its own host, rank 0 too: it says what it has, and carries out rank 0's requests.
import { hostname } from "node:os";
import { withDeadline } from "../../util/deadline.ts";
import { formatIpv6, parseIp, unmapIpv4 } from "../../util/ip-text.ts";
import { addressesOf, type CardAddress } from "../../verbs/device/addresses.ts";
import { type Device, openDevice } from "../../verbs/device/device.ts";
import { isErrorCounter, readCounters } from "../../diagnostics/counters.ts";
import { describeDevices } from "../../diagnostics/devices.ts";
import { diagnose, type HostDiagnosis } from "../../diagnostics/diagnose.ts";
import { type Card, checkMessage, LIMITS, type Message, type Request } from "./format.ts";
import { Probe } from "./probe.ts";

export interface StationOptions {
  rank: number;
  size: number;
  /** Only this card. By default, every active port of every card. */
  device?: string;
  /** Only this port of each card. */
  ibPort?: number;
  gidIndex?: number;
  tos?: number;
  /** The milliseconds for which a rank waits for another. */
  timeout: number;
  secret?: string;
  signal: AbortSignal;
}

function subnetOf({ hostname, prefixLength, linkLocal }: CardAddress): string | null {
  const bytes = parseIp(hostname);
  if (bytes === undefined || linkLocal) return null;
  const masked = bytes.map((byte, i) => byte & 0xff00 >> Math.min(8, Math.max(0, prefixLength - 8 * i)));
  return unmapIpv4(formatIpv6(masked));
}

function findCards({ device, ibPort, gidIndex }: StationOptions): (Card & { hostname?: string })[] {
  const usable = describeDevices({ device }).filter(({ problem }) => problem === undefined);
  return usable.flatMap(({ name, ports }) =>
    ports.filter(({ state, number }) => state === "active" && number === (ibPort ?? number)).map((port) => {
      const [address] = addressesOf(port.gids.filter(({ index }) => index === (gidIndex ?? index)));
      return {
        device: name,
        port: port.number,
        mtu: port.mtu as number,
        subnet: address === undefined ? null : subnetOf(address),
        hostname: address?.linkLocal ? undefined : address?.hostname,
      };
    })
  ).slice(0, LIMITS.cards);
}

function faultsOf({ findings }: HostDiagnosis): unknown[] {
  return ["error", "warning"].flatMap((wanted) => findings.filter(({ severity }) => severity === wanted))
    .slice(0, LIMITS.findings).map((finding) => ({
      ...finding,
      remedies: finding.remedies.slice(0, LIMITS.remedies)
        .map(({ command, note }) => note ? `${command}  # ${note}` : command),
    }));
}

/** One rank's cards. */
export class Station implements Disposable {
  readonly hello: Message<"hello">;
  readonly #options: StationOptions;
  readonly #cards: ReturnType<typeof findCards>;
  readonly #devices = new Map<string, Device>();
  #probe: Probe | undefined;
  #duration = 0;

  /** Runs the doctor. If RDMA does not work, the station has its findings and no cards. */
  static async open(options: StationOptions): Promise<Station> {
    const { device, ibPort: port, gidIndex, signal } = options;
    return new Station(await diagnose({ device, port, gidIndex, signal }), options);
  }

  private constructor(diagnosis: HostDiagnosis, options: StationOptions) {
    const { rank, size } = options;
    const findings = faultsOf(diagnosis);
    this.#options = options;
    this.#cards = diagnosis.ok ? findCards(options) : [];
    const hello = { type: "hello", rank, size, hostname: hostname(), findings, cards: this.#cards };
    this.hello = checkMessage(hello) as Message<"hello">;
  }

  /** Answers in half the time for which rank 0 waits, so that a dead link is not taken for a dead rank. */
  async answer(request: Request): Promise<Message> {
    const { signal } = this.#options;
    const timeout = Math.min(15_000, this.#options.timeout / 2) + 2 * this.#duration;
    const message = `The step "${request.type}" did not finish in ${Math.round(timeout)} ms`;
    return await withDeadline(
      { timeout, signal, operation: request.type, message },
      (signal) => this.#carryOut(request, signal).then(checkMessage),
    ).catch((error: Error) => checkMessage({ type: "failed", error: error.message }));
  }

  [Symbol.dispose](): void {
    this.#probe?.[Symbol.dispose]();
    for (const device of this.#devices.values()) device.close();
  }

  async #carryOut(request: Request, signal: AbortSignal): Promise<Message> {
    if (request.type === "count") return { type: "counted", counters: this.#counters() };
    if (request.type === "open" || request.type === "close") {
      using last = this.#probe;
      this.#probe = undefined;
      if (request.type === "close") return { type: "closed", small: 0, full: 0, ...last?.arrived() };
      this.#probe = this.#open(request);
      return { type: "opened", address: this.#probe.address };
    }
    if (this.#probe === undefined) throw new Error(`Rank 0 sent "${request.type}" before "open"`);
    if (request.type === "measure") return await this.#probe.measure(signal);
    await this.#probe.connect(request.address, signal);
    return { type: "connected" };
  }

  #open(request: Message<"open">): Probe {
    const card = this.#cards[request.card];
    const { gidIndex, tos } = this.#options;
    if (card === undefined) throw new Error(`Rank 0 asked for card ${request.card}, which this host lacks`);
    const device = this.#devices.get(card.device) ?? openDevice(card.device);
    this.#devices.set(card.device, device);
    this.#duration = request.duration;
    return new Probe({ ...card, device, gidIndex, tos }, request);
  }

  #counters(): Message<"counted">["counters"] {
    return this.#cards.flatMap(({ device, port }, card) =>
      readCounters({ device })
        .filter((each) => (each.port ?? port) === port && each.value !== undefined && isErrorCounter(each))
        .map(({ name, value, saturated = false }) => ({ card, name, value: String(value), saturated }))
    ).slice(0, LIMITS.counters);
  }
}
