import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { addressesOf, findAddress, isOnLink } from "../../verbs/device/addresses.ts";
import { chooseGid, parseGid, toGid } from "../../verbs/device/gid.ts";
import { findSharedSubnets } from "../../verbs/device/shared-subnets.ts";

const MAC = [0x52, 0x54, 0, 0, 0, 1];

function link(name, hardwareAddress, ...addresses) {
  return {
    name,
    hardwareAddress: Uint8Array.from(hardwareAddress),
    addresses: new Map(addresses.map((text) => [text, 120])),
  };
}

function table(links, type, ...slots) {
  return slots.map(([gid, name], index) =>
    toGid(parseGid("gid", gid), { index, type, interface: name }, links)
  );
}

test("a GID of another namespace has no interface, even if the name is in use here, and comes last", () => {
  const links = [link("eth0", [2, 0, 0, 0, 0, 9], "::ffff:10.0.0.9"), link("net1", MAC, "fd00::77")];
  const gids = table(links, "roce-v2", ["192.0.2.1", "eth0"], ["fe80::5054:ff:fe00:1", "net1"], [
    "fd00::77",
    "net1",
  ]);
  assert.deepEqual(gids.map((gid) => gid.interface), [undefined, "net1", "net1"]);
  assert.equal(chooseGid(gids, "ipv4").gid, "fd00::77");
  assert.deepEqual(addressesOf(gids, links).map(({ hostname }) => hostname), [
    "fd00::77",
    "fe80::5054:ff:fe00:1%net1",
  ]);
});

test("iWARP and IPoIB have the addresses of the interfaces that their GID is made from", () => {
  const guid = [0, 2, 0xc9, 3, 0, 1, 0, 2];
  const links = [
    link("eth0", MAC, "fe80::1", "fd00::1", "::ffff:192.0.2.1"),
    link("eth0.7", MAC, "::ffff:198.51.100.1"),
    link("ib0", [...new Uint8Array(12), ...guid], "::ffff:203.0.113.1"),
  ];
  const [iwarp, infiniband] = table(links, "infiniband", ["5254:0:1::"], ["fe80::2:c903:1:2"]);
  const addresses = addressesOf([iwarp], links);
  assert.equal(iwarp.interface, "eth0");
  assert.deepEqual(addresses.map(({ hostname }) => hostname), [
    "192.0.2.1",
    "198.51.100.1",
    "fd00::1",
    "fe80::1%eth0",
  ]);
  assert.equal(findAddress("::ffff:c633:6401", addresses).interface, "eth0.7");
  assert.deepEqual(addressesOf([infiniband], links).map(({ hostname }) => hostname), ["203.0.113.1"]);
});

test("an address is on the link if it has the subnet's prefix", () => {
  const text = (word) => [24, 16, 8, 0].map((shift) => word >>> shift & 255).join(".");
  fc.assert(
    fc.property(fc.nat(2 ** 32 - 1), fc.nat(31), fc.nat(32), (own, bit, prefix) => {
      const onLink = isOnLink({ hostname: text(own), prefixLength: 96 + prefix }, text(own ^ 1 << bit));
      assert.equal(onLink, bit < 32 - prefix);
    }),
    { seed: 13 },
  );
});

/** Each interface is `[name, address in a /24, device]`. The settings are the kernel's defaults, but for `files`. */
function sharedSubnets(interfaces, files = {}) {
  const links = interfaces.map(([name, ip]) => ({
    ...link(name, MAC, `::ffff:${ip}`),
    running: name !== "down",
  }));
  const addresses = interfaces.filter(([, , device]) => device).flatMap(([name, ip, device]) =>
    addressesOf(table(links, "roce-v2", [ip, name]), links).map((address) => ({
      ...address,
      device,
      port: 1,
    }))
  );
  const read = (path) =>
    files[path.replace(/^.*\/(conf|class\/net)\//, "")] ?? (path.startsWith("/proc") ? "0" : undefined);
  return findSharedSubnets({ addresses, links, read });
}

const TWO_CARDS = [["eth0", "192.0.2.1", "mlx5_0"], ["eth1", "192.0.2.2", "mlx5_1"]];

test("interfaces that would answer each other's ARP are found, once for each subnet", () => {
  const others = [["eth2", "198.51.100.1", "mlx5_2"], ["onboard", "198.51.100.9"]];
  assert.deepEqual(sharedSubnets([...TWO_CARDS, ...others], { "eth2/rp_filter": "1" }), [
    { interfaces: ["eth0", "eth1"], devices: ["mlx5_0", "mlx5_1"], filtersStrictly: false },
    { interfaces: ["eth2", "onboard"], devices: ["mlx5_2"], filtersStrictly: true },
  ]);
  assert.equal(sharedSubnets(TWO_CARDS, { "all/arp_ignore": "1" }).length, 1);
  assert.equal(sharedSubnets(TWO_CARDS, { "eth0/arp_ignore": "1", "all/arp_announce": "2" }).length, 1);
});

test("a host whose ARP leads to the right card has no shared subnet", () => {
  const [card] = TWO_CARDS;
  const hosts = [
    [TWO_CARDS, { "all/arp_ignore": "1", "all/arp_announce": "2" }],
    [TWO_CARDS, { "eth0/arp_ignore": "2", "eth1/arp_ignore": "1", "all/arp_announce": "2" }],
    [TWO_CARDS, { "eth0/master/ifindex": "7", "eth1/master/ifindex": "8" }],
    [[card, ["eth1", "198.51.100.1", "mlx5_1"]]],
    [[card, ["down", "192.0.2.2", "mlx5_1"]]],
    [[card, ["macvlan0", "192.0.2.2", "mlx5_0"]]],
    [[["eth0", "169.254.0.1", "mlx5_0"], ["eth1", "169.254.0.2", "mlx5_1"]]],
  ];
  for (const host of hosts) assert.deepEqual(sharedSubnets(...host), [], JSON.stringify(host));
});
