// tcpdump expressions, which libpcap compiles and runs.
import { cString, readString } from "../../ffi/runtime/memory.ts";
import * as c from "../../ffi/pcap/functions.ts";
import { bindFilter } from "../../ffi/pcap/data-path.ts";
import { RdmaError } from "../../util/error.ts";
import type { Instance } from "../../ffi/runtime/struct.ts";
import { describe } from "../../util/check.ts";
import { DATA_LINKS, type LinkType, MAX_SNAP_LENGTH } from "../link-type.ts";

type Program = Instance<typeof c.bpf_program>;

/** @internal Compiles for a libpcap handle. The caller frees the result with `pcap_freecode`. */
export function compile(handle: number, expression: string): Program {
  const program = new c.bpf_program();
  if (c.pcap_compile(handle, program, cString(expression), 1, c.PCAP_NETMASK_UNKNOWN) === 0) return program;
  const reason = readString(c.pcap_geterr(handle)).replace(/^can't parse filter expression: /, "");
  const remedy = c.pcap_datalink(handle) === c.DLT_INFINIBAND
    ? 'On InfiniBand, libpcap knows only lengths and bytes, as in "link[8] = 4 and len > 100"'
    : 'The language is that of tcpdump: see "man pcap-filter"';
  throw new RdmaError(`Cannot compile the filter ${describe(expression)}: ${reason}. ${remedy}`, {
    code: "EINVAL",
    operation: "pcap_compile",
  });
}

/** @internal A compiled expression. */
export class Filter {
  readonly run: ReturnType<typeof bindFilter>;
  readonly #program: Program;

  constructor(expression: string, linkType: LinkType) {
    const handle = c.pcap_open_dead(DATA_LINKS[linkType], MAX_SNAP_LENGTH);
    if (handle === 0) {
      throw new RdmaError("Cannot compile a filter: out of memory", {
        code: "ENOMEM",
        operation: "pcap_open_dead",
      });
    }
    try {
      this.#program = compile(handle, expression);
    } finally {
      c.pcap_close(handle);
    }
    this.run = bindFilter(this.#program.address);
  }

  close(): void {
    c.pcap_freecode(this.#program);
  }
}

/** @internal Undefined for no expression or an empty one, which needs no libpcap. */
export function createFilter(expression: string | undefined, linkType: LinkType): Filter | undefined {
  return expression?.trim() ? new Filter(expression, linkType) : undefined;
}
