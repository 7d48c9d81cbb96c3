/**
 * Valkey's own RDMA transport, for the clients iovalkey and ioredis.
 *
 * @example
 * ```ts
 * import { Valkey } from "iovalkey";
 * import { Connector } from "rdmakit/valkey";
 *
 * const valkey = new Valkey({ host: "192.0.2.1", port: 6379, Connector });
 * await valkey.set("greeting", "hello");
 * await valkey.quit();
 * ```
 *
 * @module
 */

// connector.ts is what the clients are given. It hands them the kit's Node stream over a connection.ts, which does the
// I/O for machine.ts. That has the flow control, and format.ts the control messages.
export { Connector, type ConnectorClass, type ConnectorOptions, createConnector } from "./connector.ts";
