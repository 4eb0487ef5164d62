/* SPDX-License-Identifier: BSD-2-Clause */
/* What an iWARP device reports as its transport, and what its connection manager does to a QP. */
#include "test/profiles/layer.h"

#include <rdma/rdma_cma.h>

#undef ibv_get_device_list

static struct table qps_by_id;

EXPORT struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = REAL(ibv_get_device_list)(count);

	for (struct ibv_device **device = list; profile->iwarp && device && *device; device++) {
		(*device)->node_type = IBV_NODE_RNIC;
		(*device)->transport_type = IBV_TRANSPORT_IWARP;
	}
	return list;
}

static struct layer_qp *qp_of_id(const struct rdma_cm_id *id)
{
	struct table_node *node = table_find(&qps_by_id, (uintptr_t)id);

	return node ? container_of(node, struct layer_qp, id_node) : NULL;
}

void iwarp_detach(struct layer_qp *qp)
{
	if (qp && qp->has_id) {
		table_remove(&qps_by_id, &qp->id_node);
		qp->has_id = false;
	}
}

static void attach(const struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct layer_qp *qp;

	if (!profile->iwarp || !param)
		return;
	layer_lock();
	qp = qp_of_device(id->verbs->device, id->qp ? id->qp->qp_num : param->qp_num);
	if (qp) {
		iwarp_detach(qp);
		table_insert(&qps_by_id, &qp->id_node, (uintptr_t)id);
		qp->has_id = true;
	}
	layer_unlock();
}

EXPORT int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	attach(id, param);
	return REAL(rdma_connect)(id, param);
}

EXPORT int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	attach(id, param);
	return REAL(rdma_accept)(id, param);
}

/* The kernel stops the QP as it begins to close the TCP connection. */
EXPORT int rdma_disconnect(struct rdma_cm_id *id)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct layer_qp *qp;

	layer_lock();
	qp = qp_of_id(id);
	if (qp && !REAL(ibv_modify_qp)(qp->ibv, &attr, IBV_QP_STATE))
		qp_fail(qp);
	layer_unlock();
	return REAL(rdma_disconnect)(id);
}

EXPORT int rdma_destroy_id(struct rdma_cm_id *id)
{
	layer_lock();
	iwarp_detach(qp_of_id(id));
	layer_unlock();
	return REAL(rdma_destroy_id)(id);
}
