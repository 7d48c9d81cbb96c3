// Connection manager scenes that need a process of their own.
import process from "node:process";
import { createCmChannel, getAddressInfo } from "../../cm/mod.ts";
import { resolveHost } from "../../cm/resolve-host.ts";

const say = (text) => process.stdout.write(`${text}\n`);
const sayError = (error) => say(`${error.code} ${error.message}`);

const scenes = {
  async resolve() {
    say((await resolveHost("192.0.2.1", { port: 1 }))[0].hostname);
    await resolveHost("localhost.", { port: 1 }).then(() => say("resolved"), sayError);
  },
  async open() {
    await getAddressInfo({ passive: true }).then(() => say("looked up"), sayError);
    await Promise.try(createCmChannel).then(() => say("opened"), sayError);
  },
  async removal() {
    const channel = createCmChannel();
    const id = channel.createId();
    id.bind({ family: "ipv4", hostname: process.argv[3], port: 0 });
    say(id.deviceName);
    say((await id.nextEvent()).type);
    await Promise.try(() => id.listen()).catch(sayError);
    id.disconnect();
    channel.close();
    say("closed");
  },
  /** Nothing is closed, and the timer alone would not keep the process alive. */
  async idle() {
    const listener = createCmChannel().createId();
    listener.bind({ family: "ipv4", hostname: "0.0.0.0", port: 0 });
    listener.listen();
    const controller = new AbortController();
    setTimeout(() => controller.abort(new Error("waited")), 300).unref();
    await listener.nextEvent({ signal: controller.signal }).catch((error) => say(error.message));
  },
};

await scenes[process.argv[2]]();
