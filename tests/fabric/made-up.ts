// Ranks that exist only as answers, with whatever faults a test gives them.

import { checkMessage, type Message } from "../../tools/fabric/format.ts";
import { type Member, survey } from "../../tools/fabric/survey.ts";
import { findSuspects } from "../../tools/fabric/suspects.ts";

/** What is wrong with a link. `speed` and `delay` are factors. */
export interface LinkFaults {
  loss?: number;
  fullLoss?: number;
  speed?: number;
  delay?: number;
  dead?: boolean;
}

export interface Cluster {
  size: number;
  /** Called anew for each measurement. */
  wire?(from: number, to: number, card: number): LinkFaults | false | undefined;
  /** Changes to a rank's first message. */
  hello?(rank: number): object | false | undefined;
  counters?(rank: number): object[];
}

export function madeUpCard(index: number, mtu = 4096) {
  return { device: `mlx5_${index}`, port: 1, mtu, subnet: `10.${index}.0.0` };
}

/** A rank's first message, and its answer to each request. */
export function madeUpRank(rank: number, { size, wire, hello, counters }: Cluster) {
  const hostname = `node${String(rank).padStart(4, "0")}`;
  const first = { type: "hello", rank, size, hostname, findings: [], cards: [madeUpCard(0)] };
  const reliable = {
    version: 1,
    lid: 0,
    gid: "::ffff:10.0.0.1",
    qpNumber: rank,
    psn: 0,
    mtu: 4096,
    readDepth: 16,
  };
  const region = { version: 1, address: "0x1000", rkey: 1, length: 2 ** 18 };
  let card = 0, count = 0, peer = 0;

  function answer(request): object {
    switch (request.type) {
      case "open":
        ({ card, count } = request);
        return {
          type: "opened",
          address: { region, queuePairs: { reliable, datagram: 1, queueKey: 1 }, listener: null },
        };
      case "connect":
        peer = request.address.queuePairs.reliable.qpNumber;
        return { type: "connected" };
      case "measure": {
        const { speed = 1, delay = 1, dead = false, fullLoss = 0, loss = 0 } = wire?.(rank, peer, card) || {};
        const figures = dead || fullLoss === 1
          ? { latency: dead ? null : 4, bandwidth: null, steadiness: 0, error: "RETRY_EXC_ERR" }
          : {
            latency: 4 * delay,
            bandwidth: 23_000 * speed / (1 + 100 * loss),
            steadiness: 0.97,
            error: null,
          };
        return { type: "measured", sent: count, ...figures };
      }
      case "close": {
        const { dead = false, loss = Number(dead), fullLoss = loss } = wire?.(peer, rank, card) || {};
        return {
          type: "closed",
          small: Math.floor(count * (1 - loss)),
          full: Math.floor(count * (1 - fullLoss)),
        };
      }
      default:
        return { type: "counted", counters: counters?.(rank) ?? [] };
    }
  }
  return { hello: checkMessage({ ...first, ...hello?.(rank) }) as Message<"hello">, answer };
}

/** Surveys a cluster in this process. `lives` is how many requests a rank answers, and -1 if it never comes. */
export async function surveyMadeUp(
  cluster: Cluster,
  { rounds = Infinity, lives = (_rank: number) => Infinity } = {},
) {
  let measurements = 0;
  const members = Array.from({ length: cluster.size }, (_, rank): Member | undefined => {
    const { hello, answer } = madeUpRank(rank, cluster);
    let left = lives(rank), isOpen = false;
    const member = {
      hello,
      gone: undefined as string | undefined,
      drop: (reason: string) => void (member.gone = reason),
      ask(request) {
        if (left-- <= 0) member.gone = "closed the connection";
        if (member.gone !== undefined) return Promise.resolve(null);
        if (request.type === "open" && isOpen) throw new Error(`Rank ${rank} is in two pairs at once`);
        isOpen = request.type !== "close" && request.type !== "count";
        if (request.type === "measure") measurements++;
        return Promise.resolve(answer(request) as Message);
      },
    };
    return left < 0 ? undefined : member;
  });
  const { signal } = new AbortController();
  const result = await survey(members, { rounds, count: 500, duration: 0, signal, onProgress() {} });
  return { survey: result, suspects: findSuspects(result), measurements };
}
