/* SPDX-License-Identifier: BSD-2-Clause */
/* Interface adapters. */
#include "dapl/objects/ia.h"

#include "dapl/calls.h"
#include "dapl/cm/cr.h"
#include "dapl/cm/sp.h"
#include "dapl/objects/cno.h"
#include "dapl/objects/counters.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/lmr.h"
#include "dapl/objects/pz.h"
#include "dapl/objects/rmr.h"
#include "dapl/objects/srq.h"

#include <errno.h>
#include <string.h>

#define PROVIDER_VERSION_MAJOR 2
#define PROVIDER_VERSION_MINOR 0
#define EVENT_STREAMS 6
#define ASYNC_STREAM 5
#define SRQ_WATERMARKS_LOW_SOFT_HARD 0x111
#define COUNTS_BOTH 0x11

DAT_IA_HANDLE dapl_ia_handle(const struct dapl_object *object)
{
	DAT_IA_HANDLE handle;

	return dats_get_ia_handle(object->ia, &handle) == DAT_SUCCESS ? handle : object->ia;
}

COLD DAT_RETURN dapl_error_type(int error, DAT_RETURN_SUBTYPE resource)
{
	log_topic(DAPL_LOG_DEVICE, "the device refused a request: %s", strerror(error));
	switch (error) {
	case EOPNOTSUPP:
		return DAT_MODEL_NOT_SUPPORTED;
	case EINVAL:
		return DAT_INVALID_PARAMETER;
	case EAFNOSUPPORT:
		return (DAT_RETURN)DAT_INVALID_ADDRESS | DAT_INVALID_ADDRESS_UNSUPPORTED;
	case EADDRNOTAVAIL:
		return (DAT_RETURN)DAT_INVALID_ADDRESS | DAT_INVALID_ADDRESS_UNREACHABLE;
	case EADDRINUSE:
		return DAT_CONN_QUAL_IN_USE;
	case EACCES:
		return DAT_CONN_QUAL_UNAVAILABLE;
	default:
		return (DAT_RETURN)DAT_INSUFFICIENT_RESOURCES | resource;
	}
}

static DAT_RETURN attach_async_evd(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_HANDLE *handle)
{
	const int error = dapl_loop_start(&ia->object.adapter->loop);
	struct dapl_evd *evd;

	if (error)
		return dapl_open_failed(DAPL_OUT_OF(DEVICE), "cannot start a thread: %s",
					strerror(error));
	if (*handle) {
		evd = dapl_evd_for(ia, *handle, DAT_EVD_ASYNC_FLAG);
		if (!evd)
			return dapl_open_failed(
				DAPL_BAD_HANDLE(_EVD_ASYNC),
				"the asynchronous EVD is not one of this adapter's");
	} else {
		const DAT_RETURN status = dapl_evd_new(ia, length, DAT_EVD_ASYNC_FLAG, &evd);

		if (status)
			return status;
	}
	dapl_hold(evd);
	ia->async_evd = evd;
	*handle = evd;
	return DAT_SUCCESS;
}

static DAT_RETURN ia_create(struct dapl_adapter *adapter, DAT_COUNT async_length,
			    DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_object_create(NULL, DAT_HANDLE_TYPE_IA, sizeof(*ia));
	DAT_RETURN status;

	if (!ia)
		return DAPL_OUT_OF(MEMORY);
	ia->object.provider = &adapter->entry->table;
	ia->object.adapter = adapter;
	ia->object.ia = ia;
	memcpy(ia->name, adapter->entry->info.ia_name, sizeof(ia->name));
	memccpy(ia->provider_name, dapl_cm_ops.name, '\0', sizeof(ia->provider_name));
	memcpy(ia->device_name, adapter->info.attr.adapter_name, sizeof(ia->device_name));
	for (size_t type = 0; type < DAPL_OBJECT_TYPES; type++)
		list_init(&ia->objects[type]);

	DAPL_GUARD(ia);
	if (async_evd) {
		status = attach_async_evd(ia, async_length, async_evd);
		if (status) {
			dapl_object_destroy(&ia->object);
			return status;
		}
		list_append(&adapter->ias, &ia->object.node);
		dapl_counters_run(ia, DCNT_IA_CM, true);
	}
	*handle = ia;
	return DAT_SUCCESS;
}

