/* SPDX-License-Identifier: BSD-2-Clause */
/* The families. docs/developer/profiles.md says where each rule is in the driver. */
#include "test/profiles/profile.h"

#include <errno.h>
#include <infiniband/verbs.h>

/* The hardware takes 828 bytes inline, which is more than Soft-RoCE can carry. */
#define MLX5                                                                            \
	.vendor_id = 0x02c9, .inline_max = 512, .send_sge_max = 30, .recv_sge_max = 30, \
	.read_sge_max = 30, .send_blocks_max = 32768, .no_zero_based_type_1 = true

#define BNXT_RE                                                                             \
	.vendor_id = 0x14e4, .vendor_part_id = 0x16d7, .inline_max = 96, .send_sge_max = 6, \
	.recv_sge_max = 6, .read_sge_max = 6, .mws_only_claimed = true, .flushes_finished = true

const struct profile profiles[] = {
	{ .name = "mlx5-ib", MLX5, .vendor_part_id = 4123, .infiniband = true },
	{
		/* A virtual function shares its port's LID, so only the GID tells it apart. */
		.name = "mlx5-ib-vf",
		MLX5,
		.vendor_part_id = 4124,
		.infiniband = true,
		.grh_required = true,
	},
	{ .name = "mlx5-roce", MLX5, .vendor_part_id = 4123 },
	{
		.name = "mlx4-ib",
		.vendor_id = 0x02c9,
		.vendor_part_id = 4099,
		.infiniband = true,
		.inline_max = 512, /* of 1024 */
		.read_sge_max = 30,
	},
	{
		.name = "irdma",
		.vendor_id = 0x8086,
		.vendor_part_id = 0x1592,
		.roce_lid = 1,
		.inline_max = 101,
		.send_sge_max = 13,
		.recv_sge_max = 13,
		.read_sge_max = 13,
		.mws = MW_TYPE_1,
		.srqs = SRQ_NONE,
		.no_atomics = true,
	},
	{
		.name = "irdma-x722",
		.iwarp = true,
		.vendor_id = 0x8086,
		.vendor_part_id = 0x37d0,
		.roce_lid = 1,
		.inline_max = 48,
		.send_sge_max = 3,
		.recv_sge_max = 3,
		.read_sge_max = 1,
		.cq_resize = CQ_FIXED,
		.mws = MW_TYPE_1,
		.srqs = SRQ_NONE,
		.no_ud = true,
		.no_atomics = true,
	},
	{
		.name = "cxgb4",
		.iwarp = true,
		.vendor_id = 0x1425,
		.vendor_part_id = 0x6401,
		.inline_max = 280,
		.send_sge_max = 17,
		.recv_sge_max = 4,
		.read_sge_max = 1,
		.cq_resize = CQ_FIXED,
		.mws = MW_TYPE_1,
		.mws_only_claimed = true,
		.refuses_rkey_0 = true,
		.srqs = SRQ_NO_LAST_WQE,
		.no_ud = true,
		.no_atomics = true,
		.send_after_error = -EINVAL,
		.recv_after_error = -EINVAL,
		.flushes_finished = true,
	},
	{ .name = "bnxt_re", BNXT_RE },
	{
		/* With rdma-core 51 to 55, on Linux 6.1. */
		.name = "bnxt_re-51",
		BNXT_RE,
		.inline_rule = INLINE_ROUNDED,
		.cq_resize = CQ_RESIZE_FREES,
	},
	{
		.name = "qedr",
		.vendor_id = 0x1077,
		.vendor_part_id = 0x8070,
		.inline_max = 256,
		.send_sge_max = 4,
		.recv_sge_max = 4,
		.read_sge_max = 4,
		.cq_resize = CQ_FIXED,
		.mws = MW_NONE,
		.srqs = SRQ_NO_LAST_WQE,
		.no_ud = true,
	},
	{
		.name = "erdma",
		.iwarp = true,
		.vendor_id = 0x1ded,
		.vendor_part_id = 0x107f,
		.inline_max = 96,
		.send_sge_max = 6,
		.recv_sge_max = 1,
		.read_sge_max = 1,
		.cq_resize = CQ_FIXED,
		.mws = MW_NONE,
		.srqs = SRQ_NONE,
		.no_ud = true,
		.send_after_error = -EIO,
		.recv_after_error = -EIO,
	},
	{
		.name = "mana",
		.vendor_id = 0x1414,
		.vendor_part_id = 0x00ba,
		.no_message_size = true,
		.inline_rule = INLINE_IGNORED,
		.cq_resize = CQ_FIXED,
		.mws = MW_NONE,
		.srqs = SRQ_NONE,
		.no_ud = true,
		.no_atomics = true,
		.no_send_with_inv = true,
		.no_solicited_arming = true,
		.refused_mr_access = IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND,
		.send_after_error = EINVAL,
		.recv_after_error = EINVAL,
	},
	{
		.name = "hfi1",
		.vendor_id = 0x1175,
		.vendor_part_id = 0x24f0,
		.infiniband = true,
		.inline_rule = INLINE_NONE,
		.mws = MW_NONE,
		.srqs = SRQ_GROWS,
		.aligned_atomic_result = true,
	},
	{
		.name = "qib",
		.vendor_id = 0x1175,
		.vendor_part_id = 0x7322,
		.infiniband = true,
		.inline_rule = INLINE_NONE,
		.mws = MW_NONE,
		.srqs = SRQ_GROWS,
		.no_send_with_inv = true,
		.aligned_atomic_result = true,
	},
	{},
};
