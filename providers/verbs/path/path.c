/* SPDX-License-Identifier: BSD-2-Clause */
/* Joins two queue pairs by what a message says, for scm and ucm. */
#include "providers/verbs/path/path.h"

#include <endian.h>
#include <errno.h>

/* The handshake has no field for it. */
#define FIRST_SEQUENCE_NUMBER 1

static DAT_RETURN choose_partition(struct verbs_device *device)
{
	uint16_t pkey = device->tuning.pkey;
	int index;

	if (!pkey)
		return DAT_SUCCESS;
	index = ibv_get_pkey_index(device->context, device->port, htobe16(pkey));
	if (index < 0)
		index = ibv_get_pkey_index(device->context, device->port,
					   htobe16(pkey ^ PKEY_FULL_MEMBER));
	if (index < 0)
		return dapl_open_failed(
			VERBS_BAD_SETTING,
			"port %u of %s has no partition key %#06x; correct or unset "
			"DAPL_IB_PKEY",
			device->port, ibv_get_device_name(device->context->device), pkey);
	device->pkey_index = (uint16_t)index;
	return DAT_SUCCESS;
}

static DAT_RETURN check_addresses(const struct verbs_device *device, const char *name)
{
	if (device->iwarp)
		return dapl_open_failed(DAT_FAILURE(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE),
					"%s is an iWARP device; use libdaplofa.so.2", name);
	if (verbs_best_gid(device))
		return DAT_SUCCESS;
	if (device->tuning.gid_index != GID_INDEX_AUTO)
		return dapl_open_failed(VERBS_BAD_SETTING,
					"port %u of %s has no GID at index %u; correct or unset "
					"DAPL_GID_INDEX",
					device->port, name, device->tuning.gid_index);
	return dapl_open_failed(DAPL_NO_ADDRESS,
				"port %u of %s has no GID; give its interface an IP address",
				device->port, name);
}

DAT_RETURN path_device_open(struct verbs_device *device, const char *ia_params,
			    struct dapl_device_info *info)
{
	struct verbs_params params;
	DAT_RETURN status = verbs_parse_params(ia_params, &params);

	if (status == DAT_SUCCESS)
		status = tuning_read_pkey(&device->tuning);
	if (status != DAT_SUCCESS)
		return status;
	tuning_read_path(&device->tuning);
	status = verbs_device_open(device, params.name, params.port, info);
	if (status == DAT_SUCCESS)
		status = check_addresses(device, params.name);
	if (status != DAT_SUCCESS)
		return status;

	info->connect_data_max = MESSAGE_DATA_MAX;
	info->accept_data_max = MESSAGE_DATA_MAX;
	info->reject_data_max = MESSAGE_DATA_MAX;
	if (verbs_has_datagrams(device->context, &device->limits))
		info->datagram_size_max = verbs_mtu_bytes(device->mtu);
	return choose_partition(device);
}

void path_describe_qp(struct message *message, const struct verbs_qp *qp,
		      const struct verbs_gid *gid)
{
	message->reads_in = qp->reads_in;
	message->mtu = (uint8_t)qp->device->mtu;
	message->source = (struct queue_address){
		.gid = gid->gid,
		.lid = verbs_lid(qp->device, qp->device->port_attr.lid),
		.queue_pair = qp->ibv_qp->qp_num,
		.type = (uint8_t)qp->ibv_qp->qp_type,
		.roce_v1 = verbs_gid_is_roce_v1(qp->device, gid),
	};
}

/* A peer that names no MTU uses 2048, or what DAPL_IB_MTU says. */
static enum ibv_mtu path_mtu(const struct verbs_device *device, const struct message *peer)
{
	if (peer->mtu)
		return MIN(device->mtu, (enum ibv_mtu)peer->mtu);
	return device->tuning.mtu ? device->mtu : MIN(device->mtu, IBV_MTU_2048);
}

static int connect_qp(const struct verbs_qp *qp, const struct message *peer)
{
	const struct verbs_device *device = qp->device;
	const struct tuning *tuning = &device->tuning;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = path_mtu(device, peer),
		.dest_qp_num = peer->source.queue_pair,
		.rq_psn = FIRST_SEQUENCE_NUMBER,
		.max_dest_rd_atomic = qp->reads_in,
		.min_rnr_timer = tuning->rnr_timer,

		.sq_psn = FIRST_SEQUENCE_NUMBER,
		.max_rd_atomic = MIN(qp->reads_out, MAX(peer->reads_in, 1)),
		.timeout = verbs_ack_timer(device),
		.retry_cnt = verbs_ack_retries(device, tuning->ack_retries),
		.rnr_retry = tuning->rnr_retries,
	};
	int error = verbs_init_ah_attr(device, peer->source.lid, &peer->source.gid,
				       peer->source.roce_v1, &attr.ah_attr);

	if (!error)
		error = ibv_modify_qp(qp->ibv_qp, &attr,
				      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					      IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					      IBV_QP_MIN_RNR_TIMER);
	if (error)
		return error;
	attr.qp_state = IBV_QPS_RTS;
	return ibv_modify_qp(qp->ibv_qp, &attr,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
				     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

int path_join(struct verbs_qp *qp, const struct message *peer, DAT_IB_ADDR_HANDLE *ah)
{
	if (peer->source.type != qp->ibv_qp->qp_type)
		return EPROTOTYPE;
	if (!qp->datagram)
		return connect_qp(qp, peer);
	ah->qpn = peer->source.queue_pair;
	ah->ah = verbs_ah_get(verbs_pd_of(qp->base.pd), peer->source.lid, &peer->source.gid,
			      peer->source.roce_v1);
	return ah->ah ? 0 : errno;
}

int path_accept(struct verbs_qp *qp, const struct message *request, struct message *reply,
		DAT_IB_ADDR_HANDLE *ah)
{
	const struct verbs_gid *own =
		verbs_gid_towards(qp->device, &request->source.gid, request->source.roce_v1);

	if (!own)
		return EHOSTUNREACH;
	path_describe_qp(reply, qp, own);
	reply->op = MESSAGE_REP;
	reply->mtu = (uint8_t)path_mtu(qp->device, request);
	return path_join(qp, request, ah);
}
