/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A provider that is another one, but for one spoilt byte. Its parameters are
 * "ADAPTER KIND OFFSET NTH": the byte at OFFSET of the NTH transfer of that kind which is long
 * enough to have one, or of them all if NTH is 0. The consumer's source is never touched.
 * With the KIND "rmr" it spoils nothing, and reports that it has no RMRs.
 */
#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLIP 0x10
/* Marks a cookie of ours, which holds an index into `fetches`. */
#define TAG 0xfa17000000000000
#define MAX_FETCHES 65536

static char inner_name[DAT_NAME_MAX_LENGTH], kind[16];
static unsigned long offset, nth;
static atomic_ulong seen, fetch_count;
static DAT_PROVIDER own, real, *table;
static DAT_IA_HANDLE inner_ia;

static struct {
	DAT_DTO_COOKIE cookie;
	uint8_t *byte;
} fetches[MAX_FETCHES];

static bool is_victim(const char *this_kind, size_t size)
{
	return !strcmp(kind, this_kind) && size > offset && (++seen == nth || !nth);
}

/* The tools' segments follow one another in memory. */
static uint8_t *start_of(const DAT_LMR_TRIPLET *segments)
{
	return (uint8_t *)(uintptr_t)segments->virtual_address;
}

static uint32_t size_of(DAT_COUNT count, const DAT_LMR_TRIPLET *segments)
{
	return count ? (uint32_t)count * segments->segment_length : 0;
}

static void *spoilt_copy(const void *data, size_t size)
{
	uint8_t *copy = memcpy(malloc(size), data, size);

	copy[offset] ^= FLIP;
	return copy;
}

/* What goes out is replaced by a copy, which is never freed: the tool is about to fail. */
static void spoil_outgoing(const char *this_kind, DAT_EP_HANDLE ep, DAT_COUNT *count,
			   DAT_LMR_TRIPLET **segments)
{
	static thread_local DAT_LMR_TRIPLET copy;
	uint32_t size = size_of(*count, *segments);
	DAT_REGION_DESCRIPTION region;
	DAT_LMR_HANDLE lmr;
	DAT_EP_PARAM param;

	if (!is_victim(this_kind, size))
		return;
	region.for_va = spoilt_copy(start_of(*segments), size);
	copy = (DAT_LMR_TRIPLET){ (uintptr_t)region.for_va, size, 0 };
	if (dat_ep_query(ep, DAT_EP_FIELD_ALL, &param) ||
	    dat_lmr_create(inner_ia, DAT_MEM_TYPE_VIRTUAL, region, size, param.pz_handle,
			   DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &copy.lmr_context, NULL,
			   NULL, NULL))
		abort();
	*count = 1;
	*segments = &copy;
}

/* What is fetched is spoilt when its completion is taken. */
static DAT_DTO_COOKIE spoil_later(const char *this_kind, DAT_COUNT count,
				  const DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie)
{
	unsigned long index;

	if (!is_victim(this_kind, size_of(count, segments)))
		return cookie;
	index = fetch_count++ % MAX_FETCHES;
	fetches[index].cookie = cookie;
	fetches[index].byte = start_of(segments) + offset;
	return (DAT_DTO_COOKIE){ .as_64 = TAG | index };
}

/* The registry dispatches through an object's first word. */
static DAT_RETURN adopt(DAT_RETURN status, const DAT_HANDLE *handle)
{
	if (status == DAT_SUCCESS)
		*(DAT_PROVIDER **)*handle = table;
	return status;
}

static DAT_RETURN inspect(DAT_RETURN status, DAT_EVENT *event)
{
	DAT_DTO_COOKIE *cookie = &event->event_data.dto_completion_event_data.user_cookie;

	if (status != DAT_SUCCESS)
		return status;
	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT)
		return adopt(status, &event->event_data.cr_arrival_event_data.cr_handle);
	if ((cookie->as_64 ^ TAG) < MAX_FETCHES) {
		*fetches[cookie->as_64 ^ TAG].byte ^= FLIP;
		*cookie = fetches[cookie->as_64 ^ TAG].cookie;
	}
	return status;
}

static DAT_RETURN evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno,
			     DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd)
{
	return adopt(real.evd_create_func(ia, length, cno, flags, evd), evd);
}

static DAT_RETURN evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	return inspect(real.evd_dequeue_func(evd, event), event);
}

static DAT_RETURN evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			   DAT_EVENT *event, DAT_COUNT *more)
{
	return inspect(real.evd_wait_func(evd, timeout, threshold, event, more), event);
}

static DAT_RETURN post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	spoil_outgoing("send", ep, &count, &local);
	return real.ep_post_send_func(ep, count, local, cookie, flags);
}

static DAT_RETURN post_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			     DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
			     DAT_COMPLETION_FLAGS flags)
{
	spoil_outgoing("write", ep, &count, &local);
	return real.ep_post_rdma_write_func(ep, count, local, cookie, remote, flags);
}

static DAT_RETURN post_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET *local,
			    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
			    DAT_COMPLETION_FLAGS flags)
{
	cookie = spoil_later("read", count, local, cookie);
	return real.ep_post_rdma_read_func(ep, count, local, cookie, remote, flags);
}

static DAT_RETURN forward(DAT_HANDLE handle, DAT_EXTENDED_OP op, ...)
{
	va_list arguments;
	DAT_RETURN status;

	va_start(arguments, op);
	status = real.handle_extendedop_func(handle, op, arguments);
	va_end(arguments);
	return status;
}

