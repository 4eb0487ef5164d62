/* SPDX-License-Identifier: BSD-2-Clause */
/* Dispatches extension operations, two of which open and close an adapter for queries only. */
#include "dat/handle.h"
#include "dat/registry.h"
#include "dat/resolve.h"
#include "dat/trace/trace.h"

#include <stdlib.h>

#define NOT_IMPLEMENTED DAT_FAILURE(DAT_NOT_IMPLEMENTED, DAT_NO_SUBTYPE)

/* An adapter that is open for queries. The consumer holds the provider's own object. */
struct query {
	struct list node;
	DAT_HANDLE object;
	struct registration *registration;
};

struct query_request {
	struct open_request common;
	va_list arguments;  /* those after the name */
	DAT_HANDLE *result; /* the first of them */
};

/* Under the registry's lock. */
static struct list queries = { &queries, &queries };

static DAT_RETURN open_for_query(struct open_request *common, struct registration *registration,
				 struct reason *reason)
{
	struct query_request *request = container_of(common, struct query_request, common);
	DAT_HANDLE_EXTENDEDOP_FUNC extension = registration->table->handle_extendedop_func;
	struct query *query;
	DAT_RETURN status;
	va_list arguments;

	if (!extension) {
		reason_add(reason, "the provider has no query-only open");
		return NOT_IMPLEMENTED;
	}
	query = malloc(sizeof(*query));
	if (!query) {
		reason_add(reason, "no memory");
		return DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	}

	/* There is no object yet, so the name takes the handle's place. */
	va_copy(arguments, request->arguments);
	status = extension(registration->info.ia_name, DAT_OPEN_EXTENSION_BASE, arguments);
	va_end(arguments);
	if (status != DAT_SUCCESS) {
		free(query);
		return status;
	}
	query->object = *request->result;
	query->registration = registration;
	list_append(&queries, &query->node);
	return DAT_SUCCESS;
}

static DAT_RETURN open_query(va_list arguments)
{
	struct query_request request = {
		.common = { va_arg(arguments, const char *), DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
			    DAT_THREADSAFE, open_for_query },
	};
	DAT_RETURN status = registry_check_name(request.common.name, DAT_INVALID_ARG1);

	if (status != DAT_SUCCESS)
		return status;
	va_copy(request.arguments, arguments);
	request.result = va_arg(arguments, DAT_HANDLE *);
	if (request.result)
		status = registry_resolve(&request.common);
	else
		status = registry_refuse_open(INVALID_HANDLE(DAT_INVALID_HANDLE_IA),
					      "the pointer for the handle is NULL");
	va_end(request.arguments);
	return status;
}

static DAT_RETURN close_query(DAT_HANDLE object, va_list arguments)
{
	DAT_RETURN status = INVALID_HANDLE(DAT_INVALID_HANDLE_IA);

	registry_lock();
	list_for_each(&queries, struct query, query, node) {
		if (query->object != object)
			continue;
		status = query->registration->table->handle_extendedop_func(
			object, DAT_CLOSE_EXTENSION_BASE, arguments);
		if (status == DAT_SUCCESS) {
			registration_release(query->registration);
			list_remove(&query->node);
			free(query);
		}
		break;
	}
	registry_unlock();
	return status;
}

static DAT_RETURN forward(DAT_HANDLE object, DAT_EXTENDED_OP op, va_list arguments)
{
	if (!DAT_HANDLE_TO_PROVIDER(object)->handle_extendedop_func)
		return NOT_IMPLEMENTED;
	return DAT_HANDLE_EXTENDEDOP(object, op, arguments);
}

static DAT_RETURN dispatch(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments)
{
	DAT_HANDLE object;

	if (op == DAT_OPEN_EXTENSION_BASE)
		return open_query(arguments);
	if (op == DAT_CLOSE_EXTENSION_BASE)
		return close_query(handle, arguments);
	object = handle_any_object(handle);
	return object ? forward(object, op, arguments) : INVALID_HANDLE(DAT_INVALID_HANDLE1);
}

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...)
{
	DAT_HANDLE object;
	DAT_RETURN status;
	va_list arguments;

	va_start(arguments, op);
	if (likely(op < DAT_OPEN_EXTENSION_BASE && handle_any_is_direct(handle, &object)))
		status = forward(object, op, arguments);
	else
		status = trace_extension(dispatch, handle, op, arguments);
	va_end(arguments);
	return status;
}
