// Scenes that need a card of their own, or a limit.
import process from "node:process";
import { connect, connectSocket, createCmChannel, listen, listenSocket, openDevice } from "../../mod.ts";
import { address, deviceName } from "./environment.ts";

const scene = process.argv[2];
const sayError = (error) => console.log(error.code, error.message);

const scenes = {
  async "no-guid"() {
    const to = { family: "ipv4", hostname: address, port: 7471 };
    await connect(to).catch(sayError);
    await connect({ ...to, localAddress: address }).catch(sayError);
    await connect({ ...to, hostname: "127.0.0.1" }).catch(sayError);
    await Promise.try(() => listen(to)).catch(sayError);
    using channel = createCmChannel();
    const id = channel.createId();
    id.bind({ ...to, hostname: "0.0.0.0" });
    await id.resolveAddress(to).catch(sayError);
  },
  gids() {
    using device = openDevice(deviceName);
    console.log(JSON.stringify({ chosen: device.gid(), gids: device.gids() }));
  },
  async sockets() {
    const listener = listenSocket({ port: 7471 }), kept = [];
    console.log("listening");
    for await (const socket of listener) kept.push(socket), await socket.write(Uint8Array.of(kept.length));
  },
  async dial() {
    let count = 0;
    try {
      for (const byte = new Uint8Array(1); count < 100; count++) {
        await (await connectSocket({ hostname: address, port: 7471 })).read(byte);
        if (byte[0] !== count + 1) throw new Error(`Socket ${count + 1} read ${byte[0]}`);
      }
    } catch (error) {
      console.log(JSON.stringify({ count, code: error.code, message: error.message }));
    }
    process.exit();
  },
};

await scenes[scene]();