static DAT_RETURN post_immediate(DAT_EP_HANDLE ep, va_list arguments)
{
	DAT_COUNT count = va_arg(arguments, DAT_COUNT);
	DAT_LMR_TRIPLET *local = va_arg(arguments, DAT_LMR_TRIPLET *);
	DAT_DTO_COOKIE cookie = va_arg(arguments, DAT_DTO_COOKIE);
	DAT_RMR_TRIPLET *remote = va_arg(arguments, DAT_RMR_TRIPLET *);
	DAT_UINT32 value = va_arg(arguments, DAT_UINT32);

	spoil_outgoing("write", ep, &count, &local);
	return forward(ep, DAT_IB_RDMA_WRITE_IMMED_OP, count, local, cookie, remote, value,
		       va_arg(arguments, DAT_COMPLETION_FLAGS));
}

static DAT_RETURN post_atomic(DAT_EP_HANDLE ep, DAT_EXTENDED_OP op, va_list arguments)
{
	DAT_UINT64 first = va_arg(arguments, DAT_UINT64);
	DAT_UINT64 swap = op == DAT_IB_CMP_AND_SWAP_OP ? va_arg(arguments, DAT_UINT64) : 0;
	DAT_LMR_TRIPLET *local = va_arg(arguments, DAT_LMR_TRIPLET *);
	DAT_DTO_COOKIE cookie = spoil_later("atomic", 1, local, va_arg(arguments, DAT_DTO_COOKIE));
	DAT_RMR_TRIPLET *remote = va_arg(arguments, DAT_RMR_TRIPLET *);
	DAT_COMPLETION_FLAGS flags = va_arg(arguments, DAT_COMPLETION_FLAGS);

	if (op == DAT_IB_CMP_AND_SWAP_OP)
		return forward(ep, op, first, swap, local, cookie, remote, flags);
	return forward(ep, op, first, local, cookie, remote, flags);
}

static DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments)
{
	if (op == DAT_IB_RDMA_WRITE_IMMED_OP)
		return post_immediate(handle, arguments);
	if (op == DAT_IB_FETCH_AND_ADD_OP || op == DAT_IB_CMP_AND_SWAP_OP)
		return post_atomic(handle, op, arguments);
	return real.handle_extendedop_func(handle, op, arguments);
}

static DAT_RETURN ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
			    DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
			    const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return adopt(real.ep_create_func(ia, pz, receives, requests, connections, attr, ep), ep);
}

static DAT_RETURN ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
				     DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
				     DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return adopt(real.ep_create_with_srq_func(ia, pz, receives, requests, connections, srq,
						  attr, ep),
		     ep);
}

static DAT_RETURN ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
			     DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos,
			     DAT_CONNECT_FLAGS flags)
{
	if (is_victim("request", (size_t)size))
		data = spoilt_copy(data, (size_t)size);
	return real.ep_connect_func(ep, address, qualifier, timeout, size, data, qos, flags);
}

static DAT_RETURN cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID data)
{
	if (is_victim("reply", (size_t)size))
		data = spoilt_copy(data, (size_t)size);
	return real.cr_accept_func(cr, ep, size, data);
}

static DAT_RETURN ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			   DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			   DAT_PROVIDER_ATTR *provider_attr)
{
	DAT_RETURN status =
		real.ia_query_func(ia, async_evd, ia_mask, ia_attr, provider_mask, provider_attr);

	if (ia_attr)
		ia_attr->max_rmrs = 0;
	return status;
}

/* Hands out the inner provider's IA, whose table now leads here. */
static DAT_RETURN ia_open(DAT_NAME_PTR, DAT_COUNT length, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *ia)
{
	DAT_RETURN status = dat_ia_open(inner_name, length, async_evd, &inner_ia);

	if (status != DAT_SUCCESS || (status = dats_get_ia_handle(inner_ia, ia)) != DAT_SUCCESS)
		return status;
	table = DAT_HANDLE_TO_PROVIDER(*ia);
	if (table->evd_create_func == evd_create) /* an earlier open has done the rest */
		return DAT_SUCCESS;
	real = *table;
	table->evd_create_func = evd_create;
	table->ep_create_func = ep_create;
	table->ep_create_with_srq_func = ep_create_with_srq;
	table->evd_dequeue_func = evd_dequeue;
	table->evd_wait_func = evd_wait;
	table->ep_post_send_func = post_send;
	table->ep_post_rdma_write_func = post_write;
	table->ep_post_rdma_read_func = post_read;
	table->handle_extendedop_func = extension;
	table->ep_connect_func = ep_connect;
	table->cr_accept_func = cr_accept;
	if (!strcmp(kind, "rmr"))
		table->ia_query_func = ia_query;
	return DAT_SUCCESS;
}

static DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	DAT_IA_HANDLE inner;

	return dats_get_ia_handle(ia, &inner) ?: dat_ia_close(inner, flags);
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *ia_params)
{
	char *numbers;
	int used;

	if (sscanf(ia_params, "%255s %15s%n", inner_name, kind, &used) != 2)
		return;
	offset = strtoul(ia_params + used, &numbers, 10);
	nth = strtoul(numbers, NULL, 10);
	own = (DAT_PROVIDER){ .device_name = "faulty",
			      .ia_open_func = ia_open,
			      .ia_close_func = ia_close };
	dat_registry_add_provider(&own, info);
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	dat_registry_remove_provider(&own, info);
}
