// Tuned: the loop behind every promise. The `promise-` and `-echo` tests of `rdmakit bench --overhead` measure it.
//
// A round polls the queues once. Rounds are microtasks, so that the code which a completion resumes runs between two
// polls. Microtasks starve all else, so the loop gives way: soon after a round finds nothing, since that time is
// free, and at intervals while it is busy.
import { Fifo } from "../../util/fifo.ts";
import { isolate } from "../../util/waiter.ts";
import { runtime } from "../runtime/current.ts";
import { mayYield, noteYield } from "./yielding.ts";

/** The most and the fewest empty polls before the loop sleeps. The most take about as long as a few wake-ups. */
const SPIN_POLLS = 1000;
const LEAST_SPIN_POLLS = 16;
/** One spin in so many is a whole one. Two ends that both sleep at once would otherwise never find that spinning pays. */
const PROBE_PERIOD = 32;
/** A sleep that is shorter than this has cost more than a whole spin would have. */
const SHORT_SLEEP_MS = 0.2;
/** While the loop has work, one of a few queues that has none is polled so many times before it sleeps. */
const IDLE_AMONG_FEW = 100_000;
/** Each further queue lengthens the spin, or many that are used in turn would each be asleep when their turn came. */
const SPIN_POLLS_EACH = 8;
/** Among more than a few queues, only every so many rounds that have work also poll one that nobody has woken. */
const FEW = 8;
const CROWD_PERIOD = 4;
/** The empty rounds after which `process.nextTick` gets its turn, and `setImmediate`, which then repeats. */
const IDLE_TICK = 3;
const IDLE_IMMEDIATE = 8;
const IDLE_PERIOD = 128;
/** The most rounds between two turns of `process.nextTick`, and two looks at the clock. */
const MAX_SPAN = 32;
const MIN_SLICE_MS = 0.1;
const MAX_SLICE_MS = 0.7;
/** I/O is looked for at least once in the time of so many slices. */
const SLICES_PER_IO = 16;

const resolved = Promise.resolve();
/** All that are in the loop, and those of them that were woken for the next round. The others take turns. */
const awake = new Fifo<Pollable>();
const busy: (Pollable | undefined)[] = [];
const loop = {
  running: false,
  /** Whether the event loop has had a turn since it last ran. It has one coming if this is undefined. */
  rested: true as boolean | undefined,
  /** Whether it is giving way to the event loop, and whether a flush is due meanwhile. */
  away: false,
  flushing: false,
  busy: 0,
  polls: 0,
  /** `polls` when any queue last had work or was woken. */
  lastWork: 0,
  /** The empty polls that the loop allows itself, and the most of them that have ended in work since it last slept. */
  spin: SPIN_POLLS,
  longestWait: 0,
  sleeps: 0,
  sleptAt: 0,
  /** The rounds since one found something. */
  idle: 0,
  /** Whether the core was given up before this round. */
  hasYielded: false,
  /** The rounds from one look at the clock to the next, and those that are left. */
  span: 1,
  left: 0,
  slice: MAX_SLICE_MS,
  lastClock: 0,
  lastSlice: 0,
  lastIo: 0,
  /** The turns of the event loop since `lastIo`. */
  turns: 0,
};

/** @internal Something that the loop polls, from `wake` until it has had nothing to do for a while. */
export abstract class Pollable {
  stopped = true;
  woken = false;
  inAwake = false;
  inBusy = false;
  /** The loop's count of polls when it was last polled, and when it last had work or was woken. */
  lastPoll = 0;
  lastWork = 0;

  /** Does what there is to do, and says whether there was anything. One that expects more wakes itself. */
  abstract poll(): boolean;
  /** Hears that the loop has stopped polling it, and arranges to be woken. */
  abstract sleep(): void;
  /** Hears what any of these has thrown. It has been stopped. */
  abstract fail(error: unknown): void;

  /** Gives the card what is ready for it, ahead of the next poll. */
  flush(): void {}

  /** Has it polled once the running code has finished, and starts its spin afresh. */
  wake(): void {
    this.lastWork = loop.lastWork = loop.polls;
    this.stopped = false;
    this.woken = true;
    if (!this.inBusy) enter(this);
    if (loop.away && !loop.flushing) flushSoon();
  }
}

function enter(pollable: Pollable): void {
  pollable.inBusy = true;
  busy[loop.busy++] = pollable;
  if (pollable.inAwake) return;
  pollable.inAwake = true;
  awake.push(pollable);
  if (!loop.running) start();
}

function turn(pollable: Pollable): boolean {
  if (pollable.stopped) return false;
  const polls = pollable.lastPoll = loop.polls = (loop.polls + 1) | 0;
  const waited = (polls - loop.lastWork) | 0;
  try {
    if (pollable.poll()) {
      pollable.lastWork = loop.lastWork = polls;
      if (waited > loop.longestWait) noteWait(waited);
      return true;
    }
    if (hasSpunOut(pollable) && !pollable.stopped) {
      pollable.stopped = true;
      pollable.sleep();
    }
  } catch (error) {
    fail(pollable, error);
  }
  return false;
}

function hasSpunOut({ lastWork }: Pollable): boolean {
  const crowd = SPIN_POLLS_EACH * awake.length;
  const spin = loop.sleeps === 0 ? SPIN_POLLS : loop.spin;
  // A few queues get as many rounds as one, or the spin would end before its first late yield. The one whose
  // turn it is may be out of the line.
  const queues = Math.max(1, Math.min(awake.length, FEW));
  if (((loop.polls - loop.lastWork) | 0) > spin * queues + crowd) return true;
  return ((loop.polls - lastWork) | 0) > (awake.length > FEW ? SPIN_POLLS + crowd : IDLE_AMONG_FEW);
}

