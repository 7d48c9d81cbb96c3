import type { Address } from "../cm/address.ts";
import { checkPrivateData } from "../cm/parameters.ts";
import type { WaitOptions } from "../util/abort.ts";
import { checkInteger } from "../util/check.ts";
import { withDeadline } from "../util/deadline.ts";
import { TARGET_OPTIONS } from "../util/option-names.ts";
import { warnOfUnknownOptions } from "../util/warning.ts";
import type { ProtectionDomain } from "../verbs/memory/protection-domain.ts";
import { closeAll } from "../verbs/resource.ts";
import { explainDenial } from "./allow.ts";
import { Connection } from "./connection.ts";
import { createQueues, type Domain, domainFor } from "./create-queues.ts";
import { Handshake } from "./handshake.ts";
import { checkDeviceOption, localAddress } from "./local-address.ts";
import { explainNetworkChanges } from "./network-change.ts";
import { CONNECTION_OPTIONS, type ConnectionOptions, resolveOptions } from "./options.ts";
import type { QueueDriver } from "./queue/driver.ts";
import { tryRoutes } from "./route.ts";

/** Options of {@link connect}. */
export interface ConnectOptions extends ConnectionOptions, WaitOptions {
  /** The name or address of the peer's RDMA interface. */
  hostname: string;
  /** The port that the peer listens on. */
  port: number;
  /** Uses only addresses of this family. With `"ib"`, `hostname` is a GID. */
  family?: Address["family"];
  /** The local address to start from, which picks the card. */
  localAddress?: string;
  /** The card to go through, such as `"mlx5_1"`. By default the host's routes decide. */
  device?: string;
  /** The IP type-of-service byte, which picks the traffic class. */
  tos?: number;
  /**
   * Up to 56 bytes for the listener. A function gets the connection's protection domain, so that it can offer memory
   * there. It is called anew for each address that is tried.
   */
  privateData?: ArrayBufferView | ((pd: ProtectionDomain) => ArrayBufferView);
}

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
  warnOfUnknownOptions("connect", options, [...TARGET_OPTIONS, ...CONNECTION_OPTIONS, "tos", "privateData"]);
  const { hostname, family, device, tos, privateData } = options;
  checkDeviceOption(device);
  const settings = resolveOptions(options), { timeout } = settings;
  const port = checkInteger("port", options.port, 1, 0xffff);
  const from = options.localAddress === undefined ? undefined : localAddress(options.localAddress, 0, family);
  const message = `Cannot connect to ${hostname} port ${port}: no answer in ${timeout} ms. ` +
    "Check that the host is up, that RDMA works between the two, and that its program accepts";
  return await withDeadline(
    { timeout, signal: options.signal, operation: "rdma_connect", message },
    (signal) =>
      tryRoutes(
        { hostname, port, family, from, device, tos, portSpace: "tcp", timeout, signal },
        async (id, signal) => {
          let domain: Domain | undefined, driver: QueueDriver | undefined, handshake: Handshake | undefined;
          try {
            domain = domainFor(id, settings.pd);
            const given = typeof privateData === "function" ? privateData(domain.pd) : privateData;
            const data = checkPrivateData(given, "connect", id.privateDataLimits);
            const addresses = { localAddr: id.localAddr, remoteAddr: id.remoteAddr };
            driver = createQueues(id, domain, { settings });
            explainNetworkChanges(driver, addresses);
            const answer = await (handshake = new Handshake(id, driver, settings)).connect(data, signal);
            return new Connection(driver, settings, { id, ...addresses, privateData: answer });
          } catch (error) {
            const release = (): void =>
              closeAll(
                [driver, id, domain?.owned ? domain.pd : undefined].filter((part) => part !== undefined),
              );
            if (handshake === undefined) release();
            else handshake.afterAnswer(release);
            throw explainDenial(error, `${hostname} port ${port}`);
          }
        },
      ),
  );
}
