/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones. */
#include "dapl/objects/pz.h"

#include "dapl/calls.h"

DAT_RETURN dapl_pz_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_pz *pz;
	int error;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!handle)
		return DAPL_BAD_ARGUMENT(2);

	DAPL_GUARD(ia);
	pz = dapl_object_create(ia, DAT_HANDLE_TYPE_PZ, sizeof(*pz));
	if (!pz)
		return DAPL_OUT_OF(MEMORY);
	error = dapl_data_ops.pd_create(ia->object.adapter->device, &pz->pd);
	if (error) {
		dapl_object_destroy(&pz->object);
		return dapl_transport_error(error, DAT_RESOURCE_PROTECTION_DOMAIN);
	}
	ia->counters[DCNT_IA_PZ_CREATE]++;
	*handle = pz;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_pz_query(DAT_PZ_HANDLE handle, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	const struct dapl_pz *pz = dapl_object_from(handle, DAT_HANDLE_TYPE_PZ);
	const DAT_RETURN status = dapl_check_query(mask, DAT_PZ_FIELD_ALL, param);

	if (!pz)
		return DAPL_BAD_HANDLE(_PZ);
	if (!status)
		param->ia_handle = dapl_ia_handle(&pz->object);
	return status;
}

void dapl_pz_destroy(struct dapl_pz *pz)
{
	/* While its IA closes, an allocator hook in another thread may be freeing one of its LMRs.
	 */
	for (unsigned int tries = 0; pz->object.users; tries++)
		dapl_back_off(tries);
	pz->object.ia->counters[DCNT_IA_PZ_FREE]++;
	dapl_data_ops.pd_destroy(pz->pd);
	dapl_object_destroy(&pz->object);
}

DAT_RETURN dapl_pz_free(DAT_PZ_HANDLE handle)
{
	struct dapl_pz *pz = dapl_object_from(handle, DAT_HANDLE_TYPE_PZ);

	if (!pz)
		return DAPL_BAD_HANDLE(_PZ);

	DAPL_GUARD(pz);
	if (pz->object.users)
		return DAPL_BAD_STATE(PZ_IN_USE);
	dapl_pz_destroy(pz);
	return DAT_SUCCESS;
}
