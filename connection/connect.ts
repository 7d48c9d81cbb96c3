import type { Address } from "../cm/address.ts";
import { silenceAdvice } from "../cm/errors.ts";
import type { CmId } from "../cm/id.ts";
import { checkPrivateData } from "../cm/parameters.ts";
import { withDeadline } from "../util/deadline.ts";
import { type Checked, readOptions, type ShapeOf, unchecked } from "../util/options.ts";
import type { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import { closeAll } from "../verbs/resource.ts";
import { explainDenial } from "./allow.ts";
import { Connection } from "./connection.ts";
import { createQueues, type Domain, domainFor } from "./create-queues.ts";
import { Handshake } from "./handshake.ts";
import { localAddress } from "./local-address.ts";
import { explainNetworkChanges } from "./network-change.ts";
import { borrowedDomain, CONNECTION, type ConnectionOptions } from "./options.ts";
import type { QueueDriver } from "./queue/driver.ts";
import { tryRoutes } from "./route.ts";
import { anyFamily, TARGET, type Target } from "./target.ts";

/** Options of {@link connect}. */
export interface ConnectOptions extends ConnectionOptions, Omit<Target, "family"> {
  /** Uses only addresses of this family. With `"ib"`, `hostname` is a GID. */
  family?: Address["family"];
  /**
   * Up to 56 bytes for the listener. A function gets the connection's protection domain, so that it can offer memory
   * there. It is called anew for each address that is tried.
   */
  privateData?: ArrayBufferView | ((pd: ProtectionDomain) => ArrayBufferView);
}

const CONNECT = {
  ...CONNECTION,
  ...TARGET,
  family: anyFamily,
  privateData: unchecked<ConnectOptions["privateData"]>(),
} satisfies ShapeOf<ConnectOptions>;

/**
 * Connects to a listener through the connection manager.
 *
 * @example
 * ```ts
 * import { connect } from "rdmakit";
 *
 * await using connection = await connect({ hostname: "192.0.2.1", port: 7471 });
 * await connection.send(new TextEncoder().encode("hello"));
 * using reply = await connection.receive();
 * console.log(new TextDecoder().decode(reply?.bytes));
 * ```
 */
export async function connect(options: ConnectOptions): Promise<Connection> {
  const settings = readOptions("connect", CONNECT, options);
  const { hostname, port, family, device, tos, timeout, signal } = settings;
  const from = settings.localAddress === undefined
    ? undefined
    : localAddress(settings.localAddress, 0, family);
  settings.pd = borrowedDomain(settings);
  const message = (): string =>
    `Cannot connect to ${hostname} port ${port}: no answer in ${timeout} ms. ${silenceAdvice()}`;
  return await withDeadline(
    { timeout, signal, operation: "rdma_connect", message },
    (signal) =>
      tryRoutes(
        { hostname, port, family, from, device, tos, portSpace: "tcp", timeout, signal },
        (id, signal) => connectThrough(id, settings, signal),
      ),
  );
}

/** Connects an id that has its route. If that fails, the id is closed. */
async function connectThrough(
  id: CmId,
  settings: Checked<typeof CONNECT>,
  signal: AbortSignal,
): Promise<Connection> {
  const { hostname, port, privateData } = settings;
  let domain: Domain | undefined;
  let driver: QueueDriver | undefined;
  let handshake: Handshake | undefined;
  try {
    domain = domainFor(id, settings.pd);
    const given = typeof privateData === "function" ? privateData(domain.pd) : privateData;
    const data = checkPrivateData(given, "connect", id.privateDataLimits);
    const addresses = { localAddr: id.localAddr, remoteAddr: id.remoteAddr };
    driver = createQueues(id, domain, { settings });
    explainNetworkChanges(driver, addresses);
    handshake = new Handshake(id, driver, settings);
    const answer = await handshake.connect(data, signal);
    return new Connection(driver, settings, { id, ...addresses, privateData: answer });
  } catch (error) {
    const parts = [driver, id, domain?.owned ? domain.pd : undefined].filter((part) => part !== undefined);
    if (handshake === undefined) closeAll(parts);
    else handshake.afterAnswer(() => closeAll(parts));
    throw explainDenial(error, `${hostname} port ${port}`);
  }
}
