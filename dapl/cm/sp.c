/* SPDX-License-Identifier: BSD-2-Clause */
/* Service points. */
#include "dapl/cm/sp.h"

#include "dapl/calls.h"
#include "dapl/cm/address.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"

#include <errno.h>

/* Every transport has a port of its own for each of these. */
#define FIRST_FREE_QUALIFIER 1024U
#define FREE_QUALIFIERS (64000U - FIRST_FREE_QUALIFIER)

struct dapl_sp *dapl_sp_find(const struct dapl_ia *ia, DAT_CONN_QUAL qualifier)
{
	static const DAT_HANDLE_TYPE types[] = { DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP,
						 DAT_HANDLE_TYPE_CSP };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		list_for_each(&ia->objects[types[i]], struct dapl_sp, sp, object.node) {
			if (sp->qualifier == qualifier)
				return sp;
		}
	}
	return NULL;
}

static int sp_listen(struct dapl_sp *sp)
{
	const bool common = dapl_object_type(&sp->object) == DAT_HANDLE_TYPE_CSP;

	return dapl_cm_ops.listen(sp->object.adapter->device, sp, common ? &sp->address : NULL,
				  sp->qualifier, &sp->listener);
}

static int sp_listen_anywhere(struct dapl_sp *sp)
{
	static atomic_uint next;
	int error = EADDRINUSE;

	for (unsigned int i = 0; i < FREE_QUALIFIERS && error == EADDRINUSE; i++) {
		sp->qualifier = FIRST_FREE_QUALIFIER + atomic_fetch_add(&next, 1) % FREE_QUALIFIERS;
		error = sp_listen(sp);
	}
	return error == EADDRINUSE ? EACCES : error;
}

/* Makes one like @model, whose EVD may be NULL. @found, unless NULL, asks for any free qualifier.
 */
static DAT_RETURN sp_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, const struct dapl_sp *model,
			    DAT_CONN_QUAL *found, DAT_HANDLE *handle)
{
	struct dapl_sp *sp;
	int error;

	if (!model->evd)
		return DAPL_BAD_HANDLE(_EVD_CR);
	if (!handle)
		return DAPL_BAD_ARGUMENT(5);

	DAPL_GUARD(ia);
	if (model->ep)
		dapl_group_enter(&model->ep->object.member);
	if (model->ep && model->ep->state != DAT_EP_STATE_UNCONNECTED)
		return dapl_ep_state_error(model->ep);
	sp = dapl_object_create(ia, type, sizeof(*sp));
	if (!sp)
		return DAPL_OUT_OF(MEMORY);
	sp->evd = model->evd;
	sp->qualifier = model->qualifier;
	sp->flags = model->flags;
	sp->ep = model->ep;
	sp->comm = model->comm;
	sp->address = model->address;

	error = found ? sp_listen_anywhere(sp) : sp_listen(sp);
	if (error) {
		dapl_object_destroy(&sp->object);
		if (error == EADDRINUSE && type == DAT_HANDLE_TYPE_CSP)
			return DAT_FAILURE(DAT_PORT_IN_USE, DAT_NO_SUBTYPE);
		return dapl_transport_error(error, DAT_RESOURCE_DEVICE);
	}
	dapl_hold(sp->evd);
	dapl_count(ia->object.adapter, DCNT_IA_CM_LISTEN);
	if (sp->ep) {
		sp->ep->state = DAT_EP_STATE_RESERVED;
		ia->counters[DCNT_IA_RSP_CREATE]++;
	} else {
		ia->counters[found ? DCNT_IA_PSP_CREATE_ANY : DCNT_IA_PSP_CREATE]++;
	}
	if (found)
		*found = sp->qualifier;
	*handle = sp;
	return DAT_SUCCESS;
}

static DAT_RETURN psp_create(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL qualifier, DAT_CONN_QUAL *found,
			     DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_sp model = { .qualifier = qualifier, .flags = flags };

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG)
		return DAPL_BAD_ARGUMENT(4);
	model.evd = dapl_evd_for(ia, evd, DAT_EVD_CR_FLAG);
	return sp_create(ia, DAT_HANDLE_TYPE_PSP, &model, found, handle);
}

DAT_RETURN dapl_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
			   DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return psp_create(ia, qualifier, NULL, evd, flags, handle);
}

DAT_RETURN dapl_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *qualifier, DAT_EVD_HANDLE evd,
			       DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *handle)
{
	return qualifier ? psp_create(ia, 0, qualifier, evd, flags, handle) : DAPL_BAD_ARGUMENT(2);
}

