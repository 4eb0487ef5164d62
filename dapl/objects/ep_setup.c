/* SPDX-License-Identifier: BSD-2-Clause */
/* What an endpoint may be made from: its attributes, and the objects that it uses. */
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/pz.h"
#include "dapl/objects/srq.h"

#define DEFAULT_DEPTH 16
#define DEFAULT_SEGMENTS 4
#define DEFAULT_READS 4

DAT_EP_ATTR dapl_ep_default_attr(const struct dapl_object *object)
{
	const DAT_IA_ATTR *limits = dapl_limits(object);

	return (DAT_EP_ATTR){
		.service_type = DAT_SERVICE_TYPE_RC,
		.max_message_size = limits->max_message_size,
		.max_rdma_size = limits->max_rdma_size,
		.qos = DAT_QOS_BEST_EFFORT,
		.recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.max_recv_dtos = MIN(DEFAULT_DEPTH, limits->max_dto_per_ep),
		.max_request_dtos = MIN(DEFAULT_DEPTH, limits->max_dto_per_ep),
		.max_recv_iov = MIN(DEFAULT_SEGMENTS, limits->max_iov_segments_per_dto),
		.max_request_iov = MIN(DEFAULT_SEGMENTS, limits->max_iov_segments_per_dto),
		.max_rdma_read_in = MIN(DEFAULT_READS, limits->max_rdma_read_per_ep_in),
		.max_rdma_read_out = MIN(DEFAULT_READS, limits->max_rdma_read_per_ep_out),
		.max_rdma_read_iov = MIN(DEFAULT_SEGMENTS, limits->max_iov_segments_per_rdma_read),
		.max_rdma_write_iov =
			MIN(DEFAULT_SEGMENTS, limits->max_iov_segments_per_rdma_write),
	};
}

/* A NULL handle stands for no EVD. */
static bool find_evd(const struct dapl_ia *ia, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS streams,
		     struct dapl_evd **evd)
{
	*evd = dapl_evd_for(ia, handle, streams);
	return *evd || !handle;
}

DAT_RETURN dapl_ep_setup_objects(const struct dapl_ia *ia, struct dapl_ep_setup *setup,
				 DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	if (mask & DAT_EP_FIELD_PZ_HANDLE) {
		setup->pz = dapl_object_of(ia, param->pz_handle, DAT_HANDLE_TYPE_PZ);
		if (!setup->pz)
			return DAPL_BAD_HANDLE(_PZ);
	}
	if (mask & DAT_EP_FIELD_RECV_EVD_HANDLE &&
	    !find_evd(ia, param->recv_evd_handle, DAT_EVD_DTO_FLAG, &setup->receive_evd))
		return DAPL_BAD_HANDLE(_EVD_RECV);
	if (mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE &&
	    !find_evd(ia, param->request_evd_handle, DAPL_DATA_STREAMS, &setup->request_evd))
		return DAPL_BAD_HANDLE(_EVD_REQUEST);
	if (mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE &&
	    !find_evd(ia, param->connect_evd_handle, DAT_EVD_CONNECTION_FLAG, &setup->connect_evd))
		return DAPL_BAD_HANDLE(_EVD_CONN);
	if (mask & DAT_EP_FIELD_SRQ_HANDLE) {
		setup->srq = dapl_object_of(ia, param->srq_handle, DAT_HANDLE_TYPE_SRQ);
		if (!setup->srq)
			return DAPL_BAD_HANDLE(_SRQ);
	}
	return DAT_SUCCESS;
}

