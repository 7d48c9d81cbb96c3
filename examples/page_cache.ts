// A cache of fixed-size pages. A second process fetches any of them in one call, without the server's program.
//
//   page_cache.ts serve PORT
//   page_cache.ts fetch PORT HOST PAGE...
//
// Both need the same RDMAKIT_SECRET in their environment.
import process from "node:process";
import { allocateMemory } from "rdmakit";
import { connectTransfer, listenTransfer } from "rdmakit/transfer";

const PAGE = 4096;
const PAGES = 1024;
const [role, port, hostname, ...wanted] = process.argv.slice(2);
const secret = process.env.RDMAKIT_SECRET;

if (role === "serve") {
  const cache = allocateMemory(PAGES * PAGE);
  for (let page = 0; page < PAGES; page++) {
    new TextEncoder().encodeInto(`This is page ${page}`, cache.view(page * PAGE, PAGE));
  }
  // The server keeps the process alive.
  listenTransfer({ port: Number(port), secret }).publish("pages", cache);
  console.log(`Serving ${PAGES} pages on port ${port}`);
} else {
  await using peer = await connectTransfer({ hostname, port: Number(port), secret });
  using local = peer.register(new Uint8Array(wanted.length * PAGE));
  using pages = await peer.open("pages");
  await pages.read(
    local,
    wanted.map((page, slot) => ({
      localOffset: slot * PAGE,
      remoteOffset: Number(page) * PAGE,
      length: PAGE,
    })),
  );
  for (let slot = 0; slot < wanted.length; slot++) {
    const page = local.view(slot * PAGE, PAGE);
    console.log(new TextDecoder().decode(page.subarray(0, page.indexOf(0))));
  }
  for (const { device, bytes } of peer.rails) console.log(`${bytes} bytes came through ${device}`);
}