static DAT_RETURN ia_open(const char *name, DAT_COUNT async_length, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *handle)
{
	struct dapl_adapter *adapter;
	DAT_RETURN status;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	status = dapl_adapter_get(name, &adapter);
	if (!status) {
		status = ia_create(adapter, async_length, async_evd, handle);
		if (status)
			dapl_adapter_put(adapter);
	}
	pthread_setcancelstate(cancel_state, NULL);
	return status;
}

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle)
{
	if (!async_evd)
		return dapl_open_failed(DAPL_BAD_ARGUMENT(3), "no place for the asynchronous EVD");
	if (!*async_evd && async_length <= 0)
		return dapl_open_failed(DAPL_BAD_ARGUMENT(2),
					"the asynchronous EVD needs a length above 0");
	return ia_open(name, async_length, async_evd, handle);
}

DAT_RETURN dapl_ia_open_query(const char *name, DAT_IA_HANDLE *handle)
{
	return ia_open(name, 0, NULL, handle);
}

/* CNOs, unanswered requests and the endpoints made for them are no obstacle. An LMR has a PZ. */
static bool holds_objects(struct dapl_ia *ia)
{
	for (size_t type = 0; type < DAPL_OBJECT_TYPES; type++) {
		if (type == DAT_HANDLE_TYPE_CNO || type == DAT_HANDLE_TYPE_CR ||
		    type == DAT_HANDLE_TYPE_LMR)
			continue;
		list_for_each(&ia->objects[type], struct dapl_object, object, node) {
			const struct dapl_evd *evd = dapl_object_from(object, DAT_HANDLE_TYPE_EVD);
			const struct dapl_ep *ep = dapl_object_from(object, DAT_HANDLE_TYPE_EP);

			if (!(evd && (evd->inherited || evd->flags & DAT_EVD_ASYNC_FLAG)) &&
			    !(ep && ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING))
				return true;
		}
	}
	return false;
}

/* An EVD that serves another IA of the adapter passes to one that is still open. */
static void evd_release(struct dapl_evd *evd)
{
	struct dapl_ia *new_owner =
		list_first(&evd->object.adapter->ias, struct dapl_ia, object.node);

	dapl_group_enter(&evd->object.member);
	if (!evd->object.users) {
		dapl_evd_destroy(evd);
		return;
	}
	dapl_evd_set_cno(evd, NULL);
	list_remove(&evd->object.node);
	list_append(&new_owner->objects[DAT_HANDLE_TYPE_EVD], &evd->object.node);
	evd->object.ia = new_owner;
	evd->inherited = true;
}

#define DESTROY_ALL(ia, handle_type, kind, destroy)                                           \
	list_for_each_safe(&(ia)->objects[DAT_HANDLE_TYPE_##handle_type], struct dapl_##kind, \
			   each, object.node)                                                 \
	destroy(each)

static DAT_RETURN ia_destroy(struct dapl_ia *ia, bool graceful)
{
	DAPL_GUARD(ia);

	/* A proxy agent would have the progress thread wait for itself. */
	if (dapl_loop_is_current(&ia->object.adapter->loop) || (graceful && holds_objects(ia)))
		return DAPL_BAD_STATE(IA_IN_USE);

	list_remove(&ia->object.node);
	DESTROY_ALL(ia, CR, cr, dapl_cr_destroy);
	DESTROY_ALL(ia, PSP, sp, dapl_sp_destroy);
	DESTROY_ALL(ia, RSP, sp, dapl_sp_destroy);
	DESTROY_ALL(ia, CSP, sp, dapl_sp_destroy);
	DESTROY_ALL(ia, EP, ep, dapl_ep_destroy);
	DESTROY_ALL(ia, SRQ, srq, dapl_srq_destroy);
	DESTROY_ALL(ia, RMR, rmr, dapl_rmr_destroy);
	dapl_lmrs_destroy(ia);
	DESTROY_ALL(ia, PZ, pz, dapl_pz_destroy);
	dapl_drop(ia->async_evd);
	DESTROY_ALL(ia, EVD, evd, evd_release);
	DESTROY_ALL(ia, CNO, cno, dapl_cno_destroy);
	dapl_object_destroy(&ia->object);
	return DAT_SUCCESS;
}

static DAT_RETURN ia_close(struct dapl_ia *ia, bool graceful)
{
	struct dapl_adapter *adapter = ia->object.adapter;
	DAT_RETURN status;
	int cancel_state;

	/* A signal handler that calls exit() gets here, and would wait for the call that it
	 * interrupted. */
	if (dapl_thread_in_library())
		return DAPL_BAD_STATE(IA_IN_USE);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	status = ia_destroy(ia, graceful);
	if (!status)
		dapl_adapter_put(adapter);
	pthread_setcancelstate(cancel_state, NULL);
	return status;
}

DAT_RETURN dapl_ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	struct dapl_ia *ia = dapl_ia_from(handle);

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return DAPL_BAD_ARGUMENT(2);
	return ia_close(ia, flags == DAT_CLOSE_GRACEFUL_FLAG);
}

