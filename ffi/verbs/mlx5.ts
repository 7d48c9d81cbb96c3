// What is needed of libmlx5's own interface, <infiniband/mlx5dv.h>.
import { Library } from "../runtime/library.ts";
import { struct } from "../runtime/struct.ts";
import { ibv_context } from "./device-structs.ts";
import { IBV_QP_INIT_ATTR_PD } from "./queue-pair-constants.ts";
import { type ibv_qp_init_attr, ibv_qp_init_attr_ex } from "./queue-pair-structs.ts";

const MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS = 1n;
const MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE = 1 << 3;

const libmlx5 = new Library(["libmlx5.so.1"], 'Install it with "apt install ibverbs-providers"');
const mlx5dv_is_supported = libmlx5.bind("mlx5dv_is_supported", ["pointer"], "i32");
const mlx5dv_create_qp = libmlx5.bind("mlx5dv_create_qp", ["pointer", "pointer", "pointer"], "pointer");

/** Only its start, since the library reads no member that the mask leaves out. */
const mlx5dv_qp_init_attr = struct("mlx5dv_qp_init_attr", { comp_mask: "u64", create_flags: "u32" });

/** Whether libmlx5 drives a context. If it does, libibverbs has loaded it already. */
export function isMlx5(context: number): boolean {
  if (!libmlx5.isLoaded) return false;
  // A C bool fills only the low byte.
  return (mlx5dv_is_supported(ibv_context.at(context).device) & 0xff) !== 0;
}

/** `ibv_create_qp` for a queue pair whose short messages the card writes to memory, and not into the completion. */
export function createQpWithoutScatter(
  context: number,
  pd: number,
  init: InstanceType<typeof ibv_qp_init_attr>,
): number {
  const { send_cq, recv_cq, srq, cap, qp_type } = init;
  const extended = Object.assign(new ibv_qp_init_attr_ex(), { send_cq, recv_cq, srq, cap, qp_type, pd });
  extended.comp_mask = IBV_QP_INIT_ATTR_PD;
  const own = new mlx5dv_qp_init_attr();
  own.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
  own.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
  const handle = mlx5dv_create_qp(context, extended, own);
  init.cap = extended.cap;
  return handle;
}
