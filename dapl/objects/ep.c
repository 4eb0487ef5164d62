/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints: their life, and the QP behind each. */
#include "dapl/objects/ep.h"

#include "dapl/calls.h"
#include "dapl/dto/post.h"
#include "dapl/objects/evd.h"

#include <string.h>

#define OBJECT_FIELDS                                                                              \
	(DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE | \
	 DAT_EP_FIELD_CONNECT_EVD_HANDLE)

COLD DAT_RETURN dapl_ep_state_error(const struct dapl_ep *ep)
{
	switch (ep->state) {
	case DAT_EP_STATE_RESERVED:
		return DAPL_BAD_STATE(EP_RESERVED);
	case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
		return DAPL_BAD_STATE(EP_PASSCONNPENDING);
	case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
		return DAPL_BAD_STATE(EP_ACTCONNPENDING);
	case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
		return DAPL_BAD_STATE(EP_TENTCONNPENDING);
	case DAT_EP_STATE_COMPLETION_PENDING:
		return DAPL_BAD_STATE(EP_COMPLPENDING);
	case DAT_EP_STATE_CONNECTED:
		return DAPL_BAD_STATE(EP_CONNECTED);
	case DAT_EP_STATE_DISCONNECT_PENDING:
		return DAPL_BAD_STATE(EP_DISCPENDING);
	case DAT_EP_STATE_DISCONNECTED:
		return DAPL_BAD_STATE(EP_DISCONNECTED);
	default:
		return DAPL_BAD_STATE(EP_UNCONNECTED);
	}
}

DAT_RETURN dapl_ep_check_connectable(const struct dapl_ep *ep, DAT_EP_STATE expected)
{
	if (ep->state != expected &&
	    !(dapl_ep_is_datagram(ep) && ep->state == DAT_EP_STATE_CONNECTED))
		return dapl_ep_state_error(ep);
	if (!ep->setup.pz)
		return DAPL_BAD_STATE(EP_PZ);
	return ep->setup.connect_evd ? DAT_SUCCESS : DAPL_BAD_STATE(EP_EVD_CONNECT);
}

/* An RSP or a connection request has a claim on it. */
static bool is_spoken_for(const struct dapl_ep *ep)
{
	return ep->state == DAT_EP_STATE_RESERVED ||
	       ep->state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING ||
	       ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
}

void dapl_ep_close_qp(struct dapl_ep *ep)
{
	if (!ep->qp)
		return;
	dapl_data_ops.qp_destroy(ep->qp);
	ep->qp = NULL;
	dapl_poll_mode_add(&dapl_group_of(&ep->object.member)->poll_mode.qps, -1);
}

static bool receives_fit(const struct dapl_ep *ep, const struct dapl_qp_spec *spec)
{
	for (const struct dapl_wr *wr = ep->receives.head; wr; wr = wr->next) {
		if (wr->segment_count > spec->receive_segments)
			return false;
	}
	return ep->receives.count <= spec->receive_depth;
}

static void move_receives(struct dapl_ep *ep)
{
	for (uint32_t left = ep->receives.count; left; left--) {
		struct dapl_wr *old = dapl_queue_pop(&ep->receives);
		struct dapl_wr *wr = dapl_pool_take(ep->receive_pool);
		int error;

		memcpy(wr, old, sizeof(*old) + old->segment_count * sizeof(old->segments[0]));
		wr->pool = ep->receive_pool;
		dapl_wr_release(old);
		dapl_queue_push(&ep->receives, wr);
		error = dapl_qp_post_recv(ep->qp, wr);
		if (error && dapl_post_refused(wr, error))
			dapl_qp_failed(ep->qp);
	}
}

