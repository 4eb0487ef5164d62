/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Local memory regions. The consumer's allocator may create and free them, from any thread and
 * inside any of our calls, so these take neither the adapter's lock nor a group's.
 */
#include "dapl/objects/lmr.h"

#include "dapl/calls.h"

#include <errno.h>

DAT_RETURN dapl_check_va_type(const struct dapl_object *object, DAT_VA_TYPE va_type,
			      DAT_RETURN bad_argument)
{
	if (va_type == DAT_VA_TYPE_ZB)
		return dapl_limits(object)->zb_supported ? DAT_SUCCESS : DAPL_UNSUPPORTED;
	return va_type == DAT_VA_TYPE_VA ? DAT_SUCCESS : bad_argument;
}

DAT_MEM_PRIV_FLAGS dapl_implied_access(DAT_MEM_PRIV_FLAGS privileges)
{
	if (privileges & DAPL_REMOTE_CHANGE)
		privileges |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	return privileges | DAT_MEM_PRIV_LOCAL_READ_FLAG;
}

static DAT_RETURN locate(const struct dapl_ia *ia, DAT_MEM_TYPE type,
			 DAT_REGION_DESCRIPTION description, DAT_VLEN length,
			 struct dapl_mr_spec *spec)
{
	const struct dapl_lmr *original;

	switch (type) {
	case DAT_MEM_TYPE_VIRTUAL:
		spec->base = description.for_va;
		break;
	case DAT_MEM_TYPE_SHARED_VIRTUAL:
		spec->base = description.for_shared_memory.virtual_address;
		break;
	case DAT_MEM_TYPE_LMR:
		original = dapl_object_of(ia, description.for_lmr_handle, DAT_HANDLE_TYPE_LMR);
		if (!original)
			return DAPL_BAD_HANDLE(_LMR);
		spec->base = original->base;
		length = original->entry.key.length;
		break;
	default:
		return DAPL_BAD_ARGUMENT(2);
	}
	if (!length || length > UINTPTR_MAX - (uintptr_t)spec->base)
		return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	spec->length = (size_t)length;
	return spec->base ? DAT_SUCCESS : DAPL_BAD_ARGUMENT(3);
}

