/* SPDX-License-Identifier: BSD-2-Clause */
/* Local memory regions. */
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
		length = original->key_entry.length;
		break;
	default:
		return DAPL_BAD_ARGUMENT(2);
	}
	if (!length || length > UINTPTR_MAX - (uintptr_t)spec->base)
		return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	spec->length = (size_t)length;
	return spec->base ? DAT_SUCCESS : DAPL_BAD_ARGUMENT(3);
}

static void let_go_while_pinning(struct dapl_adapter *adapter)
{
	if (dapl_data_ops.mrs_unlocked)
		dapl_unlock(&adapter->lock);
}

static void take_back(struct dapl_adapter *adapter)
{
	if (dapl_data_ops.mrs_unlocked)
		dapl_lock(&adapter->lock);
}

static DAT_RETURN lmr_register(struct dapl_lmr *lmr, const struct dapl_mr_spec *spec)
{
	const uint64_t address = spec->zero_based ? 0 : (uintptr_t)spec->base;
	struct dapl_keys keys;
	int error;

	let_go_while_pinning(lmr->object.adapter);
	error = dapl_data_ops.mr_create(spec, &lmr->mr, &keys);
	take_back(lmr->object.adapter);
	if (error) {
		lmr->mr = NULL;
		return error == EFAULT ? DAPL_BAD_ARGUMENT(3) :
					 dapl_transport_error(error, DAT_RESOURCE_MEMORY_REGION);
	}
	lmr->base = spec->base;
	lmr->key_entry = (struct dapl_key){
		.key = keys.remote,
		.access = spec->access,
		.address = address,
		.length = spec->length,
		.local_address = address,
		.local_key = keys.local,
	};
	/* Only a key that can be written through is ever looked up. */
	if (spec->access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		dapl_key_insert(lmr->pz, &lmr->key_entry);
	return DAT_SUCCESS;
}

static void lmr_discard(struct dapl_lmr *lmr)
{
	dapl_key_remove(lmr->pz, &lmr->key_entry);
	if (lmr->mr)
		dapl_data_ops.mr_destroy(lmr->mr);
	dapl_drop(lmr->pz);
	dapl_object_destroy(&lmr->object);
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

	DAPL_GUARD(ia);
	lmr = dapl_object_create(ia, DAT_HANDLE_TYPE_LMR, sizeof(*lmr));
	if (!lmr)
		return DAPL_OUT_OF(MEMORY);
	dapl_hold(pz);
	lmr->pz = pz;
	lmr->type = type;
	lmr->description = description;
	lmr->privileges = privileges;
	lmr->va_type = va_type;
	spec.pd = pz->pd;
	status = lmr_register(lmr, &spec);
	if (status) {
		lmr_discard(lmr);
		return status;
	}

	ia->counters[DCNT_IA_LMR_CREATE]++;
	*handle = lmr;
	if (local_key)
		*local_key = lmr->key_entry.local_key;
	if (remote_key)
		*remote_key = lmr->key_entry.key;
	if (registered_length)
		*registered_length = lmr->key_entry.length;
	if (registered_address)
		*registered_address = lmr->key_entry.address;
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
		.length = lmr->key_entry.length,
		.pz_handle = lmr->pz,
		.mem_priv = lmr->privileges,
		.va_type = lmr->va_type,
		.lmr_context = lmr->key_entry.local_key,
		.rmr_context = lmr->key_entry.key,
		.registered_size = lmr->key_entry.length,
		.registered_address = lmr->key_entry.address,
	};
	return DAT_SUCCESS;
}

void dapl_lmr_destroy(struct dapl_lmr *lmr)
{
	lmr->object.ia->counters[DCNT_IA_LMR_FREE]++;
	lmr_discard(lmr);
}

DAT_RETURN dapl_lmr_free(DAT_LMR_HANDLE handle)
{
	struct dapl_lmr *lmr = dapl_object_from(handle, DAT_HANDLE_TYPE_LMR);

	if (!lmr)
		return DAPL_BAD_HANDLE(_LMR);

	DAPL_GUARD(lmr);
	if (lmr->object.users)
		return DAPL_BAD_STATE(LMR_IN_USE);
	/* First, since the device may give the key to another region at once. */
	dapl_key_remove(lmr->pz, &lmr->key_entry);
	let_go_while_pinning(lmr->object.adapter);
	dapl_data_ops.mr_destroy(lmr->mr);
	take_back(lmr->object.adapter);
	lmr->mr = NULL;
	dapl_lmr_destroy(lmr);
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