/* The pools are new too: events that are still queued keep the old ones alive. */
DAT_RETURN dapl_ep_renew(struct dapl_ep *ep, const struct dapl_ep_setup *setup)
{
	const struct dapl_qp_spec spec = dapl_ep_setup_qp(ep, setup);
	struct dapl_pool *requests, *receives;
	struct dapl_qp *qp = NULL;
	DAT_RETURN status = DAPL_OUT_OF(MEMORY);

	if (!dapl_ep_setup_group(ep, setup))
		return status;
	if (spec.pd)
		dapl_groups_unlock(ep->object.adapter);
	requests = dapl_pool_create(spec.request_depth, spec.request_segments);
	receives = dapl_pool_create(spec.receive_depth, spec.receive_segments);
	if (!requests || !receives)
		goto fail;
	if (spec.pd) {
		const int error = dapl_data_ops.qp_create(&spec, &qp);

		if (error) {
			qp = NULL;
			status = dapl_transport_error(error, DAT_RESOURCE_TEP);
			goto fail;
		}
	}
	dapl_group_enter(&ep->object.member);
	if (!receives_fit(ep, &spec)) {
		status = DAPL_BAD_STATE(EP_EVD_RECV);
		goto fail;
	}
	if (qp && spec.datagram && !ep->connection.open && !dapl_connection_ud_init(ep))
		goto fail;

	dapl_ep_close_qp(ep);
	ep->qp = qp;
	dapl_poll_mode_add(&dapl_group_of(&ep->object.member)->poll_mode.qps, qp != NULL);
	dapl_ep_setup_count(setup, 1);
	dapl_ep_setup_count(&ep->setup, -1);
	ep->setup = *setup;
	dapl_pool_release(ep->request_pool);
	dapl_pool_release(ep->receive_pool);
	ep->request_pool = requests;
	ep->receive_pool = receives;
	move_receives(ep);
	return DAT_SUCCESS;

fail:
	if (qp)
		dapl_data_ops.qp_destroy(qp);
	dapl_pool_release(requests);
	dapl_pool_release(receives);
	return status;
}

static void set_watermarks(struct dapl_ep *ep, uint32_t soft, uint32_t hard)
{
	ep->soft_watermark = soft;
	ep->hard_watermark = hard;
	ep->watermark = MIN(soft, hard);
}

/* Programs that know nothing of the attribute leave it 0. */
static void take_srq_watermark(struct dapl_ep *ep)
{
	const DAT_COUNT level = ep->setup.attr.srq_soft_hw;

	set_watermarks(ep, ep->setup.srq && level > 0 ? (uint32_t)level : DAPL_NO_WATERMARK,
		       ep->hard_watermark);
}

static DAT_RETURN ep_new(struct dapl_ia *ia, const struct dapl_ep_setup *setup,
			 struct dapl_ep **result)
{
	struct dapl_ep *ep = dapl_object_create(ia, DAT_HANDLE_TYPE_EP, sizeof(*ep));
	DAT_RETURN status;

	if (!ep)
		return DAPL_OUT_OF(MEMORY);
	dapl_queue_init(&ep->requests);
	dapl_queue_init(&ep->receives);
	list_init(&ep->rmrs);
	list_init(&ep->ud_connections);
	status = dapl_ep_renew(ep, setup);
	if (status) {
		dapl_object_destroy(&ep->object);
		return status;
	}
	ep->hard_watermark = DAPL_NO_WATERMARK;
	take_srq_watermark(ep);
	ia->endpoints++;
	ia->counters[DCNT_IA_EP_CREATE]++;
	*result = ep;
	return DAT_SUCCESS;
}

struct dapl_ep *dapl_ep_new_tentative(struct dapl_ia *ia, bool datagram)
{
	struct dapl_ep_setup setup = { .attr = dapl_ep_default_attr(&ia->object) };
	struct dapl_ep *ep;

	if (datagram) {
		setup.attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
		setup.attr.max_message_size = ia->object.adapter->info.datagram_size_max;
	}
	if (ep_new(ia, &setup, &ep))
		return NULL;
	ep->state = DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
	return ep;
}

/* The attributes are the last argument but one. */
static DAT_RETURN ep_create(DAT_IA_HANDLE ia_handle, DAT_EP_PARAM_MASK mask,
			    const DAT_EP_PARAM *objects, const DAT_EP_ATTR *attr,
			    DAT_RETURN_SUBTYPE attr_argument, DAT_EP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_ep_setup setup = {};
	struct dapl_ep *ep;
	DAT_RETURN status;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);

	DAPL_GUARD(ia);
	status = dapl_ep_setup_objects(ia, &setup, mask, objects);
	if (status)
		return status;
	if (!handle)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, attr_argument + 1);
	setup.attr = dapl_ep_default_attr(&ia->object);
	if (attr)
		dapl_ep_setup_attr(&setup, DAT_EP_FIELD_EP_ATTR_ALL, attr);
	if (!dapl_ep_setup_fits(&ia->object, &setup) ||
	    (attr && ((attr->max_recv_dtos && !setup.receive_evd) ||
		      (attr->max_request_dtos && !setup.request_evd))))
		return DAT_FAILURE(DAT_INVALID_PARAMETER, attr_argument);

	status = ep_new(ia, &setup, &ep);
	if (!status)
		*handle = ep;
	return status;
}

