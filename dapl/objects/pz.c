/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones. */
#include "dapl/objects/pz.h"

#include "dapl/calls.h"

void dapl_key_insert(struct dapl_pz *pz, struct dapl_key *key_entry)
{
	table_insert(&pz->keys, &key_entry->node, key_entry->key);
	key_entry->listed = true;
}

void dapl_key_remove(struct dapl_pz *pz, struct dapl_key *key_entry)
{
	if (key_entry->listed)
		table_remove(&pz->keys, &key_entry->node);
	key_entry->listed = false;
}

struct dapl_key *dapl_key_find(const struct dapl_pz *pz, uint32_t key)
{
	struct table_node *node = table_find(&pz->keys, key);

	return node ? container_of(node, struct dapl_key, node) : NULL;
}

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
	pz->object.ia->counters[DCNT_IA_PZ_FREE]++;
	dapl_data_ops.pd_destroy(pz->pd);
	table_release(&pz->keys);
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
