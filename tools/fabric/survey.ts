// Rank 0's part: it leads the ranks through the rounds and keeps the results. It touches no card and no socket.
import { sleep } from "../../util/deadline.ts";
import { blame, type Cause, type Norm, normOf } from "./blame.ts";
import { followUp, type Visit } from "./follow-up.ts";
import { ANSWERS, type Message, type Request } from "./format.ts";
import { Links, type Sample, UNMEASURED } from "./links.ts";
import { findRails, mostCommon, type Rail } from "./rails.ts";
import { allRounds, countRounds, packRounds, type Pair } from "./schedule.ts";

/** A rank that came. */
export interface Member {
  readonly hello: Message<"hello">;
  /** Why it takes no more part, in words that follow its name. */
  readonly gone: string | undefined;
  /** Its answer, or null if it is gone. */
  ask(request: Request): Promise<Message | null>;
  drop(reason: string): void;
}

export interface SurveyOptions {
  /** The most rounds on each rail. */
  rounds?: number;
  /** The datagrams of each size, for each link. */
  count: number;
  /** The milliseconds of writes, for each link. */
  duration: number;
  /** Ends it early, with what has been found. */
  signal: AbortSignal;
  onProgress(message: string): void;
}

export interface RailResult extends Rail {
  /** The MTU of most of its cards. */
  mtu: number;
  /** The ranks whose card has another. */
  oddMtu: number[];
  links: Links;
  norm: Norm;
  causes: Cause[];
}

/** One error counter of a port. `after` is null if the rank did not last. */
export interface CounterChange {
  device: string;
  port: number;
  name: string;
  before: string;
  after: string | null;
  /** Whether it was at the most that it can hold, and so could not rise. */
  saturated: boolean;
}

/** All that is known of one rank that came. */
export interface RankResult extends Pick<Member, "hello" | "gone"> {
  counters: CounterChange[];
}

/** The outcome. A rank that never came is undefined. */
export interface Survey {
  ranks: (RankResult | undefined)[];
  rails: RailResult[];
  /** False if it was interrupted. */
  complete: boolean;
}

/** At 48 bytes each. */
const MAX_LINKS = 2 ** 24;

/** Each pass settles links for good, and soon takes twice as many as the last, so this is never the usual end. */
const MAX_PASSES = 40;

type Answer<R extends Request> = Message<typeof ANSWERS[R["type"]]>;

/** A step that a rank could not take. */
class Failure extends Error {}

async function ask<R extends Request>(member: Member, request: R): Promise<Answer<R>> {
  const answer = await member.ask(request);
  if (answer?.type === ANSWERS[request.type]) return answer as Answer<R>;
  if (answer?.type === "failed") throw new Failure(`${member.hello.hostname}: ${answer.error}`);
  if (answer !== null) member.drop("spoke out of turn");
  throw new Failure(member.gone);
}

/** Waits for all, so that no question stays open, and then throws the first failure. */
async function all<T>(answers: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(answers);
  return Promise.all(answers);
}

/** Measures from the first end to the second, and then back. */
async function measurePair(ends: Member[], cards: number[], options: SurveyOptions): Promise<Sample[]> {
  const { count, duration } = options;
  const measured: Message<"measured">[] = [];
  const close = (): Promise<Message<"closed">[]> => all(ends.map((end) => ask(end, { type: "close" })));
  try {
    const opened = await all(
      ends.map((end, i) => ask(end, { type: "open", card: cards[i], listen: i === 1, count, duration })),
    );
    for (const i of [0, 1]) await ask(ends[i], { type: "connect", address: opened[1 - i].address });
    for (const end of ends) measured.push(await ask(end, { type: "measure" }));
    const arrived = await close();
    return measured.map(({ type: _, ...figures }, i) => ({
      ...figures,
      lostSmall: Math.max(0, figures.sent - arrived[1 - i].small),
      lostFull: Math.max(0, figures.sent - arrived[1 - i].full),
    }));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    await close().catch(() => {});
    return ends.map(() => ({ ...UNMEASURED, lostSmall: 0, lostFull: 0, error: error.message }));
  }
}

