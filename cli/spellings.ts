// What the users of other tools type: perftest, the ibv_* programs, rping, ping, nc, cp, scp and tcpdump.

/** How one command takes other tools' options. Long ones are in lower case, with `-` for `_`. */
export interface Spellings {
  /** Ours, and the flags that mean the same. They hold where the command has ours and no such flag of its own. */
  same?: Record<string, string>;
  /** Flags that ask for what the command does anyway. */
  needless?: string;
  /** Flags that are refused, and what to do instead. */
  advice?: Record<string, string>;
  /** What to say of an argument too many. */
  excess?: string;
  /** Letters that mean something else here, and the values that give it away. A valid value only gets a note. */
  clashes?: Record<string, { value: RegExp; advice: string; valid?: true }>;
}

const NO_VALUE = /^(-|$)/;
const ONE_DEVICE = "A device is given with --device";
const ONE_HOST = "It takes one host, and a port with --port";
const BY_ADDRESS = "The address decides the IP version. Choose the local one with --bind";

/** What holds for every command. */
export const COMMON: Spellings = {
  same: {
    "--device": "--ib-dev --dev",
    "--gid-index": "-x --gid-idx",
    "--tos": "--tclass",
    "--bind": "--source-ip --bind-source-ip",
    "--listen": "--server",
    "--count": "--iters --iterations",
  },
  advice: {
    "--dscp": "Give four times the DSCP as --tos",
    "--out-json --out-json-file": "--json prints JSON on standard output",
  },
};

