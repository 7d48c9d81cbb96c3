import { HTTP_WORKLOADS } from "./http.ts";
import { net } from "./net.ts";
import { rpc, rpcInPlace } from "./rpc.ts";
import { transfer } from "./transfer.ts";
import type { Workload } from "./workload.ts";

/** Every workload, by the word that its tests begin with. */
export const WORKLOADS: Record<string, Workload> = {
  net,
  rpc,
  "rpc-in-place": rpcInPlace,
  transfer,
  ...HTTP_WORKLOADS,
};