DAT_RETURN dapl_ia_close_query(DAT_IA_HANDLE handle)
{
	struct dapl_ia *ia = dapl_object_from(handle, DAT_HANDLE_TYPE_IA);

	return ia && !ia->async_evd ? ia_close(ia, false) : DAPL_BAD_HANDLE(_IA);
}

static void describe_provider(struct dapl_adapter *adapter, DAT_PROVIDER_ATTR *result)
{
	const DAT_PROVIDER_INFO *entry = &adapter->entry->info;
	const struct dapl_device_info *info = &adapter->info;
	const bool srq = info->attr.max_srqs > 0;
	DAT_BOOLEAN merges[EVENT_STREAMS][EVENT_STREAMS];
	/* The old registry finds an entry again by the API version and thread safety given here. */
	const DAT_PROVIDER_ATTR attr = {
		.provider_version_major = PROVIDER_VERSION_MAJOR,
		.provider_version_minor = PROVIDER_VERSION_MINOR,
		.dapl_version_major = entry->dapl_version_major,
		.dapl_version_minor = entry->dapl_version_minor,
		.is_thread_safe = entry->is_thread_safe,
		.lmr_mem_types_supported = DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL,
		.iov_ownership_on_return = DAT_IOV_CONSUMER,
		.dat_qos_supported = DAT_QOS_BEST_EFFORT,
		.completion_flags_supported =
			DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
			DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_EVD_THRESHOLD_FLAG,
		.max_private_data_size = (DAT_COUNT)info->connect_data_max,
		.ep_creator = DAT_PSP_CREATES_EP_IFASKED,
		.pz_support = DAT_PZ_UNIQUE,
		.optimal_buffer_alignment = DAT_OPTIMAL_ALIGNMENT,
		.srq_supported = srq,
		.srq_watermarks_supported = srq ? SRQ_WATERMARKS_LOW_SOFT_HARD : 0,
		.srq_info_supported = srq ? COUNTS_BOTH : 0,
		.ep_recv_info_supported = COUNTS_BOTH,
		.rdma_write_for_rdma_read_req = info->read_needs_remote_write,
		.rmr_scope_supported =
			info->ep_mws || info->ep_mrs ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ,
		.num_provider_specific_attr = adapter->named_count,
		.provider_specific_attr = adapter->named,
	};

	for (size_t a = 0; a < EVENT_STREAMS; a++) {
		for (size_t b = 0; b < EVENT_STREAMS; b++)
			merges[a][b] = (a == ASYNC_STREAM) == (b == ASYNC_STREAM);
	}
	/* The ABI declares the matrix const, so the struct cannot be assigned. */
	memcpy(result, &attr, sizeof(attr));
	memcpy((char *)result + offsetof(DAT_PROVIDER_ATTR, evd_stream_merging_supported), merges,
	       sizeof(merges));
	memcpy(result->provider_name, entry->ia_name, sizeof(result->provider_name));
}

DAT_RETURN dapl_ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			 DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			 DAT_PROVIDER_ATTR *provider_attr)
{
	const struct dapl_ia *ia = dapl_object_from(handle, DAT_HANDLE_TYPE_IA);

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (ia_mask & ~DAT_IA_FIELD_ALL)
		return DAPL_BAD_ARGUMENT(3);
	if (ia_mask && !ia_attr)
		return DAPL_BAD_ARGUMENT(4);
	if (provider_mask && !provider_attr)
		return DAPL_BAD_ARGUMENT(6);

	if (async_evd)
		*async_evd = ia->async_evd;
	if (ia_mask)
		*ia_attr = *dapl_limits(&ia->object);
	if (provider_mask)
		describe_provider(ia->object.adapter, provider_attr);
	return DAT_SUCCESS;
}

/* No adapter stands in for another. */
DAT_RETURN dapl_ia_related(DAT_IA_HANDLE handle, DAT_NAME_PTR name, DAT_BOOLEAN *related)
{
	if (!dapl_object_from(handle, DAT_HANDLE_TYPE_IA))
		return DAPL_BAD_HANDLE(_IA);
	if (!name)
		return DAPL_BAD_ARGUMENT(2);
	if (!related)
		return DAPL_BAD_ARGUMENT(3);
	*related = DAT_FALSE;
	return DAT_SUCCESS;
}
