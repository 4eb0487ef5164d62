/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses the profile, and opens and describes a device. */
#include "test/profiles/layer.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef ibv_query_port

const struct profile *profile;
struct ibv_context_ops real_ops;

static typeof(((struct verbs_context *)NULL)->query_port) real_query_port;
static typeof(((struct verbs_context *)NULL)->query_device_ex) real_query_device_ex;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static thread_local int cancel_state;
static struct list contexts = { &contexts, &contexts };

void layer_lock(void)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
}

void layer_unlock(void)
{
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void layer_wait(void)
{
	pthread_cond_wait(&changed, &lock);
}

void layer_wake(void)
{
	pthread_cond_broadcast(&changed);
}

void layer_fatal(const char *reason)
{
	fprintf(stderr, "device profile: fatal error: %s\n", reason);
	abort();
}

/* A child that closes async_fd expects to have let go of the kernel's file. */
static void in_child(void)
{
	list_for_each(&contexts, struct layer_context, context, node) {
		close(context->kernel_events);
		close(context->own_events);
		context->kernel_events = context->own_events = -1;
	}
	layer_unlock();
}

[[gnu::constructor]] static void choose_profile(void)
{
	const char *name = getenv("DAT_TEST_PROFILE");

	for (profile = profiles; profile->name; profile++)
		if (name && !strcmp(name, profile->name))
			break;
	if (!profile->name)
		layer_fatal("DAT_TEST_PROFILE names no profile of test/profiles/table.c");
	pthread_atfork(layer_lock, layer_unlock, in_child);
}

struct layer_context *context_of(const struct ibv_context *ibv)
{
	list_for_each(&contexts, struct layer_context, context, node)
		if (context->ibv == ibv)
			return context;
	layer_fatal("the context is not open");
}

struct layer_qp *qp_of_device(const struct ibv_device *device, uint32_t qp_num)
{
	list_for_each(&contexts, struct layer_context, context, node)
		if (context->ibv->device == device && qp_of(context->ibv, qp_num))
			return qp_of(context->ibv, qp_num);
	return NULL;
}

/* Only Soft-RoCE has this file. */
EXPORT int access(const char *path, int mode)
{
	if (fnmatch("/sys/*/infiniband/*/parent", path, 0))
		return REAL(access)(path, mode);
	errno = ENOENT;
	return -1;
}

static void lower(int *value, uint32_t limit)
{
	if (limit)
		*value = MIN(*value, (int)limit);
}

static void describe_device(struct ibv_device_attr *attr)
{
	attr->vendor_id = profile->vendor_id;
	attr->vendor_part_id = profile->vendor_part_id;
	lower(&attr->max_sge, profile->send_sge_max);
	lower(&attr->max_sge, profile->recv_sge_max);
	lower(&attr->max_srq_sge, profile->recv_sge_max);
	lower(&attr->max_sge_rd, profile->read_sge_max);
	/* A request may take two of Soft-RoCE's slots. */
	attr->max_qp_wr /= 2;
	lower(&attr->max_qp_wr, profile->send_blocks_max ? profile->send_blocks_max : 16384);

	if (profile->no_atomics)
		attr->atomic_cap = IBV_ATOMIC_NONE;
	if (profile->mws != MW_BOTH_TYPES)
		attr->device_cap_flags &= ~(unsigned int)(IBV_DEVICE_MEM_WINDOW_TYPE_2A |
							  IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	if (profile->mws == MW_NONE) {
		attr->device_cap_flags &= ~(unsigned int)IBV_DEVICE_MEM_WINDOW;
		attr->max_mw = 0;
	}
	if (profile->srqs != SRQ_GROWS)
		attr->device_cap_flags &= ~(unsigned int)IBV_DEVICE_SRQ_RESIZE;
	if (profile->srqs == SRQ_NONE)
		attr->max_srq = attr->max_srq_wr = attr->max_srq_sge = 0;
	if (profile->no_ud)
		attr->max_ah = 0;
}

EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	const int error = REAL(ibv_query_device)(context, attr);

	if (!error)
		describe_device(attr);
	return error;
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	const int error = real_query_device_ex(context, input, attr, size);

	if (!error)
		describe_device(&attr->orig_attr);
	return error;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *result,
		      size_t size)
{
	struct ibv_port_attr attr = {};
	const int error = real_query_port(context, port, &attr, sizeof(attr));

	if (error)
		return error;
	attr.lid = profile->roce_lid;
	if (profile->no_message_size)
		attr.max_msg_sz = 0;
	layer_lock();
	fabric_describe_port(context_of(context), &attr);
	layer_unlock();
	memcpy(result, &attr, MIN(size, sizeof(attr)));
	return 0;
}

/* Programs that were built before rdma-core 21 have a structure that ends with the flags. */
EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port,
			  struct _compat_ibv_port_attr *attr)
{
	return query_port(context, port, (struct ibv_port_attr *)attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

static void install(struct ibv_context *ibv)
{
	struct verbs_context *extended = verbs_get_ctx(ibv);

	real_ops = ibv->ops;
	real_query_port = extended->query_port;
	real_query_device_ex = extended->query_device_ex;
	extended->query_port = query_port;
	extended->query_device_ex = query_device_ex;
	data_path_install(&ibv->ops);
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct layer_context *context = calloc(1, sizeof(*context));
	int error;

	if (!context)
		return NULL;
	context->ibv = REAL(ibv_open_device)(device);
	error = context->ibv ? events_open(context) : errno;
	if (error || !context->ibv) {
		if (context->ibv)
			REAL(ibv_close_device)(context->ibv);
		free(context);
		return refuse(error);
	}
	fabric_open(context);
	layer_lock();
	install(context->ibv);
	list_append(&contexts, &context->node);
	layer_unlock();
	return context->ibv;
}

EXPORT int ibv_close_device(struct ibv_context *ibv)
{
	struct layer_context *context;

	layer_lock();
	context = context_of(ibv);
	list_remove(&context->node);
	layer_unlock();
	events_close(context);
	free(context);
	return REAL(ibv_close_device)(ibv);
}
