// Timers that find out what a card does not say by itself.
import * as c from "../../ffi/mod.ts";
import { MAX_DELAY } from "../../util/deadline.ts";
import { connectionError } from "../../util/error.ts";
import { StallTimer } from "../../util/stall.ts";
import { ignore } from "../../util/waiter.ts";
import type { QueueDriver } from "./driver.ts";
import { describeRequest } from "./failures.ts";
import type { WorkRequest } from "./work-request.ts";

/** For what had completed by the time the port went down to be polled, and then for the default resends to run out. */
const PORT_DOWN_SETTLE_MS = 500;
const PORT_DOWN_TIMEOUT_MS = 4500;

/** As many as a card on InfiniBand or RoCE makes. */
const TRIES = 8;
/** TCP itself takes 200 ms to resend one lost packet. */
const LEAST_INTERVAL_MS = 125;
/** A link that moves fewer bytes than this is taken for dead. */
const LEAST_BYTES_PER_MS = 250;

/** @internal Starts those that a connection's provider calls for. */
export function startWatchdogs(driver: QueueDriver, ackTimeout: number): void {
  if (driver.closeInfo !== undefined) return;
  const { quirks } = driver.qp.pd.device;
  const ackMs = 0.004096 * 2 ** ackTimeout;
  if (quirks.waitingUsesUpRetries && ackTimeout > 0) probeBehindMessages(driver, ackMs);
  if (driver.sends.confirms && ackTimeout > 0) timeOutSilence(driver, TRIES * ackMs);
  if (quirks.portDownLosesRequests) timeOutAfterPortDown(driver);
}

/**
 * @internal Any peer's card answers a probe, without telling its program. If nothing does, the probe fails the
 * connection. Returns the function that stops the probing.
 */
export function probeWhenIdle(driver: QueueDriver, interval: number): () => void {
  if (interval === 0 || driver.closeInfo !== undefined) return ignore;
  let seen = driver.completions;
  const timer = setInterval(() => {
    const idle = driver.completions === seen && driver.sends.idle && driver.isOpen;
    // The probe's own completion is no sign of traffic.
    seen = driver.completions + Number(idle);
    if (idle) driver.probe();
  }, interval).unref();
  const listener = {
    onEnd(): void {
      clearInterval(timer);
      driver.listeners.delete(listener);
    },
  };
  driver.listeners.add(listener);
  return listener.onEnd;
}

/** Puts a probe behind a message that waits for the peer to receive, so that only a silent peer uses up the retries. */
function probeBehindMessages(driver: QueueDriver, interval: number): void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let seen: WorkRequest | undefined;
  function check(): void {
    const { last } = driver.sends.posted;
    const isMessage = last !== undefined && last.opcode > c.IBV_WR_RDMA_WRITE &&
      last.opcode < c.IBV_WR_RDMA_READ;
    if (isMessage && last === seen) driver.probe();
    seen = last;
    timer = isMessage ? timer?.refresh() : undefined;
  }
  driver.sends.onPost = () => timer ??= setTimeout(check, Math.min(interval, MAX_DELAY)).unref();
  driver.listeners.add({ onEnd: () => clearTimeout(timer) });
}

/** TCP would go on resending for a quarter of an hour. */
function timeOutSilence(driver: QueueDriver, limit: number): void {
  const { posted } = driver.sends;
  const tick = Math.min(Math.max(limit / TRIES, LEAST_INTERVAL_MS), MAX_DELAY);
  let seen = 0;
  const timer: StallTimer = new StallTimer({
    tick,
    timeout(): number {
      let bytes = 0;
      for (let i = 0; i < posted.length; i++) bytes += posted.at(i)?.length ?? 0;
      return Math.max(limit, TRIES * tick) + bytes / LEAST_BYTES_PER_MS;
    },
    isWaiting: () => posted.length > 0,
    onTick(): void {
      // The timer may have come ahead of completions that have waited just as long.
      driver.pollAndArm();
      if (driver.completions !== seen) timer.progress();
      seen = driver.completions;
    },
    onStall(waited): void {
      const message = `${describeRequest(posted.first)} has had no answer in ${Math.round(waited)} ms. ` +
        "The peer does not answer: check its host and the network, or raise ackTimeout";
      driver.fail(connectionError("RETRY_EXC_ERR", message));
    },
  });
  driver.sends.onPost = () => timer.start();
  driver.listeners.add({ onEnd: () => timer.stop() });
}

function timeOutAfterPortDown(driver: QueueDriver): void {
  const { posted } = driver.sends;
  const { asyncEvents, name } = driver.qp.pd.device;
  const message =
    `The port of ${name} went down with a request under way. Check its interface with "ip link"`;
  let timer: ReturnType<typeof setTimeout> | undefined;
  function watchOldest(): void {
    const oldest = posted.first;
    if (oldest === undefined) return;
    timer = setTimeout(
      () => posted.first === oldest && driver.fail(connectionError("ENETDOWN", message)),
      PORT_DOWN_TIMEOUT_MS,
    ).unref();
  }
  function onPortDown(): void {
    clearTimeout(timer);
    timer = setTimeout(watchOldest, PORT_DOWN_SETTLE_MS).unref();
  }
  asyncEvents.onPortDown.add(onPortDown);
  driver.listeners.add({
    onEnd(): void {
      asyncEvents.onPortDown.delete(onPortDown);
      clearTimeout(timer);
    },
  });
}
