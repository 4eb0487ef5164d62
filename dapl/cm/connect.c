/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls that start and end an endpoint's connection. */
#include "dapl/calls.h"
#include "dapl/cm/address.h"
#include "dapl/objects/ep.h"

/* Where a call has its timeout; the private data follows it. */
struct attempt {
	DAT_TIMEOUT timeout;
	DAT_COUNT data_size;
	const void *data;
	DAT_RETURN_SUBTYPE timeout_argument;
};

static DAT_RETURN start(struct dapl_ep *ep, const union dapl_address *address,
			DAT_CONN_QUAL qualifier, const struct attempt *attempt)
{
	const struct dapl_bytes data = { attempt->data, (size_t)attempt->data_size };
	DAT_RETURN status;

	if (!attempt->timeout)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, attempt->timeout_argument);
	status = dapl_check_private_data(attempt->data_size, attempt->data,
					 ep->object.adapter->info.connect_data_max,
					 attempt->timeout_argument + 1);
	if (!status)
		status = dapl_ep_check_connectable(ep, DAT_EP_STATE_UNCONNECTED);
	return status ? status :
			dapl_connection_connect(ep, address, qualifier, attempt->timeout, data);
}

DAT_RETURN dapl_ep_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR remote, DAT_CONN_QUAL qualifier,
			   DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data, DAT_QOS qos,
			   DAT_CONNECT_FLAGS flags)
{
	const struct attempt attempt = { timeout, data_size, data, DAT_INVALID_ARG4 };
	struct dapl_ep *ep = dapl_ep_from(handle);
	union dapl_address address;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!remote)
		return DAPL_BAD_ARGUMENT(2);
	if (qos != DAT_QOS_BEST_EFFORT || flags != DAT_CONNECT_DEFAULT_FLAG)
		return DAPL_UNSUPPORTED;
	address = dapl_address_copy(remote);

	DAPL_GUARD(ep);
	return start(ep, &address, qualifier, &attempt);
}

DAT_RETURN dapl_ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR remote,
				  DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data)
{
	const struct attempt attempt = { timeout, data_size, data, DAT_INVALID_ARG3 };
	struct dapl_ep *ep = dapl_ep_from(handle);
	union dapl_address address;
	DAT_CONN_QUAL port;
	DAT_RETURN status;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!remote)
		return DAPL_BAD_ARGUMENT(2);
	address = dapl_address_copy(remote);
	status = dapl_address_port(&address, &port);
	if (status)
		return status;

	DAPL_GUARD(ep);
	return start(ep, &address, port, &attempt);
}

DAT_RETURN dapl_ep_dup_connect(DAT_EP_HANDLE handle, DAT_EP_HANDLE model_handle,
			       DAT_TIMEOUT timeout, DAT_COUNT data_size, DAT_PVOID data,
			       DAT_QOS qos)
{
	const struct attempt attempt = { timeout, data_size, data, DAT_INVALID_ARG3 };
	struct dapl_ep *ep = dapl_ep_from(handle);
	const struct dapl_ep *model = dapl_ep_from(model_handle);

	if (!ep || !model || model->object.adapter != ep->object.adapter)
		return DAPL_BAD_HANDLE(_EP);
	if (qos != DAT_QOS_BEST_EFFORT)
		return DAPL_UNSUPPORTED;

	DAPL_GUARD(ep);
	dapl_group_enter(&model->object.member);
	if (model->state != DAT_EP_STATE_CONNECTED)
		return dapl_ep_state_error(model);
	/* Only the active side knows of a service point to connect to again. */
	if (!model->connection.active)
		return DAPL_BAD_ARGUMENT(2);
	return start(ep, &model->connection.address, model->connection.remote_qualifier, &attempt);
}

DAT_RETURN dapl_ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	struct dapl_ep *ep = dapl_ep_from(handle);
	const bool graceful = flags == DAT_CLOSE_GRACEFUL_FLAG;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!graceful && flags != DAT_CLOSE_ABRUPT_FLAG)
		return DAPL_BAD_ARGUMENT(2);

	DAPL_GUARD(ep);
	if (dapl_ep_is_datagram(ep))
		return DAT_SUCCESS;
	dapl_connection_disconnect_called(ep);
	if (ep->state == DAT_EP_STATE_DISCONNECTED)
		return DAT_SUCCESS;
	if (!ep->connection.open)
		return dapl_ep_state_error(ep);
	if (ep->state != DAT_EP_STATE_DISCONNECT_PENDING)
		ep->counters[DCNT_EP_DISCONNECT]++;
	if (!graceful || !ep->requests.head)
		dapl_connection_abort(ep);
	else if (ep->state == DAT_EP_STATE_CONNECTED)
		dapl_connection_drain(ep);
	return DAT_SUCCESS;
}
