// What the TCP transport asks of a runtime. None of it calls FFI, so it works on any system.

interface PortOptions {
  hostname: string;
  port: number;
  reusePort: boolean;
}

const { Deno, Bun } = globalThis as unknown as {
  Deno?: {
    permissions: { querySync(permission: { name: "env" | "ffi"; variable?: string }): { state: string } };
    env: { get(name: string): string | undefined };
    listen(options: PortOptions): { addr: { port: number }; close(): void };
  };
  Bun: { listen(options: PortOptions & { socket: object }): { port: number; stop(): void } };
};

/** Whether `node:net`'s `onread` saves time. Bun copies each chunk to its buffer. */
export const READS_IN_PLACE: boolean = Deno !== undefined;

/** An environment variable. One that Deno may not read counts as unset, since RDMA needs only `--allow-ffi`. */
export function readVariable(variable: string): string | undefined {
  if (Deno === undefined) return process.env[variable];
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  return state === "granted" ? Deno.env.get(variable) : undefined;
}

/** Whether FFI can be tried without a question to the user. */
export function mayUseFfi(): boolean {
  return Deno === undefined || Deno.permissions.querySync({ name: "ffi" }).state === "granted";
}

/** Binds a TCP port and frees it, to learn now what `node:net` tells only later: its number, or why it cannot be had. */
export function probePort(options: PortOptions): number {
  if (Deno === undefined) {
    const probe = Bun.listen({ ...options, socket: { data(): void {} } });
    const { port } = probe;
    probe.stop();
    return port;
  }
  const probe = Deno.listen(options);
  probe.close();
  return probe.addr.port;
}

/**
 * A `node:net` server of Deno's that has once had no descriptor for a client never accepts again, and says nothing.
 * Telling its handle to listen mends that, and makes no system call, so it is done every second until the server closes.
 */
export function keepAccepting(server: object, backlog: number): void {
  if (Deno === undefined) return;
  const timer = setInterval(() => {
    const { _handle: handle } = server as { _handle?: { listen(backlog: number): unknown } | null };
    if (handle) handle.listen(backlog);
    else clearInterval(timer);
  }, 1000).unref();
}
