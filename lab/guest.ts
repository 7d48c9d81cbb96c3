// The scripts that run inside a guest. They are strings so that an installed or bundled copy needs no file.
//
// Host and guest talk through files in the job folder. For host N the guest writes N.ready, waits for "go",
// appends to N.stdout and N.stderr, and writes N.status last.

import { join } from "node:path";
import type { Kernel } from "./kernel.ts";
import { type GuestProvider, type HostPosition, interfaceOf, labVariables } from "./network.ts";
import { shellQuote } from "../tools/common/programs.ts";

const LAB = "/run/rdmakit";

/** The initramfs's init. It lays a throw-away layer over the host's files and makes that the root. */
export const INIT_SCRIPT = `#!/busybox sh
set -e
/busybox mkdir -p /bin /proc /host /layer /root
/busybox mount -t proc proc /proc
/busybox --install -s /bin
export PATH=/bin
for module in /*.ko; do
  # Some only speed things up on processors that this one may not be. A needed one is missed later.
  insmod $module || echo "Cannot load $module"
done
share=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $share,ro,cache=loose host /host
mount -t tmpfs -o mode=755 layer /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work root /root
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t devtmpfs devtmpfs /root/dev
mkdir -p /root/dev/pts /root/dev/shm /root${LAB}/job /root${LAB}/results
mount -t devpts devpts /root/dev/pts
mount -t tmpfs shm /root/dev/shm
mount -t 9p -o $share job /root${LAB}/job
mount -t 9p -o $share,cache=mmap results /root${LAB}/results
cp /busybox /root${LAB}/busybox
exec switch_root /root ${LAB}/busybox sh ${LAB}/job/$lab_host.boot
`;

/** What one guest is to do. */
export interface GuestPlan extends HostPosition {
  provider: GuestProvider;
  kernel: Kernel;
  /** The provider's module, if the kernel lacks it. */
  module?: string;
  /** The path of iproute2's `rdma`. */
  rdma: string;
  command: readonly string[];
  cwd: string;
  env: Record<string, string>;
}

/** Brings up one interface and the device on it. */
function cardScript({ host, hosts, provider, rdma }: GuestPlan, card: number): string {
  const { interface: name, mac, address, address6 } = interfaceOf(host, card);
  const device = provider + card;
  // Soft-RoCE fills its GID table in the background. Waiting for each entry keeps their order fixed.
  const awaitGid = (index: number): string =>
    provider === "rxe"
      ? `until grep -qs '[1-9a-f]' /sys/class/infiniband/${device}/ports/1/gids/${index}; do usleep 20000; done`
      : "";
  const dummy = card === 0 ? `ip link set dummy0 name ${name}` : `ip link add name ${name} type dummy`;
  return `${hosts === 1 ? `${dummy}\nip link set ${name} address ${mac}` : ""}
echo 0 > /proc/sys/net/ipv6/conf/${name}/accept_dad
echo 1 > /proc/sys/net/ipv6/conf/${name}/keep_addr_on_down
ip link set ${name} mtu 9000 up
ip address add ${address}/24 dev ${name}
${shellQuote(rdma)} link add ${device} type ${provider} netdev ${name}
${awaitGid(1)}
ip address add ${address6}/64 dev ${name}
${awaitGid(2)}`;
}

/** Sets up the network and the devices, runs the command script and reports on it. Runs under busybox. */
export function bootScript(plan: GuestPlan): string {
  const { host, hosts, cards, provider, kernel, module } = plan;
  const names = Array.from({ length: hosts }, (_, index) => `${interfaceOf(index, 0).address} host${index}`);
  const load = module === undefined ? "modprobe siw" : `insmod ${shellQuote(module)}`;
  const modules = shellQuote(`/lib/modules/${kernel.version}`);
  return `set -e
${LAB}/busybox mkdir -p ${LAB}/bin /lib/modules
${LAB}/busybox --install -s ${LAB}/bin
export PATH=${LAB}/bin
cd ${LAB}
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
[ -e ${modules} ] || ln -s ${shellQuote(join(kernel.root, "lib/modules", kernel.version))} ${modules}
echo host${host} > /proc/sys/kernel/hostname
rm -f /etc/hosts
printf '%s\\n' '127.0.0.1 localhost' '::1 localhost' ${names.map(shellQuote).join(" ")} > /etc/hosts
ulimit -l unlimited
ulimit -n 65536

ip link set lo up
${provider === "siw" ? load : ""}
${Array.from({ length: cards }, (_, card) => cardScript(plan, card)).join("\n")}
chmod 666 /dev/infiniband/*

: > job/${host}.ready
until [ -e job/go ]; do usleep 20000; done

set +e
mkfifo -m 666 stdout stderr
cat stdout >> job/${host}.stdout &
out=$!
cat stderr >> job/${host}.stderr &
err=$!
(exec setsid /bin/sh ${LAB}/job/${host}.command < /dev/null > stdout 2> stderr)
status=$?
# What the command left running would hold the pipes open for ever.
while [ -e /proc/$out ] || [ -e /proc/$err ]; do
  for process in /proc/[0-9]*; do
    case \${process#/proc/} in 1 | $out | $err) ;; *) kill -9 \${process#/proc/} 2> /dev/null ;; esac
  done
  usleep 20000
done
echo $status > job/${host}.status
# The other hosts may still need this one's acknowledgements, so the launcher decides when it stops.
while :; do sleep 1000; done
`;
}

/** Gives the command its folder and environment, and becomes it. Runs under the host's `/bin/sh`. */
export function commandScript({ provider, command, cwd, env, ...position }: GuestPlan): string {
  const variables: Record<string, string> = {
    ...env,
    ...labVariables(position, provider),
    RDMAKIT_LAB_RESULTS: `${LAB}/results`,
  };
  const exports = Object.entries(variables).map(([name, value]) => shellQuote(`${name}=${value}`));
  return `unset lab_host TERM
export ${exports.join(" ")}
[ -d "$HOME" ] || ${LAB}/bin/mkdir -p "$HOME"
# Deno's transpiled files are a head start. Its machine code is for another processor, and slow to copy.
${LAB}/bin/rm -f "\${DENO_DIR:-\${XDG_CACHE_HOME:-$HOME/.cache}/deno}"/v8_code_cache*
cd ${shellQuote(cwd)} || exit 126
set -- ${command.map(shellQuote).join(" ")}
command -v "$1" > /dev/null || { printf '%s: command not found\\n' "$1" >&2; exit 127; }
exec "$@"
`;
}
