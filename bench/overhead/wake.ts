// `wake`: from a send to the code of a receiver that was asleep.
//
// For C and for us alike, the sender is a C thread of this process, which stamps the message just before it posts.
// The simulated card delivers it and raises the event within that post, so none of the card's timers is in the figure.
import { Connection, type Device } from "../../mod.ts";
import { median } from "../statistics.ts";
import { baselines, End } from "./c.ts";
import { type Figures, type Loop, MESSAGE, wrongBytes } from "./loop.ts";

const clock = baselines.bind("wake_clock", [], "u64");
const startWaker = baselines.bind("waker_start", ["pointer"], "pointer");
const askWaker = baselines.bind("waker_ask", ["pointer"], "void");
const receiveInC = baselines.bind("wake_receive", ["pointer", "pointer", "u32"], "u64");

/** The figure of a run is its median, since the quickest of many wake-ups is a matter of luck. */
function medianOf(wakeOnce: (number: number) => number | Promise<number>): Loop {
  let count = 0;
  return {
    async measure(): Promise<Figures> {
      const delays: number[] = [];
      while (delays.length < 101) delays.push(await wakeOnce(count++));
      return { value: median(delays) };
    },
  };
}

/** C's clock at the origin of `performance.now`. The reading with the least delay is the greatest. */
function clockOrigin(): number {
  return Math.max(...Array.from({ length: 1000 }, () => Number(clock()) - performance.now() * 1e6));
}

export function ours(device: Device): Loop {
  const sender = new End(device);
  const origin = clockOrigin();
  const qp = device.createProtectionDomain().createQueuePair({ cq: device.createCompletionQueue() });
  sender.connect(qp.endpoint);
  qp.connect({ ...qp.endpoint, qpNumber: sender.qpNumber, psn: sender.psn });
  const connection = Connection.from(qp);
  const waker = startWaker(sender.handle);
  return medianOf(async (number) => {
    askWaker(waker);
    using message = await connection.receive();
    const now = performance.now();
    if (message?.length !== MESSAGE) throw wrongBytes();
    const [sent, ...numbers] = Array.from(new BigUint64Array(message.bytes.slice().buffer), Number);
    if (numbers.some((word) => word !== number)) throw wrongBytes();
    return origin + now * 1e6 - sent;
  });
}

export function inC(device: Device): Loop {
  const [sender, receiver] = End.pair(device);
  const waker = startWaker(sender.handle);
  return medianOf((number) => Number(receiveInC(receiver.handle, waker, number)));
}
