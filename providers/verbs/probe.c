/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds by trial what a device's attributes leave out or overstate. A trial that fails for want of
 * memory or descriptors proves nothing, and the attributes stand. The emulated devices need none:
 * their attributes are true, and their deepest queue takes hundreds of megabytes.
 */
#include "providers/verbs/verbs.h"

#include <errno.h>

/* mlx5 reports its send queue in blocks, and the smallest RC request takes four. */
#define OVERSTATED_AT_MOST 4

struct trial {
	struct ibv_pd *pd;
	struct ibv_cq *cq;
};

static bool trial_begin(struct trial *trial, struct ibv_context *context)
{
	trial->pd = ibv_alloc_pd(context);
	if (!trial->pd)
		return false;
	trial->cq = ibv_create_cq(context, 2, NULL, NULL, 0);
	if (!trial->cq)
		ibv_dealloc_pd(trial->pd);
	return trial->cq != NULL;
}

static void trial_end(const struct trial *trial)
{
	ibv_destroy_cq(trial->cq);
	ibv_dealloc_pd(trial->pd);
}

static bool is_unsupported(int error)
{
	return error == EOPNOTSUPP || error == ENOSYS || error == EINVAL;
}

static struct ibv_qp *create_qp(const struct trial *trial, enum ibv_qp_type type, int depth)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = trial->cq,
		.recv_cq = trial->cq,
		.qp_type = type,
		.cap = { (uint32_t)depth, 1, 1, 1, 0 },
	};

	return ibv_create_qp(trial->pd, &attr);
}

bool verbs_has_datagrams(struct ibv_context *context, const struct ibv_device_attr *attr)
{
	struct trial trial;
	struct ibv_qp *qp;
	bool has;

	if (verbs_quirks_of(context, attr).emulated || !trial_begin(&trial, context))
		return true;
	qp = create_qp(&trial, IBV_QPT_UD, 1);
	has = qp || !is_unsupported(errno);
	if (qp)
		ibv_destroy_qp(qp);
	trial_end(&trial);
	return has;
}

static bool has_mws(const struct trial *trial, enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(trial->pd, type);

	if (!mw)
		return !is_unsupported(errno);
	ibv_dealloc_mw(mw);
	return true;
}

static bool refuses_drain_wr(const struct verbs_device *device, struct ibv_qp *qp)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE }, *bad_wr;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	return !verbs_qp_start(device, qp, 0) && !ibv_modify_qp(qp, &attr, IBV_QP_STATE) &&
	       ibv_post_send(qp, &wr, &bad_wr);
}

static void try_deepest_qp(struct verbs_device *device, const struct trial *trial)
{
	for (int divisor = 1; divisor <= OVERSTATED_AT_MOST; divisor *= 2) {
		const int depth = device->limits.max_qp_wr / divisor;
		struct ibv_qp *qp = create_qp(trial, IBV_QPT_RC, depth);

		if (qp) {
			device->limits.max_qp_wr = depth;
			ibv_destroy_qp(qp);
			return;
		}
	}
}

static void try_draining(struct verbs_device *device, const struct trial *trial)
{
	struct ibv_qp *qp = create_qp(trial, IBV_QPT_RC, 1);

	if (!qp)
		return;
	device->quirks.flush_hides_progress = refuses_drain_wr(device, qp);
	ibv_destroy_qp(qp);
}

void verbs_probe(struct verbs_device *device)
{
	struct trial trial;

	if (device->quirks.emulated || !trial_begin(&trial, device->context))
		return;
	device->mws = device->mws && has_mws(&trial, IBV_MW_TYPE_1);
	device->ep_mws = device->ep_mws && has_mws(&trial, IBV_MW_TYPE_2);
	try_deepest_qp(device, &trial);
	if (!device->quirks.flush_hides_progress)
		try_draining(device, &trial);
	trial_end(&trial);
}