/** By command. */
export const SPELLINGS: Record<string, Spellings> = {
  devices: {
    excess: ONE_DEVICE,
    same: { "--ib-port": "-i" },
    advice: {
      "-l --list -v --verbose": "Every device is listed with its ports and GIDs, and --json has all",
    },
  },
  doctor: { excess: ONE_DEVICE, advice: { "-p --port": "The port of a card is --ib-port" } },
  counters: {
    excess: ONE_DEVICE,
    same: { "--device": "-C --ca", "--ib-port": "-P" },
    needless: "-x --extended",
    advice: {
      "-i -n": "The time between readings is --interval, their number --count, and a card's port --ib-port",
      "-p --port": "The port of a card is --ib-port",
      "-r -R --reset-after-read --reset-only": "Counters are never reset. --watch shows how they change",
    },
  },
  ping: {
    excess: ONE_HOST,
    same: { "--count": "-C", "--size": "-S", "--bind": "-I", "--tos": "-Q" },
    needless: "-n -v -V",
    advice: {
      "-a": "Name the peer without an option, or give the address to --listen on as --bind",
      "-P": "--listen serves one client after another unless it has --once",
      "-w": "Limit the run with --count, and each answer with --timeout",
      "-f": "Use --interval 0",
      "-4 -6": BY_ADDRESS,
    },
    clashes: {
      "-s": { value: NO_VALUE, advice: "-s is --size. The server is --listen" },
      "-c": { value: /^(-|$)|[.:]/, advice: '-c is --count. The client is "rdmakit ping HOST"' },
    },
  },
  cat: {
    same: { "--bind": "-s --source", "--tos": "-T" },
    needless: "-N -n",
    advice: {
      "-k --keep-open": "--listen takes one connection. Run it in a loop",
      "-z -u --udp": '"rdmakit ping" tests whether a peer answers, and cat has only streams',
      "-q -w --wait": 'It ends when both directions have. Limit the time with "timeout"',
      "-v --verbose": "Progress is shown whenever standard error is a terminal",
      "-4 -6": BY_ADDRESS,
    },
  },
  cp: {
    same: { "--port": "-P" },
    needless: "-r -R --recursive --progress --partial --links --perms --times -h --human-readable",
    advice: {
      "-a --archive --preserve": "Folders, links, modes and times are always copied, and owners never",
      "-n --no-clobber -i --interactive -u --update": "The receiver replaces nothing unless it has --force",
      "-z -C --compress": "Nothing is compressed, since the cards are faster than that",
      "-c --checksum -I --ignore-times":
        "A file of the same size and time is skipped. Remove it to have it sent",
      "--delete --exclude --include --dry-run": "It copies all of each source, and deletes nothing",
      "-L --dereference --copy-links -H --hard-links":
        "Only links on the command line are followed, and hard links are not kept",
      "-e --rsh -o -J": 'It does not use ssh. Start "rdmakit cp --listen FOLDER" on the other host',
      "-t --target-directory": "The receiver chooses the folder, with --listen FOLDER",
      "-v --verbose": "Progress is always shown, and --json gives the figures",
      "-4 -6": BY_ADDRESS,
    },
    clashes: {
      "-p": { value: /^(?!\d)/, advice: "-p is --port. Modes and times are always copied" },
      "-P": {
        value: /^(?!\d)/,
        advice: "-P is --port, as in scp. Progress is always shown, and a copy goes on where it stopped",
      },
    },
  },
  sniff: {
    same: {
      "--device": "-i --interface",
      "--snap-length": "--snapshot-length --snaplen",
      "--list": "--list-interfaces",
      "--write": "--output",
    },
    needless: "-n -l -U --packet-buffered --immediate-mode --nano --erf",
    advice: {
      "-v -e -x -X -A -V -T -t": "--json has every decoded field, and --write saves the bytes for Wireshark",
      "-f -Y -F": "Give a tcpdump expression after the options",
      "--ib-port": "Give the port with the device, as in mlx5_0:2",
      "-B --buffer-size": "The size of the ring is --slots, in packets",
      "-C -G -W": "--write makes one file. Limit it with --count",
      "-j --time-stamp-type": "The clock is chosen with --timestamps",
    },
  },
  bench: {
    excess: ONE_HOST,
    same: {
      "--transport": "--connection",
      "--sweep": "--all",
      "--depth": "--tx-depth",
      "--list": "--post-list",
      "--inline": "--inline-size",
      "--signal-every": "--cq-mod",
      "--queue-pairs": "--qp",
      "--cm": "--rdma-cm",
      "--tos": "-T",
      "--verify": "--chk",
      "--report-gbits": "--report-gbit --report-gb",
    },
    needless: "-F --cpu-freq -N --nopeak --perform-warm-up",
    advice: {
      "-b --bidirectional --report-both --reversed":
        "A test runs one way. Swap the host and --listen for the other",
      "-m --mtu": 'The MTU is the lower of the two ports\'. "rdmakit devices" shows it',
      "-S --sl": "The service level is 0. On RoCE, choose the priority with --tos",
      "-z --com-rdma-cm": "The ends meet over TCP. --cm connects the queue pairs by the connection manager",
      "--run-infinitely": "Give a long --duration",
      "-f --margin": "The untimed work before a test is --warm-up",
      "--rx-depth": "The receive queue is sized by itself. --depth is that of the send queue",
      "-H --report-histogram -U --report-unsorted --output": "--json has every figure",
      "-W --report-counters": 'Run "rdmakit counters --watch" beside it',
      "--ipv6 --ipv6-addr": "Choose the GID with --gid-index or --bind",
    },
    clashes: {
      "-t": { value: /^\d+$/, advice: "-t is --test. The depth of the send queue is --depth" },
      "-c": { value: /^(-|$)|\d/, advice: "-c is --transport: rc, uc, ud. See also --count and --verify" },
      "-l": { value: NO_VALUE, advice: "-l is --list. The server is --listen" },
      "-s": { value: NO_VALUE, advice: "-s is --size. The server is --listen" },
      "-r": {
        value: /^\d{3,}$|^64$/,
        advice: "-r is --runs, not the depth of the receive queue",
        valid: true,
      },
    },
  },
  fabric: {
    excess: 'The launcher chooses the hosts, as in "mpirun -H node1,node2 rdmakit fabric"',
    same: {
      "--size": "--world-size --nnodes",
      "--rank": "--node-rank",
      "--first-host": "--master-addr",
      "--port": "--master-port",
      "--duration": "-D",
      "--ib-port": "-i",
      "--tos": "-T",
    },
    advice: {
      "-n --np -N --nodes --ntasks":
        "The number of ranks is the launcher's, or --size. That of datagrams is --count",
      "-H --host --hosts --hostfile -w --nodelist":
        "The launcher chooses the hosts. Rank 0's is --first-host",
      "-s": "The sizes of messages are fixed. --size is the number of ranks",
    },
  },
  lab: { same: { "--memory": "-m", "--cpus": "--smp" } },
};

const PROGRAMS: [theirs: RegExp, ours: string][] = [
  [/^ib_(send|write|read|atomic)_(lat|bw)$/, "bench --test $1-$2"],
  [/^(perftest|qperf|iperf3?|ibv_\w+_pingpong)$/, "bench"],
  [/^(ibv_devinfo|ibv_devices|devinfo|ibstat|ibstatus|show_gids|ibdev2netdev)$/, "devices"],
  [/^perfquery$/, "counters"],
  [/^(rping|ibping)$/, "ping"],
  [/^(nc|ncat|netcat)$/, "cat"],
  [/^(scp|rcopy|rsync)$/, "cp"],
  [/^(tcpdump|tshark|ibdump)$/, "sniff"],
  [/^version$/, "--version"],
];

/** Our command for the job of another program, if there is one. */
export function commandFor(program: string): string | undefined {
  const found = PROGRAMS.find(([theirs]) => theirs.test(program));
  return found && program.replace(...found);
}
