// A suite that imports this runs over TCP in the group `host`, which has no card.
import process from "node:process";
import { place } from "./environment.ts";

export const onTcp = place === "host";
if (onTcp) process.env.RDMAKIT_TRANSPORT = "tcp";

/** Options of a test of what TCP cannot do. */
export const notOnTcp = (reason: string) => ({ skip: onTcp && reason });