/** A spin has paid, so later ones may be a few times as long. */
function noteWait(polls: number): void {
  loop.longestWait = polls;
  loop.spin = Math.min(SPIN_POLLS, Math.max(loop.spin, 4 * polls));
}

/** A spin has ended in sleep, so the next is shorter, though long enough for the waits that did pay. */
function noteSleep(): void {
  loop.spin = Math.min(SPIN_POLLS, Math.max(LEAST_SPIN_POLLS, loop.spin >> 1, 2 * loop.longestWait));
  loop.longestWait = 0;
  loop.sleptAt = performance.now();
  loop.sleeps = (loop.sleeps + 1) % PROBE_PERIOD;
}

function fail(pollable: Pollable, error: unknown): void {
  pollable.stopped = true;
  isolate(() => pollable.fail(error));
}

function flushAll(): void {
  for (let i = 0; i < loop.busy; i++) {
    try {
      busy[i]?.flush();
    } catch (error) {
      fail(busy[i] as Pollable, error);
    }
  }
}

/** Requests need not wait for the loop to come back. Completions do, or it would never have given way. */
function flushSoon(): void {
  loop.flushing = true;
  resolved.then(() => {
    loop.flushing = false;
    flushAll();
  });
}

function round(): boolean {
  const start = loop.polls;
  let worked = false;
  let kept = 0;
  if (loop.busy > 1) flushAll();
  for (let i = 0; i < loop.busy; i++) {
    const pollable = busy[i] as Pollable;
    pollable.woken = false;
    worked = turn(pollable) || worked;
    pollable.inBusy = pollable.woken;
    if (pollable.inBusy && kept++ === i) continue;
    busy[i] = undefined;
    if (pollable.inBusy) busy[kept - 1] = pollable;
  }
  loop.busy = kept;
  const othersWait = awake.length === 1 || (awake.length > FEW && loop.left % CROWD_PERIOD !== 0);
  return worked && othersWait ? true : pollOthers(worked, start);
}

/** Those that nobody has woken take turns: one in a round that has work, and otherwise all. */
function pollOthers(worked: boolean, start: number): boolean {
  for (let left = awake.length; left > 0; left--) {
    const pollable = awake.shift() as Pollable;
    const due = !pollable.inBusy && ((pollable.lastPoll - start) | 0) <= 0;
    const hadWork = worked;
    if (due) worked = turn(pollable) || worked;
    if (pollable.stopped && !pollable.inBusy) pollable.inAwake = false;
    else awake.push(pollable);
    if (due && hadWork) break;
  }
  return worked;
}

function start(): void {
  loop.running = true;
  if (loop.sleptAt > 0 && performance.now() - loop.sleptAt < SHORT_SLEEP_MS) loop.spin = SPIN_POLLS;
  loop.sleptAt = 0;
  loop.idle = 0;
  if (loop.rested) {
    loop.rested = false;
    loop.left = loop.span;
    loop.turns = 0;
    loop.lastSlice = loop.lastIo = loop.lastClock = performance.now();
  }
  if (loop.left-- > 0) resolved.then(step);
  else giveWay();
}

function step(): void {
  const idle = loop.idle = round() ? 0 : loop.idle + 1;
  if (loop.hasYielded) noteYield(idle === 0);
  loop.hasYielded = false;
  if (awake.length === 0) stop();
  else if (loop.left-- > 0 && (idle < IDLE_TICK || isSpinning(idle))) resolved.then(step);
  else giveWay();
}

function stop(): void {
  loop.running = false;
  if (((loop.polls - loop.lastWork) | 0) > loop.spin) noteSleep();
  // A program can stop and start the loop for ever without leaving its microtasks.
  if (loop.rested === false) setImmediate(() => loop.rested = !loop.running);
  loop.rested = undefined;
}

/** Whether the next round may follow at once, after so many that found nothing. */
function isSpinning(idle: number): boolean {
  return idle !== IDLE_TICK && idle % IDLE_PERIOD !== IDLE_IMMEDIATE;
}

/** Lets `process.nextTick` in, and at the end of a slice also timers, `setImmediate` and I/O. */
function giveWay(): void {
  const isIdle = loop.idle % IDLE_PERIOD === IDLE_IMMEDIATE;
  loop.hasYielded = isIdle && mayYield(loop.idle);
  const now = performance.now();
  loop.span = now - loop.lastClock < loop.slice ? Math.min(2 * loop.span, MAX_SPAN) : 1;
  loop.left = loop.span - 1;
  loop.lastClock = now;
  // The round waits for the ticks that those in the queue add, since microtasks come after them all.
  if (now - loop.lastSlice < loop.slice && !isIdle) {
    return process.nextTick(stepSoon);
  }
  loop.away = true;
  setImmediate(afterTurn);
}

function stepSoon(): void {
  resolved.then(step);
}

function afterTurn(): void {
  const now = performance.now();
  // A slice is long enough for the quickest turn so far to be a small part of it.
  loop.slice = Math.max(MIN_SLICE_MS, Math.min(loop.slice, 50 * (now - loop.lastClock)));
  loop.lastSlice = loop.lastClock = now;
  if (++loop.turns >= runtime().turnsPerIo) [loop.turns, loop.lastIo] = [0, now];
  if (now - loop.lastIo > SLICES_PER_IO * loop.slice) return void setImmediate(afterTurn);
  loop.away = false;
  step();
}
