/* SPDX-License-Identifier: BSD-2-Clause */
/* Asks two adapters whether they back each other up. */
#include "dat/handle.h"
#include "dat/resolve.h"

#define ASYNC_EVD_QLEN 8

static DAT_RETURN ask(DAT_NAME_PTR name, DAT_NAME_PTR other_name, DAT_HA_RELATIONSHIP *answer)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE object;
	DAT_BOOLEAN related;
	DAT_IA_HANDLE ia;
	DAT_RETURN status = dat_ia_open(name, ASYNC_EVD_QLEN, &async_evd, &ia);

	if (status != DAT_SUCCESS)
		return status;
	object = handle_ia_object(ia);
	if (DAT_HANDLE_TO_PROVIDER(object)->ia_ha_related_func &&
	    DAT_IA_HA_RELATED(object, other_name, &related) == DAT_SUCCESS)
		*answer = related ? DAT_HA_TRUE : DAT_HA_FALSE;
	else
		*answer = DAT_HA_UNKNOWN;
	return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

DAT_RETURN registry_providers_related(DAT_NAME_PTR first_name, DAT_NAME_PTR second_name,
				      DAT_HA_RELATIONSHIP *relationship)
{
	DAT_RETURN status = registry_check_name(first_name, DAT_INVALID_ARG1);
	DAT_HA_RELATIONSHIP first = DAT_HA_UNKNOWN;
	DAT_HA_RELATIONSHIP second = DAT_HA_UNKNOWN;

	if (status == DAT_SUCCESS)
		status = registry_check_name(second_name, DAT_INVALID_ARG2);
	if (status == DAT_SUCCESS && !relationship)
		status = DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
	if (status == DAT_SUCCESS)
		status = ask(first_name, second_name, &first);
	if (status == DAT_SUCCESS)
		status = ask(second_name, first_name, &second);
	if (status != DAT_SUCCESS)
		return status;

	if (first == DAT_HA_UNKNOWN)
		*relationship = second;
	else if (second == DAT_HA_UNKNOWN || second == first)
		*relationship = first;
	else
		*relationship = DAT_HA_CONFLICTING;
	return DAT_SUCCESS;
}