DAT_RETURN dapl_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
			  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			  const DAT_EP_ATTR *attr, DAT_EP_HANDLE *handle)
{
	const DAT_EP_PARAM objects = {
		.pz_handle = pz,
		.recv_evd_handle = receive_evd,
		.request_evd_handle = request_evd,
		.connect_evd_handle = connect_evd,
	};

	return ep_create(ia, OBJECT_FIELDS, &objects, attr, DAT_INVALID_ARG6, handle);
}

DAT_RETURN dapl_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
				   DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
				   DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr,
				   DAT_EP_HANDLE *handle)
{
	const DAT_EP_PARAM objects = {
		.pz_handle = pz,
		.recv_evd_handle = receive_evd,
		.request_evd_handle = request_evd,
		.connect_evd_handle = connect_evd,
		.srq_handle = srq,
	};

	return ep_create(ia, OBJECT_FIELDS | DAT_EP_FIELD_SRQ_HANDLE, &objects, attr,
			 DAT_INVALID_ARG7, handle);
}

DAT_RETURN dapl_ep_modify(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	struct dapl_ep *ep = dapl_ep_from(handle);
	DAT_RETURN status = dapl_check_query(mask, OBJECT_FIELDS | DAT_EP_FIELD_EP_ATTR_ALL, param);
	struct dapl_ep_setup setup;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (status)
		return status;

	DAPL_GUARD(ep);
	if ((ep->state != DAT_EP_STATE_UNCONNECTED && !is_spoken_for(ep)) || ep->requests.head ||
	    !list_empty(&ep->ud_connections))
		return dapl_ep_state_error(ep);
	setup = ep->setup;
	status = dapl_ep_setup_objects(ep->object.ia, &setup, mask, param);
	if (status)
		return status;
	dapl_ep_setup_attr(&setup, mask, &param->ep_attr);
	if (!dapl_ep_setup_fits(&ep->object, &setup))
		return DAPL_BAD_ARGUMENT(3);

	status = dapl_ep_renew(ep, &setup);
	if (status)
		return status;
	if (!dapl_ep_is_datagram(ep))
		dapl_connection_ud_clear(ep);
	if (mask & DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW)
		take_srq_watermark(ep);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_ep_make_unconnected(struct dapl_ep *ep)
{
	const DAT_RETURN status = dapl_ep_renew(ep, &ep->setup);

	if (!status)
		ep->state = DAT_EP_STATE_UNCONNECTED;
	return status;
}

DAT_RETURN dapl_ep_reset(DAT_EP_HANDLE handle)
{
	struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);

	DAPL_GUARD(ep);
	if (ep->state == DAT_EP_STATE_UNCONNECTED)
		return DAT_SUCCESS;
	if (ep->state != DAT_EP_STATE_DISCONNECTED)
		return dapl_ep_state_error(ep);
	return dapl_ep_make_unconnected(ep);
}

void dapl_ep_destroy(struct dapl_ep *ep)
{
	struct dapl_ia *ia = ep->object.ia;

	dapl_group_enter(&ep->object.member);
	dapl_connections_destroy(ep);
	dapl_ep_close_qp(ep);
	/* It was never connected, and consumers do not expect to hear of these again. */
	dapl_queue_discard(&ep->receives);
	dapl_pool_release(ep->request_pool);
	dapl_pool_release(ep->receive_pool);
	dapl_ep_setup_count(&ep->setup, -1);
	ia->endpoints--;
	ia->counters[DCNT_IA_EP_FREE]++;
	dapl_object_destroy(&ep->object);
}