async function surveyRail(rail: Rail, members: Member[], options: SurveyOptions): Promise<RailResult> {
  const { signal, onProgress } = options;
  const links = new Links();
  const ranks = [...rail.cards.keys()];
  const cardOf = (rank: number): number => rail.cards.get(rank) as number;
  const mtuOf = (rank: number): number => members[rank].hello.cards[cardOf(rank)].mtu;
  const isThere = (rank: number): boolean => members[rank].gone === undefined;
  const isWanted = (pair: Pair): boolean => pair.every(isThere) && !signal.aborted;
  const mtu = mostCommon(ranks.map(mtuOf).sort((a, b) => b - a));
  const oddMtu = ranks.filter((rank) => mtuOf(rank) !== mtu);

  async function visit({ pair, index }: Visit): Promise<void> {
    if (!isWanted(pair)) return;
    const samples = await measurePair(pair.map((rank) => members[rank]), pair.map(cardOf), options);
    if (!isWanted(pair)) return;
    const first = index ?? links.add(pair);
    samples.forEach((sample, i) => links.record(first + i, sample));
  }

  const rounds = countRounds(ranks.length, options.rounds);
  let done = 0;
  for (const round of allRounds(ranks, options.rounds)) {
    if (signal.aborted) break;
    // In a log each is a line.
    if (done++ % Math.ceil(rounds / 100) === 0) onProgress(`${rail.name}: round ${done} of ${rounds}`);
    await Promise.all(round.map((pair) => visit({ pair })));
  }
  for (let pass = 0;; pass++) {
    const causes = blame(links, { gone: ranks.filter((rank) => !isThere(rank)), oddMtu });
    const visits = followUp(links, causes, { ranks: ranks.filter(isThere), pass });
    if (visits.length === 0 || signal.aborted || pass === MAX_PASSES) {
      const sure = causes.filter(({ confirmed }) => confirmed);
      return { ...rail, mtu, oddMtu, links, norm: normOf(links), causes: sure };
    }
    onProgress(`${rail.name}: check ${pass + 1} of doubtful links (pairs: ${visits.length})`);
    // Noise comes in bursts, which attempts in quick succession would all meet.
    await sleep(2 * Math.min(pass, 4) * Math.min(options.duration, 250));
    for (const round of packRounds(visits)) await Promise.all(round.map(visit));
  }
}

type Counters = Message<"counted">["counters"];

function readCounters(member: Member | undefined): Promise<Counters> | Counters {
  return member ? ask(member, { type: "count" }).then(({ counters }) => counters, () => []) : [];
}

function compareCounters({ hello }: Member, before: Counters, after: Counters): CounterChange[] {
  const later = new Map(after.map(({ card, name, value }) => [`${card} ${name}`, value]));
  return before.filter(({ card }) => card < hello.cards.length).map(({ card, name, value, saturated }) => {
    const { device, port } = hello.cards[card];
    return { device, port, name, before: value, after: later.get(`${card} ${name}`) ?? null, saturated };
  });
}

/** Checks every rail in turn. `members` has a place for each rank. */
export async function survey(members: (Member | undefined)[], options: SurveyOptions): Promise<Survey> {
  const rails = findRails(members.map((member) => member?.hello.cards ?? []));
  const results: RailResult[] = [];
  const links = rails.reduce(
    (sum, { cards }) => sum + cards.size * countRounds(cards.size, options.rounds),
    0,
  );
  if (links > MAX_LINKS) {
    throw new RangeError(
      `That would be ${links} links, and the limit is ${MAX_LINKS}. Sample them with --rounds`,
    );
  }
  const before = await Promise.all(members.map(readCounters));
  // A rail holds only ranks that came.
  for (const rail of rails) results.push(await surveyRail(rail, members as Member[], options));
  const after = await Promise.all(members.map(readCounters));
  const ranks = members.map((member, rank) =>
    member &&
    { hello: member.hello, gone: member.gone, counters: compareCounters(member, before[rank], after[rank]) }
  );
  return { ranks, rails: results, complete: !options.signal.aborted };
}
