/* SPDX-License-Identifier: BSD-2-Clause */
/* Remote memory regions. */
#include "dapl/objects/rmr.h"

#include "dapl/calls.h"
#include "dapl/dto/post.h"
#include "dapl/objects/ep.h"

static bool refuses_mws(const struct dapl_binding *binding)
{
	return binding->length && binding->mr->refuses_mws;
}

/* A window that serves a whole zone cannot be zero-based. */
static bool uses_mw(const struct dapl_rmr *rmr, const struct dapl_binding *binding)
{
	const struct dapl_device_info *info = &rmr->object.adapter->info;

	return rmr->for_ep ? info->ep_mws :
			     info->pz_mws && !binding->zero_based && !refuses_mws(binding);
}

static DAT_RETURN rmr_create(DAT_PZ_HANDLE pz_handle, bool for_ep, DAT_RMR_HANDLE *handle)
{
	struct dapl_pz *pz = dapl_object_from(pz_handle, DAT_HANDLE_TYPE_PZ);
	const struct dapl_device_info *info;
	struct dapl_rmr *rmr;

	if (!pz)
		return DAPL_BAD_HANDLE(_PZ);
	if (!handle)
		return DAPL_BAD_ARGUMENT(2);
	info = &pz->object.adapter->info;
	if (for_ep && !info->ep_mws && !info->ep_mrs)
		return DAPL_UNSUPPORTED;

	DAPL_GUARD(pz);
	rmr = dapl_object_create(pz->object.ia, DAT_HANDLE_TYPE_RMR, sizeof(*rmr));
	if (!rmr)
		return DAPL_OUT_OF(MEMORY);
	dapl_hold(pz);
	rmr->pz = pz;
	rmr->for_ep = for_ep;
	list_init(&rmr->ep_node);
	pz->object.ia->counters[DCNT_IA_RMR_CREATE]++;
	*handle = rmr;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_create(DAT_PZ_HANDLE pz_handle, DAT_RMR_HANDLE *handle)
{
	return rmr_create(pz_handle, false, handle);
}

DAT_RETURN dapl_rmr_create_for_ep(DAT_PZ_HANDLE pz_handle, DAT_RMR_HANDLE *handle)
{
	return rmr_create(pz_handle, true, handle);
}

/* Clearing rmr->ep comes last, because enter_binding() takes no group's lock once it is NULL. */
static void clear_binding(struct dapl_rmr *rmr)
{
	dapl_key_remove(&rmr->object.adapter->keys, &rmr->entry);
	if (rmr->mr)
		dapl_data_ops.mr_destroy(rmr->mr);
	dapl_drop(rmr->lmr);
	list_remove(&rmr->ep_node);
	rmr->mr = NULL;
	rmr->lmr = NULL;
	rmr->entry.key = (struct dapl_key){ 0 };
	atomic_store(&rmr->ep, NULL);
}

static void enter_binding(const struct dapl_rmr *rmr)
{
	const struct dapl_ep *ep = atomic_load(&rmr->ep);

	if (ep)
		dapl_group_enter(&ep->object.member);
}

void dapl_rmr_revoke(struct dapl_rmr *rmr)
{
	if (rmr->mw)
		dapl_data_ops.mw_destroy(rmr->mw);
	rmr->mw = NULL;
	clear_binding(rmr);
}

bool dapl_key_invalidated(const struct dapl_qp *qp, uint32_t rkey)
{
	const struct dapl_ep *ep = qp->ep;
	struct dapl_key key;
	int cancel_state;

	ASSERT_GROUP_LOCKED(ep);
	if (!dapl_key_find(&ep->object.adapter->keys, ep->setup.pz, DAPL_RKEY, rkey, &key) ||
	    key.ep != ep)
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	dapl_rmr_revoke(key.rmr);
	pthread_setcancelstate(cancel_state, NULL);
	return true;
}

static DAT_RETURN check_range(const struct dapl_rmr *rmr, const struct dapl_lmr *lmr,
			      const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS privileges)
{
	if (!lmr)
		return DAPL_BAD_HANDLE(_LMR);
	if (lmr->pz != rmr->pz)
		return DAT_FAILURE(DAT_PROTECTION_VIOLATION, DAT_NO_SUBTYPE);
	if (!dapl_range_covers(lmr->entry.key.address, lmr->entry.key.length,
			       range->virtual_address, range->segment_length))
		return DAPL_BAD_ARGUMENT(3);
	if (privileges & ~DAPL_ALL_PRIVILEGES)
		return DAPL_BAD_ARGUMENT(4);
	if (privileges & DAPL_REMOTE_CHANGE &&
	    !(lmr->entry.key.access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG))
		return DAT_FAILURE(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
	return DAT_SUCCESS;
}

/* Gives the binding its window, or else registers its range and leaves the MR in @mr. */
static int prepare(struct dapl_rmr *rmr, const struct dapl_lmr *lmr, const struct dapl_ep *ep,
		   struct dapl_binding *binding, struct dapl_mr **mr)
{
	struct dapl_keys keys = {};
	int error = 0;

	if (binding->length && !uses_mw(rmr, binding)) {
		const struct dapl_mr_spec spec = {
			.pd = rmr->pz->pd,
			.qp = rmr->for_ep ? ep->qp : NULL,
			.base = lmr->base + (binding->address - lmr->entry.key.address),
			.length = binding->length,
			.zero_based = binding->zero_based,
			.access = dapl_implied_access(binding->access),
		};

		error = dapl_data_ops.mr_create(&spec, mr, &keys);
		binding->key = keys.remote;
	} else if (binding->length && !rmr->mw) {
		error = dapl_data_ops.mw_create(rmr->pz->pd, rmr->for_ep, &rmr->mw);
	}
	binding->mw = rmr->mw;
	return error;
}

static void record_binding(struct dapl_rmr *rmr, struct dapl_lmr *lmr, struct dapl_ep *ep,
			   const struct dapl_binding *binding)
{
	dapl_hold(lmr);
	rmr->lmr = lmr;
	rmr->va_type = binding->zero_based ? DAT_VA_TYPE_ZB : DAT_VA_TYPE_VA;
	rmr->entry.key = (struct dapl_key){
		.rkey = binding->key,
		.lkey = lmr->entry.key.lkey,
		.access = binding->access,
		.address = binding->zero_based ? 0 : binding->address,
		.length = binding->length,
		.local_address = binding->address,
		.pz = rmr->pz,
		.rmr = rmr,
		.ep = rmr->for_ep ? ep : NULL,
	};
	if (rmr->for_ep) {
		rmr->ep = ep;
		list_append(&ep->rmrs, &rmr->ep_node);
	}
	dapl_key_insert(&rmr->object.adapter->keys, &rmr->entry, DAPL_RKEY);
}

static DAT_RETURN rebind(struct dapl_rmr *rmr, struct dapl_lmr *lmr, struct dapl_ep *ep,
			 struct dapl_post *post)
{
	struct dapl_binding *binding = post->binding;
	struct dapl_mr *mr = NULL;
	DAT_RETURN status;
	int error;

	/* Before the binding is read: this polls, and a completion may invalidate this very RMR. */
	dapl_ep_reclaim_slots(ep);
	/* It is flushed, or refused, and changes nothing. */
	if (ep->state != DAT_EP_STATE_CONNECTED)
		return dapl_post_locked(ep, post);

	/* A second registration could not be confined to the endpoint. */
	if (rmr->for_ep && uses_mw(rmr, binding) && refuses_mws(binding))
		return DAPL_UNSUPPORTED;
	/* A window that this bind cannot rebind would keep the old key alive. */
	if ((rmr->ep && rmr->ep != ep) || (rmr->mw && !uses_mw(rmr, binding)))
		dapl_rmr_revoke(rmr);
	error = prepare(rmr, lmr, ep, binding, &mr);
	if (error)
		return dapl_transport_error(error, DAT_RESOURCE_MEMORY_REGION);
	/* A device cannot free an MR until the window has really left it. */
	post->previous_lmr = binding->mw ? rmr->lmr : NULL;
	dapl_hold(post->previous_lmr);
	status = dapl_post_locked(ep, post);
	if (status) {
		dapl_drop(post->previous_lmr);
		if (mr)
			dapl_data_ops.mr_destroy(mr);
		return status;
	}
	clear_binding(rmr);
	rmr->mr = mr;
	if (binding->length)
		record_binding(rmr, lmr, ep, binding);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_rmr_bind(DAT_RMR_HANDLE handle, DAT_LMR_HANDLE lmr_handle,
			 const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS privileges,
			 DAT_VA_TYPE va_type, DAT_EP_HANDLE ep_handle, DAT_RMR_COOKIE cookie,
			 DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT *key)
{
	struct dapl_rmr *rmr = dapl_object_from(handle, DAT_HANDLE_TYPE_RMR);
	struct dapl_binding binding = { .access = privileges };
	struct dapl_post post = {
		.op = DAPL_OP_BIND,
		.cookie = cookie,
		.flags = flags,
		.binding = &binding,
		.rmr = rmr,
	};
	struct dapl_lmr *lmr;
	struct dapl_ep *ep;
	DAT_RETURN status;

	if (!rmr)
		return DAPL_BAD_HANDLE(_RMR);
	lmr = dapl_object_of(rmr->object.ia, lmr_handle, DAT_HANDLE_TYPE_LMR);
	ep = dapl_object_of(rmr->object.ia, ep_handle, DAT_HANDLE_TYPE_EP);
	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!range)
		return DAPL_BAD_ARGUMENT(3);
	if (range->segment_length) {
		status = dapl_check_va_type(&rmr->object, va_type, DAPL_BAD_ARGUMENT(5));
		if (!status)
			status = check_range(rmr, lmr, range, privileges);
		if (status)
			return status;
		binding.mr = lmr->mr;
		binding.address = range->virtual_address;
		binding.length = range->segment_length;
		/* A zero-based LMR has no virtual addresses to give a window. */
		binding.zero_based = va_type == DAT_VA_TYPE_ZB;
		if (lmr->va_type == DAT_VA_TYPE_ZB && !binding.zero_based)
			return DAPL_BAD_ARGUMENT(5);
	}

	DAPL_GUARD(ep);
	enter_binding(rmr);
	if (ep->setup.pz != rmr->pz)
		return DAT_FAILURE(DAT_PROTECTION_VIOLATION, DAT_NO_SUBTYPE);
	status = rebind(rmr, lmr, ep, &post);
	if (!status && key)
		*key = rmr->entry.key.rkey;
	return status;
}

DAT_RETURN dapl_rmr_query(DAT_RMR_HANDLE handle, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
{
	const struct dapl_rmr *rmr = dapl_object_from(handle, DAT_HANDLE_TYPE_RMR);
	const DAT_RETURN status = dapl_check_query(mask, DAT_RMR_FIELD_ALL, param);

	if (!rmr)
		return DAPL_BAD_HANDLE(_RMR);
	if (status)
		return status;

	DAPL_GUARD(rmr);
	enter_binding(rmr);
	*param = (DAT_RMR_PARAM){
		.ia_handle = dapl_ia_handle(&rmr->object),
		.pz_handle = rmr->pz,
		.lmr_triplet = { rmr->entry.key.local_address,
				 (DAT_SEG_LENGTH)rmr->entry.key.length, rmr->entry.key.lkey },
		.mem_priv = rmr->entry.key.access,
		.rmr_context = rmr->entry.key.rkey,
		.rmr_scope = rmr->for_ep ? DAT_RMR_SCOPE_EP : DAT_RMR_SCOPE_PZ,
		.va_type = rmr->va_type,
	};
	return DAT_SUCCESS;
}

void dapl_rmr_destroy(struct dapl_rmr *rmr)
{
	rmr->object.ia->counters[DCNT_IA_RMR_FREE]++;
	enter_binding(rmr);
	dapl_rmr_revoke(rmr);
	dapl_drop(rmr->pz);
	dapl_object_destroy(&rmr->object);
}

DAT_RETURN dapl_rmr_free(DAT_RMR_HANDLE handle)
{
	struct dapl_rmr *rmr = dapl_object_from(handle, DAT_HANDLE_TYPE_RMR);

	if (!rmr)
		return DAPL_BAD_HANDLE(_RMR);

	DAPL_GUARD(rmr);
	dapl_rmr_destroy(rmr);
	return DAT_SUCCESS;
}