static DAT_RETURN lmr_register(struct dapl_lmr *lmr, const struct dapl_mr_spec *spec)
{
	const uint64_t address = spec->zero_based ? 0 : (uintptr_t)spec->base;
	struct dapl_adapter *adapter = lmr->object.adapter;
	struct dapl_keys keys;
	const int error = dapl_data_ops.mr_create(spec, &lmr->mr, &keys);

	if (error)
		return error == EFAULT ? DAPL_BAD_ARGUMENT(3) :
					 dapl_transport_error(error, DAT_RESOURCE_MEMORY_REGION);
	lmr->base = spec->base;
	lmr->entry.key = (struct dapl_key){
		.rkey = keys.remote,
		.lkey = keys.local,
		.access = spec->access,
		.address = address,
		.length = spec->length,
		.local_address = address,
		.pz = lmr->pz,
	};
	/* Only an rkey that can be written through is ever looked up. */
	if (spec->access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		dapl_key_insert(&adapter->keys, &lmr->entry, DAPL_RKEY);
	if (adapter->info.lists_lkeys)
		dapl_key_insert(&adapter->keys, &lmr->entry, DAPL_LKEY);

	dapl_hold(lmr->pz);
	pthread_mutex_lock(&adapter->keys.mutex);
	list_append(&lmr->object.ia->objects[DAT_HANDLE_TYPE_LMR], &lmr->object.node);
	lmr->object.ia->lmrs_created++;
	lmr->object.ia->registered_bytes += spec->length;
	pthread_mutex_unlock(&adapter->keys.mutex);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_create(DAT_IA_HANDLE ia_handle, DAT_MEM_TYPE type,
			   DAT_REGION_DESCRIPTION description, DAT_VLEN length,
			   DAT_PZ_HANDLE pz_handle, DAT_MEM_PRIV_FLAGS privileges,
			   DAT_VA_TYPE va_type, DAT_LMR_HANDLE *handle, DAT_LMR_CONTEXT *local_key,
			   DAT_RMR_CONTEXT *remote_key, DAT_VLEN *registered_length,
			   DAT_VADDR *registered_address)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_pz *pz = dapl_object_of(ia, pz_handle, DAT_HANDLE_TYPE_PZ);
	struct dapl_mr_spec spec = {
		.zero_based = va_type == DAT_VA_TYPE_ZB,
		.access = dapl_implied_access(privileges),
	};
	struct dapl_lmr *lmr;
	DAT_RETURN status;
	int cancel_state;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!pz)
		return DAPL_BAD_HANDLE(_PZ);
	if (privileges & ~DAPL_ALL_PRIVILEGES)
		return DAPL_BAD_ARGUMENT(6);
	if (!handle)
		return DAPL_BAD_ARGUMENT(8);
	status = dapl_check_va_type(&ia->object, va_type, DAPL_BAD_ARGUMENT(7));
	if (!status)
		status = locate(ia, type, description, length, &spec);
	if (status)
		return status;

	lmr = dapl_object_create(NULL, DAT_HANDLE_TYPE_LMR, sizeof(*lmr));
	if (!lmr)
		return DAPL_OUT_OF(MEMORY);
	lmr->object.adapter = ia->object.adapter;
	lmr->object.ia = ia;
	lmr->pz = pz;
	lmr->type = type;
	lmr->description = description;
	lmr->privileges = privileges;
	lmr->va_type = va_type;
	spec.pd = pz->pd;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	status = lmr_register(lmr, &spec);
	pthread_setcancelstate(cancel_state, NULL);
	if (status) {
		dapl_object_destroy(&lmr->object);
		return status;
	}

	*handle = lmr;
	if (local_key)
		*local_key = lmr->entry.key.lkey;
	if (remote_key)
		*remote_key = lmr->entry.key.rkey;
	if (registered_length)
		*registered_length = lmr->entry.key.length;
	if (registered_address)
		*registered_address = lmr->entry.key.address;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_query(DAT_LMR_HANDLE handle, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM *param)
{
	const struct dapl_lmr *lmr = dapl_object_from(handle, DAT_HANDLE_TYPE_LMR);
	const DAT_RETURN status = dapl_check_query(mask, DAT_LMR_FIELD_ALL, param);

	if (!lmr)
		return DAPL_BAD_HANDLE(_LMR);
	if (status)
		return status;
	*param = (DAT_LMR_PARAM){
		.ia_handle = dapl_ia_handle(&lmr->object),
		.mem_type = lmr->type,
		.region_desc = lmr->description,
		.length = lmr->entry.key.length,
		.pz_handle = lmr->pz,
		.mem_priv = lmr->privileges,
		.va_type = lmr->va_type,
		.lmr_context = lmr->entry.key.lkey,
		.rmr_context = lmr->entry.key.rkey,
		.registered_size = lmr->entry.key.length,
		.registered_address = lmr->entry.key.address,
	};
	return DAT_SUCCESS;
}

/* For the thread that has made its handle stale. The hold on the zone keeps the IA open. */
static void lmr_destroy(struct dapl_lmr *lmr)
{
	struct dapl_key_table *keys = &lmr->object.adapter->keys;

	pthread_mutex_lock(&keys->mutex);
	list_remove(&lmr->object.node);
	lmr->object.ia->lmrs_freed++;
	lmr->object.ia->registered_bytes -= lmr->entry.key.length;
	pthread_mutex_unlock(&keys->mutex);
	/* First, since the device may give the key to another MR at once. */
	dapl_key_remove(keys, &lmr->entry);
	dapl_data_ops.mr_destroy(lmr->mr);
	dapl_drop(lmr->pz);
	dapl_object_release(&lmr->object, DAT_HANDLE_TYPE_LMR);
}

static struct dapl_lmr *invalidate_any(struct dapl_ia *ia)
{
	pthread_mutex_t *mutex = &ia->object.adapter->keys.mutex;
	struct dapl_lmr *found = NULL;

	pthread_mutex_lock(mutex);
	list_for_each(&ia->objects[DAT_HANDLE_TYPE_LMR], struct dapl_lmr, lmr, object.node) {
		if (dapl_object_invalidate(&lmr->object, DAT_HANDLE_TYPE_LMR)) {
			found = lmr;
			break;
		}
	}
	pthread_mutex_unlock(mutex);
	return found;
}

void dapl_lmrs_destroy(struct dapl_ia *ia)
{
	struct dapl_lmr *lmr;

	while ((lmr = invalidate_any(ia)))
		lmr_destroy(lmr);
}

DAT_RETURN dapl_lmr_free(DAT_LMR_HANDLE handle)
{
	struct dapl_lmr *lmr = dapl_object_from(handle, DAT_HANDLE_TYPE_LMR);
	int cancel_state;

	if (lmr && lmr->object.users)
		return DAPL_BAD_STATE(LMR_IN_USE);
	if (!lmr || !dapl_object_invalidate(&lmr->object, DAT_HANDLE_TYPE_LMR))
		return DAPL_BAD_HANDLE(_LMR);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lmr_destroy(lmr);
	pthread_setcancelstate(cancel_state, NULL);
	return DAT_SUCCESS;
}

/* Memory is coherent with every device that Linux drives, so only the CPU's own order matters. */
static DAT_RETURN sync_memory(DAT_IA_HANDLE handle, const DAT_LMR_TRIPLET *segments, DAT_VLEN count)
{
	if (!dapl_ia_from(handle))
		return DAPL_BAD_HANDLE(_IA);
	if (count && !segments)
		return DAPL_BAD_ARGUMENT(2);
	atomic_thread_fence(memory_order_seq_cst);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_lmr_sync_rdma_read(DAT_IA_HANDLE handle, const DAT_LMR_TRIPLET *segments,
				   DAT_VLEN count)
{
	return sync_memory(handle, segments, count);
}

DAT_RETURN dapl_lmr_sync_rdma_write(DAT_IA_HANDLE handle, const DAT_LMR_TRIPLET *segments,
				    DAT_VLEN count)
{
	return sync_memory(handle, segments, count);
}