/* There are no named attributes to set, and the consumer's lists are not kept. */
void dapl_ep_setup_attr(struct dapl_ep_setup *setup, DAT_EP_PARAM_MASK mask,
			const DAT_EP_ATTR *attr)
{
#define TAKE(bit, field) \
	(setup->attr.field = mask & DAT_EP_FIELD_EP_ATTR_##bit ? attr->field : setup->attr.field)
	TAKE(SERVICE_TYPE, service_type);
	TAKE(MAX_MESSAGE_SIZE, max_message_size);
	TAKE(MAX_RDMA_SIZE, max_rdma_size);
	TAKE(QOS, qos);
	TAKE(RECV_COMPLETION_FLAGS, recv_completion_flags);
	TAKE(REQUEST_COMPLETION_FLAGS, request_completion_flags);
	TAKE(MAX_RECV_DTOS, max_recv_dtos);
	TAKE(MAX_REQUEST_DTOS, max_request_dtos);
	TAKE(MAX_RECV_IOV, max_recv_iov);
	TAKE(MAX_REQUEST_IOV, max_request_iov);
	TAKE(MAX_RDMA_READ_IN, max_rdma_read_in);
	TAKE(MAX_RDMA_READ_OUT, max_rdma_read_out);
	TAKE(SRQ_SOFT_HW, srq_soft_hw);
	TAKE(MAX_RDMA_READ_IOV, max_rdma_read_iov);
	TAKE(MAX_RDMA_WRITE_IOV, max_rdma_write_iov);
#undef TAKE
}

static bool within(DAT_COUNT value, DAT_COUNT limit)
{
	return value >= 0 && value <= limit;
}

static bool service_fits(const struct dapl_device_info *info, const DAT_EP_ATTR *attr)
{
	if (attr->service_type == (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD)
		return info->datagram_size_max && attr->max_message_size <= info->datagram_size_max;
	return attr->service_type == DAT_SERVICE_TYPE_RC &&
	       attr->max_message_size <= info->attr.max_message_size &&
	       attr->max_rdma_size <= info->attr.max_rdma_size;
}

bool dapl_ep_setup_fits(const struct dapl_object *object, const struct dapl_ep_setup *setup)
{
	const DAT_IA_ATTR *limits = dapl_limits(object);
	const DAT_EP_ATTR *attr = &setup->attr;

	if (setup->srq) {
		if (!setup->receive_evd || setup->srq->pz != setup->pz)
			return false;
	} else if (!within(attr->max_recv_dtos, limits->max_dto_per_ep) ||
		   !within(attr->max_recv_iov, limits->max_iov_segments_per_dto) ||
		   (setup->receive_evd && (!attr->max_recv_dtos || !attr->max_recv_iov))) {
		return false;
	}
	return service_fits(&object->adapter->info, attr) &&
	       !(attr->recv_completion_flags & DAT_COMPLETION_SUPPRESS_FLAG) &&
	       (!setup->request_evd || attr->max_request_dtos) &&
	       within(attr->max_request_dtos, limits->max_dto_per_ep) &&
	       within(attr->max_request_iov, limits->max_iov_segments_per_dto) &&
	       within(attr->max_rdma_read_in, limits->max_rdma_read_per_ep_in) &&
	       within(attr->max_rdma_read_out, limits->max_rdma_read_per_ep_out);
}

static void count_stream(struct dapl_evd *evd, bool solicited, uint32_t change)
{
	if (!evd)
		return;
	evd->object.users += change;
	evd->data_streams += change;
	evd->solicited_streams += solicited ? change : 0;
}

void dapl_ep_setup_count(const struct dapl_ep_setup *setup, int change)
{
	const uint32_t step = (uint32_t)change;

	count_stream(setup->receive_evd,
		     setup->attr.recv_completion_flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG, step);
	count_stream(setup->request_evd, false, step);
	if (setup->connect_evd)
		setup->connect_evd->object.users += step;
	if (setup->srq)
		setup->srq->object.users += step;
	if (setup->pz)
		setup->pz->object.users += step;
}

bool dapl_ep_setup_group(struct dapl_ep *ep, const struct dapl_ep_setup *setup)
{
	struct dapl_member *member = &ep->object.member;

	if (setup->request_evd)
		dapl_group_merge(member, &setup->request_evd->object.member);
	if (setup->receive_evd)
		dapl_group_merge(member, &setup->receive_evd->object.member);
	if (setup->srq)
		dapl_group_merge(member, &setup->srq->object.member);
	return dapl_group_of(member) || dapl_group_create(ep->object.adapter, member);
}

/* Programs from before these two fields leave them 0 or unset, and still post RDMA. */
static DAT_COUNT request_segments(const DAT_EP_ATTR *attr, const DAT_IA_ATTR *limits)
{
	DAT_COUNT segments = MAX(attr->max_request_iov, 1);

	if (within(attr->max_rdma_read_iov, limits->max_iov_segments_per_dto))
		segments = MAX(segments, attr->max_rdma_read_iov);
	if (within(attr->max_rdma_write_iov, limits->max_iov_segments_per_dto))
		segments = MAX(segments, attr->max_rdma_write_iov);
	return segments;
}

struct dapl_qp_spec dapl_ep_setup_qp(struct dapl_ep *ep, const struct dapl_ep_setup *setup)
{
	const DAT_EP_ATTR *attr = &setup->attr;
	struct dapl_qp_spec spec = {
		.ep = ep,
		.pd = setup->pz ? setup->pz->pd : NULL,
		.device_srq = setup->srq ? setup->srq->device_srq : NULL,
		.reads_in = (uint32_t)attr->max_rdma_read_in,
		.reads_out = (uint32_t)attr->max_rdma_read_out,
		.datagram = attr->service_type == (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD,
	};

	if (setup->request_evd) {
		spec.request_cq = setup->request_evd->cq;
		spec.request_depth = (uint32_t)attr->max_request_dtos;
		spec.request_segments = (uint32_t)request_segments(attr, dapl_limits(&ep->object));
	}
	if (setup->receive_evd)
		spec.receive_cq = setup->receive_evd->cq;
	if (setup->receive_evd && !setup->srq) {
		spec.receive_depth = (uint32_t)attr->max_recv_dtos;
		spec.receive_segments = (uint32_t)attr->max_recv_iov;
	}
	return spec;
}