DAT_RETURN dapl_rsp_create(DAT_IA_HANDLE ia_handle, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
			   DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_sp model = { .qualifier = qualifier };

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	model.ep = dapl_object_of(ia, ep, DAT_HANDLE_TYPE_EP);
	if (!model.ep)
		return DAPL_BAD_HANDLE(_EP);
	model.evd = dapl_evd_for(ia, evd, DAT_EVD_CR_FLAG);
	return sp_create(ia, DAT_HANDLE_TYPE_RSP, &model, NULL, handle);
}

DAT_RETURN dapl_csp_create(DAT_IA_HANDLE ia_handle, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			   DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_sp model = {};
	DAT_RETURN status;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!comm)
		return DAPL_BAD_ARGUMENT(2);
	if (!address)
		return DAPL_BAD_ARGUMENT(3);
	model.comm = *comm;
	model.address = dapl_address_copy(address);
	status = dapl_address_port(&model.address, &model.qualifier);
	if (status)
		return status;
	if (comm->domain != model.address.any.sa_family || comm->type != SOCK_STREAM ||
	    (comm->protocol && comm->protocol != IPPROTO_TCP))
		return DAT_FAILURE(DAT_COMM_NOT_SUPPORTED, DAT_NO_SUBTYPE);
	model.evd = dapl_evd_for(ia, evd, DAT_EVD_CR_FLAG);
	return sp_create(ia, DAT_HANDLE_TYPE_CSP, &model, NULL, handle);
}

DAT_RETURN dapl_psp_query(DAT_PSP_HANDLE handle, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	const struct dapl_sp *sp = dapl_object_from(handle, DAT_HANDLE_TYPE_PSP);
	const DAT_RETURN status = dapl_check_query(mask, DAT_PSP_FIELD_ALL, param);

	if (!sp)
		return DAPL_BAD_HANDLE(_PSP);
	if (!status)
		*param = (DAT_PSP_PARAM){ dapl_ia_handle(&sp->object), sp->qualifier, sp->evd,
					  sp->flags };
	return status;
}

DAT_RETURN dapl_rsp_query(DAT_RSP_HANDLE handle, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	const struct dapl_sp *sp = dapl_object_from(handle, DAT_HANDLE_TYPE_RSP);
	const DAT_RETURN status = dapl_check_query(mask, DAT_RSP_FIELD_ALL, param);

	if (!sp)
		return DAPL_BAD_HANDLE(_RSP);
	if (!status)
		*param = (DAT_RSP_PARAM){ dapl_ia_handle(&sp->object), sp->qualifier, sp->evd,
					  sp->ep };
	return status;
}

DAT_RETURN dapl_csp_query(DAT_CSP_HANDLE handle, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
{
	struct dapl_sp *sp = dapl_object_from(handle, DAT_HANDLE_TYPE_CSP);
	const DAT_RETURN status = dapl_check_query(mask, DAT_CSP_FIELD_ALL, param);

	if (!sp)
		return DAPL_BAD_HANDLE(_CSP);
	if (!status)
		*param = (DAT_CSP_PARAM){ dapl_ia_handle(&sp->object), &sp->comm, &sp->address.any,
					  sp->evd };
	return status;
}

void dapl_sp_destroy(struct dapl_sp *sp)
{
	sp->object.ia->counters[sp->ep ? DCNT_IA_RSP_FREE : DCNT_IA_PSP_FREE]++;
	dapl_cm_ops.unlisten(sp->listener);
	if (sp->ep && !sp->spent) {
		dapl_group_enter(&sp->ep->object.member);
		sp->ep->state = DAT_EP_STATE_UNCONNECTED;
	}
	dapl_drop(sp->evd);
	dapl_object_destroy(&sp->object);
}

static DAT_RETURN sp_free(struct dapl_sp *sp, DAT_RETURN bad_handle)
{
	if (!sp)
		return bad_handle;

	DAPL_GUARD(sp);
	dapl_sp_destroy(sp);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_psp_free(DAT_PSP_HANDLE handle)
{
	return sp_free(dapl_object_from(handle, DAT_HANDLE_TYPE_PSP), DAPL_BAD_HANDLE(_PSP));
}

DAT_RETURN dapl_rsp_free(DAT_RSP_HANDLE handle)
{
	return sp_free(dapl_object_from(handle, DAT_HANDLE_TYPE_RSP), DAPL_BAD_HANDLE(_RSP));
}

DAT_RETURN dapl_csp_free(DAT_CSP_HANDLE handle)
{
	return sp_free(dapl_object_from(handle, DAT_HANDLE_TYPE_CSP), DAPL_BAD_HANDLE(_CSP));
}
