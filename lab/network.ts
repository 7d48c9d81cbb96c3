// The names and addresses of a lab's hosts and cards.

/** A kernel's software provider: Soft-RoCE or Soft-iWARP. */
export type GuestProvider = "rxe" | "siw";

/** A simulated card, which runs natively: a ConnectX or an AWS EFA. */
export type SimulatedProvider = "mlx5" | "efa";

/** Whether a lab's provider is a simulated card. */
export function isSimulated(provider: string | undefined): provider is SimulatedProvider {
  return provider === "mlx5" || provider === "efa";
}

/** No IP address leads to an EFA, so its programs meet at any address of the host. */
const LOOPBACK = { address: "127.0.0.1", address6: "::1", interface: "lo" };

/** Each card is on a network of its own. */
const NETWORKS = [
  { variables: "RDMAKIT_LAB_", ipv4: "192.0.2.", ipv6: "fd00::" },
  { variables: "RDMAKIT_LAB_SECOND_", ipv4: "198.51.100.", ipv6: "fd00:1::" },
];

/** The most cards on one host. */
export const MAX_CARDS: number = NETWORKS.length;

/** Where a host sits in its lab. */
export interface HostPosition {
  host: number;
  hosts: number;
  cards: number;
}

/** One host's end of one network. */
export interface LabInterface {
  interface: string;
  mac: string;
  address: string;
  address6: string;
}

/** The interface and addresses of a host's card. */
export function interfaceOf(host: number, card: number): LabInterface {
  return {
    interface: `eth${card}`,
    mac: `52:54:00:00:0${card}:${(host + 1).toString(16).padStart(2, "0")}`,
    address: NETWORKS[card].ipv4 + (host + 1),
    address6: NETWORKS[card].ipv6 + (host + 1),
  };
}

/** The variables that tell a command which host it is on. */
export function labVariables({ host, hosts, cards }: HostPosition, provider: string): Record<string, string> {
  const variables: Record<string, string> = {
    RDMAKIT_LAB_PROVIDER: provider,
    RDMAKIT_LAB_HOST: String(host),
    RDMAKIT_LAB_HOSTS: String(hosts),
    RDMAKIT_LAB_CARDS: String(cards),
  };
  for (let card = 0; card < cards; card++) {
    const own = provider === "efa" ? LOOPBACK : interfaceOf(host, card);
    const peer = provider === "efa" ? LOOPBACK : interfaceOf((host + 1) % hosts, card);
    const simulated = isSimulated(provider);
    const values = {
      DEVICE: simulated ? `${provider}_${card}` : provider + card,
      INTERFACE: simulated ? "lo" : own.interface,
      ADDRESS: own.address,
      ADDRESS6: own.address6,
      PEER: peer.address,
      PEER6: peer.address6,
    };
    for (const [name, value] of Object.entries(values)) variables[NETWORKS[card].variables + name] = value;
  }
  return variables;
}
