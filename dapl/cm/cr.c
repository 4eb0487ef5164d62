/* SPDX-License-Identifier: BSD-2-Clause */
/* Connection requests. */
#include "dapl/cm/cr.h"

#include "dapl/calls.h"
#include "dapl/cm/sp.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"

#include <string.h>

static struct dapl_cr *cr_from(DAT_CR_HANDLE handle)
{
	return dapl_object_from(handle, DAT_HANDLE_TYPE_CR);
}

static void release_endpoint(struct dapl_ep *ep)
{
	if (!ep)
		return;
	dapl_group_enter(&ep->object.member);
	if (ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		dapl_ep_destroy(ep);
	else
		ep->state = DAT_EP_STATE_UNCONNECTED;
}

void dapl_cr_destroy(struct dapl_cr *cr)
{
	if (cr->cm_id)
		dapl_cm_ops.cm_id_close(cr->cm_id, false);
	release_endpoint(cr->ep);
	dapl_object_destroy(&cr->object);
}

void dapl_cr_discard(const DAT_EVENT *event)
{
	struct dapl_cr *cr = cr_from(event->event_data.cr_arrival_event_data.cr_handle);

	if (cr && cr->announced_on == event->evd_handle)
		dapl_cr_destroy(cr);
}

static bool announce(struct dapl_cr *cr, struct dapl_sp *sp)
{
	DAT_EVENT event = {
		.event_number = DAT_CONNECTION_REQUEST_EVENT,
		.event_data.cr_arrival_event_data = {
			.sp_handle.psp_handle = sp,
			.local_ia_address_ptr = &sp->object.adapter->info.address.any,
			.conn_qual = sp->qualifier,
			.cr_handle = cr,
		},
	};

	if (cr->datagram) {
		event.event_number = (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_REQUEST_EVENT;
		dapl_extension_data(&event)->type = DAT_IB_UD_CONNECT_REQUEST;
	}
	dapl_group_enter(&sp->evd->object.member);
	return dapl_evd_offer(sp->evd, &event) == DAT_SUCCESS;
}

bool dapl_conn_req_arrived(struct dapl_sp *sp, const struct dapl_conn_req *request)
{
	struct dapl_ia *ia = sp->object.ia;
	struct dapl_cr *cr;

	if (sp->spent)
		return false;
	cr = dapl_object_create(ia, DAT_HANDLE_TYPE_CR, sizeof(*cr));
	if (!cr)
		return false;
	cr->qualifier = sp->qualifier;
	cr->address = request->address;
	cr->datagram = request->datagram;
	cr->announced_on = sp->evd;
	cr->data_size = MIN(request->private_data.size, sizeof(cr->data));
	if (cr->data_size)
		memcpy(cr->data, request->private_data.data, cr->data_size);
	if (sp->flags == DAT_PSP_PROVIDER_FLAG)
		cr->ep = dapl_ep_new_tentative(ia, cr->datagram);
	if ((sp->flags == DAT_PSP_PROVIDER_FLAG && !cr->ep) || !announce(cr, sp)) {
		dapl_cr_destroy(cr);
		return false;
	}

	cr->cm_id = request->cm_id;
	if (sp->ep) {
		sp->spent = true;
		cr->ep = sp->ep;
		dapl_group_enter(&cr->ep->object.member);
		cr->ep->state = DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
	}
	ia->counters[DCNT_IA_SP_CR]++;
	return true;
}

DAT_RETURN dapl_cr_query(DAT_CR_HANDLE handle, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	struct dapl_cr *cr = cr_from(handle);
	const DAT_RETURN status = dapl_check_query(mask, DAT_CR_FIELD_ALL, param);

	if (!cr)
		return DAPL_BAD_HANDLE(_CR);
	if (status)
		return status;

	DAPL_GUARD(cr);
	*param = (DAT_CR_PARAM){
		.remote_ia_address_ptr = &cr->address.any,
		.private_data_size = (DAT_COUNT)cr->data_size,
		.private_data = cr->data_size ? cr->data : NULL,
		.local_ep_handle = cr->ep,
	};
	return DAT_SUCCESS;
}

/* A failure leaves the request as it was, to be accepted again. */
DAT_RETURN dapl_cr_accept(DAT_CR_HANDLE handle, DAT_EP_HANDLE ep_handle, DAT_COUNT data_size,
			  DAT_PVOID data)
{
	struct dapl_cr *cr = cr_from(handle);
	struct dapl_connection *connection;
	struct dapl_ep *ep;
	DAT_RETURN status;

	if (!cr)
		return DAPL_BAD_HANDLE(_CR);
	status = dapl_check_private_data(data_size, data, cr->object.adapter->info.accept_data_max,
					 DAT_INVALID_ARG3);
	if (status)
		return status;

	DAPL_GUARD(cr);
	ep = ep_handle ? dapl_ep_from(ep_handle) : cr->ep;
	if (!ep || ep->object.adapter != cr->object.adapter || (cr->ep && ep != cr->ep) ||
	    dapl_ep_is_datagram(ep) != cr->datagram)
		return DAPL_BAD_HANDLE(_EP);
	dapl_group_enter(&ep->object.member);
	/* After crossed connects, MVAPICH2 can drop the rejection that would have made it reset. */
	if (dapl_connection_rejection_seen(ep))
		status = dapl_ep_make_unconnected(ep);
	if (!status)
		status = dapl_ep_check_connectable(ep,
						   cr->ep ? ep->state : DAT_EP_STATE_UNCONNECTED);
	if (status)
		return status;
	connection = dapl_connection_begin(ep, &cr->address,
					   (struct dapl_bytes){ cr->data, cr->data_size });
	if (!connection)
		return DAPL_OUT_OF(MEMORY);

	connection->local_qualifier = cr->qualifier;
	if (!cr->datagram)
		ep->state = DAT_EP_STATE_COMPLETION_PENDING;
	else if (cr->ep)
		ep->state = DAT_EP_STATE_UNCONNECTED;
	/* The group does not wait for the device. Its connection may have failed, and be closed. */
	dapl_groups_unlock(cr->object.adapter);
	if (connection->open) {
		connection->cm_id = cr->cm_id;
		dapl_cm_ops.accept(cr->cm_id, ep->qp, connection,
				   (struct dapl_bytes){ data, (size_t)data_size });
	} else {
		dapl_cm_ops.cm_id_close(cr->cm_id, false);
	}
	cr->object.ia->counters[DCNT_IA_SP_CR_ACCEPTED]++;
	dapl_object_destroy(&cr->object);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cr_reject(DAT_CR_HANDLE handle, DAT_COUNT data_size, DAT_PVOID data)
{
	struct dapl_cr *cr = cr_from(handle);
	DAT_RETURN status;

	if (!cr)
		return DAPL_BAD_HANDLE(_CR);
	status = dapl_check_private_data(data_size, data, cr->object.adapter->info.reject_data_max,
					 DAT_INVALID_ARG2);
	if (status)
		return status;

	DAPL_GUARD(cr);
	dapl_cm_ops.reject(cr->cm_id, (struct dapl_bytes){ data, (size_t)data_size });
	cr->object.ia->counters[DCNT_IA_SP_CR_REJECTED]++;
	dapl_cr_destroy(cr);
	return DAT_SUCCESS;
}

/* The request arrives again, under a new handle, at another service point of the same IA. */
DAT_RETURN dapl_cr_handoff(DAT_CR_HANDLE handle, DAT_CONN_QUAL qualifier)
{
	struct dapl_cr *cr = cr_from(handle);
	struct dapl_conn_req request;
	struct dapl_sp *sp;

	if (!cr)
		return DAPL_BAD_HANDLE(_CR);

	DAPL_GUARD(cr);
	sp = dapl_sp_find(cr->object.ia, qualifier);
	if (!sp)
		return DAPL_BAD_ARGUMENT(2);
	request = (struct dapl_conn_req){
		.cm_id = cr->cm_id,
		.address = cr->address,
		.private_data = { cr->data, cr->data_size },
		.datagram = cr->datagram,
	};
	if (!dapl_conn_req_arrived(sp, &request))
		return DAPL_OUT_OF(TEVD);
	cr->cm_id = NULL;
	dapl_cr_destroy(cr);
	return DAT_SUCCESS;
}