DAT_RETURN dapl_ep_free(DAT_EP_HANDLE handle)
{
	struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);

	DAPL_GUARD(ep);
	if (is_spoken_for(ep))
		return dapl_ep_state_error(ep);
	dapl_ep_destroy(ep);
	return DAT_SUCCESS;
}

/* A device may show a failure by a completion alone, and the consumer may poll only the state. */
static void collect_completions(const struct dapl_ep *ep)
{
	if (ep->setup.request_evd)
		dapl_evd_collect(ep->setup.request_evd, UINT32_MAX);
	if (ep->setup.receive_evd)
		dapl_evd_collect(ep->setup.receive_evd, UINT32_MAX);
}

DAT_RETURN dapl_ep_query(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM *param)
{
	struct dapl_ep *ep = dapl_ep_from(handle);
	const DAT_RETURN status = dapl_check_query(mask, DAT_EP_FIELD_ALL, param);
	union dapl_address *local;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (status)
		return status;

	DAPL_GROUP_GUARD(ep);
	collect_completions(ep);
	local = &ep->object.adapter->info.address;
	*param = (DAT_EP_PARAM){
		.ia_handle = dapl_ia_handle(&ep->object),
		.ep_state = ep->state,
		.comm = { local->any.sa_family, dapl_ep_is_datagram(ep) ? SOCK_DGRAM : SOCK_STREAM,
			  0 },
		.local_ia_address_ptr = &local->any,
		.local_port_qual = ep->connection.local_qualifier,
		.remote_ia_address_ptr = &ep->connection.address.any,
		.remote_port_qual = ep->connection.remote_qualifier,
		.pz_handle = ep->setup.pz,
		.recv_evd_handle = ep->setup.receive_evd,
		.request_evd_handle = ep->setup.request_evd,
		.connect_evd_handle = ep->setup.connect_evd,
		.srq_handle = ep->setup.srq,
		.ep_attr = ep->setup.attr,
	};
	return DAT_SUCCESS;
}

/* The two "idle" results are counts of outstanding operations, as consumers have always had them.
 */
DAT_RETURN dapl_ep_get_status(DAT_EP_HANDLE handle, DAT_EP_STATE *state, DAT_BOOLEAN *receives,
			      DAT_BOOLEAN *requests)
{
	const struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);

	DAPL_GROUP_GUARD(ep);
	collect_completions(ep);
	if (state)
		*state = ep->state;
	if (receives)
		*receives = (DAT_BOOLEAN)ep->receives.count;
	if (requests)
		*requests = (DAT_BOOLEAN)ep->requests.count;
	return DAT_SUCCESS;
}

/* Messages arrive in order, so the buffers that an endpoint holds have no gaps between them. */
DAT_RETURN dapl_ep_recv_query(DAT_EP_HANDLE handle, DAT_COUNT *allocated, DAT_COUNT *span)
{
	const struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);

	DAPL_GROUP_GUARD(ep);
	if (allocated)
		*allocated = (DAT_COUNT)ep->receives.count;
	if (span)
		*span = (DAT_COUNT)ep->receives.count;
	return DAT_SUCCESS;
}

COLD void dapl_ep_watermark_passed(struct dapl_ep *ep)
{
	if (ep->receives.count > ep->soft_watermark) {
		set_watermarks(ep, DAPL_NO_WATERMARK, ep->hard_watermark);
		dapl_report_async(&ep->object, DAPL_WATERMARK_EVENT,
				  DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	}
	if (ep->receives.count > ep->hard_watermark && ep->connection.established)
		dapl_ep_break(ep);
}

DAT_RETURN dapl_ep_set_watermark(DAT_EP_HANDLE handle, DAT_COUNT soft, DAT_COUNT hard)
{
	struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (soft < DAT_WATERMARK_INFINITE)
		return DAPL_BAD_ARGUMENT(2);
	if (hard < DAT_WATERMARK_INFINITE)
		return DAPL_BAD_ARGUMENT(3);

	DAPL_GUARD(ep);
	ep->setup.attr.srq_soft_hw = soft;
	set_watermarks(ep, (uint32_t)soft, (uint32_t)hard);
	dapl_ep_watermark_passed(ep);
	return DAT_SUCCESS;
}
