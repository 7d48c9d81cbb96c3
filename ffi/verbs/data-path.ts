// Tuned: the calls behind post and poll. `rdmakit bench --overhead` shows what this file buys.
//
// A call site that has seen two native functions is 30 times slower on V8, and every provider has functions of its
// own. So each operation has a few call sites, and each provider's function gets one of them for good.
import { POLLIN } from "../libc/functions.ts";
import { callableAt } from "../runtime/call.ts";
import type { NativeSignature, Pinned } from "../runtime/interface.ts";
import { libc } from "../runtime/library.ts";
import { addressOf, pin } from "../runtime/memory.ts";
import { operationOf } from "./dispatch.ts";

type Post = (queue: Pinned, first: Pinned, bad: Pinned) => number;
type Poll = (queue: Pinned, count: number, completions: Pinned) => number;

const POST: NativeSignature = { parameters: ["ptr", "ptr", "ptr"], result: "i32" };
const POLL: NativeSignature = { parameters: ["ptr", "i32", "ptr"], result: "i32" };

const sends: Post[] = [];
const receives: Post[] = [];
const sharedReceives: Post[] = [];
const polls: Poll[] = [];
let send0: Post;
let send1: Post;
let receive0: Post;
let receive1: Post;
let shared0: Post;
let shared1: Post;
let poll0: Poll;
let poll1: Poll;

/** Which call site serves each operation of one device context. */
export interface CallSites {
  send: number;
  receive: number;
  sharedReceive: number;
  poll: number;
  /** False where the runtime had to fall back to slow calls. */
  fast: boolean;
}

/** Binds the data path of `context`'s provider. */
export function callSitesOf(context: number): CallSites {
  let fast = true;
  function callSite<F>(known: F[], name: string, signature: NativeSignature): number {
    const address = operationOf(context, name);
    if (address === 0) return -1;
    const callable = callableAt(address, signature);
    fast &&= callable.fast;
    const index = known.indexOf(callable.call as F);
    return index >= 0 ? index : known.push(callable.call as F) - 1;
  }
  const send = callSite(sends, "post_send", POST);
  const receive = callSite(receives, "post_recv", POST);
  const sharedReceive = callSite(sharedReceives, "post_srq_recv", POST);
  const poll = callSite(polls, "poll_cq", POLL);
  [send0, send1] = sends;
  [receive0, receive1] = receives;
  [shared0, shared1] = sharedReceives;
  [poll0, poll1] = polls;
  return { send, receive, sharedReceive, poll, fast };
}

/** `ibv_post_send` */
export function postSend(callSite: number, qp: Pinned, first: Pinned, bad: Pinned): number {
  return callSite === 0
    ? send0(qp, first, bad)
    : callSite === 1
    ? send1(qp, first, bad)
    : sends[callSite](qp, first, bad);
}

/** `ibv_post_recv` */
export function postReceive(callSite: number, qp: Pinned, first: Pinned, bad: Pinned): number {
  if (callSite === 0) return receive0(qp, first, bad);
  return callSite === 1 ? receive1(qp, first, bad) : receives[callSite](qp, first, bad);
}

/** `ibv_post_srq_recv` */
export function postSharedReceive(callSite: number, srq: Pinned, first: Pinned, bad: Pinned): number {
  if (callSite === 0) return shared0(srq, first, bad);
  return callSite === 1 ? shared1(srq, first, bad) : sharedReceives[callSite](srq, first, bad);
}

/** `ibv_poll_cq` */
export function pollQueue(callSite: number, cq: Pinned, count: number, into: Pinned): number {
  return callSite === 0
    ? poll0(cq, count, into)
    : callSite === 1
    ? poll1(cq, count, into)
    : polls[callSite](cq, count, into);
}

const pollfd = new Int32Array(new ArrayBuffer(8));
let probe:
  | { poll: (fds: Pinned, count: Pinned, timeout: number) => number; fds: Pinned; one: Pinned }
  | undefined;

/** Whether `fd` is readable right now. It allocates nothing, so a polling loop can afford it. */
export function isReadable(fd: number): boolean {
  // The count is a long, and a pinned 1 is the one way to pass a long without a BigInt.
  probe ??= {
    poll: callableAt(libc.lookUp("poll"), { parameters: ["ptr", "ptr", "i32"], result: "i32" }).call as never,
    fds: pin(addressOf(pollfd)),
    one: pin(1),
  };
  pollfd[0] = fd;
  pollfd[1] = POLLIN;
  return probe.poll(probe.fds, probe.one, 0) > 0;
}
