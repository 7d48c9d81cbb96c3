import { checkReleased, checkResult } from "../../ffi/runtime/errno.ts";
import * as c from "../../ffi/mod.ts";
import { checkInteger } from "../../util/check.ts";
import { parseGid } from "../device/gid.ts";
import type { QueuePair } from "./queue-pair.ts";
import { Resource } from "../resource.ts";

/** A multicast group's address. */
export interface MulticastAddress {
  /** Its GID, such as `"ff0e::1"`, or on RoCE an IPv4 group such as `"239.1.1.1"`. */
  gid: string;
  /** Its LID, on InfiniBand. */
  lid?: number;
}

/** A queue pair's place in a multicast group. Closing it detaches the queue pair (`ibv_detach_mcast`). */
export class MulticastAttachment extends Resource {
  readonly #gid: Uint8Array;
  readonly #lid: number;
  readonly #qp: QueuePair;

  /** @internal */
  constructor(qp: QueuePair, group: MulticastAddress) {
    const gid = parseGid("gid", group.gid);
    const given = checkInteger("lid", group.lid ?? 0, 0, 0xffff);
    // On Ethernet the card knows a group by its GID alone, so two LIDs must not make two attachments.
    const lid = qp.pd.device.port(qp.port).linkLayer === "ethernet" ? 0 : given;
    if (qp.type !== "ud" && qp.type !== "raw") {
      throw new TypeError("Only a UD or raw queue pair can attach to a group");
    }
    checkResult(c.ibv_attach_mcast(qp.handle, gid, lid), {
      operation: "ibv_attach_mcast",
      action: `attach to multicast group ${group.gid}`,
      causes: { EINVAL: "that is not a multicast GID, or its LID is not a multicast LID" },
    });
    super("multicast attachment", qp.handle, [qp]);
    this.#gid = gid;
    this.#lid = lid;
    this.#qp = qp;
  }

  /** @internal */
  protected release(handle: number): void {
    // The kernel counts a queue pair once in a group, however often it attached.
    const isTwin = (other: Resource): boolean =>
      other instanceof MulticastAttachment && other.isOpen && other.#lid === this.#lid &&
      other.#gid.every((byte, i) => byte === this.#gid[i]);
    if (this.#qp.children().some(isTwin)) return;
    checkReleased(c.ibv_detach_mcast(handle, this.#gid, this.#lid), "ibv_detach_mcast");
  }
}
