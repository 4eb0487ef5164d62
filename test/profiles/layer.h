/* SPDX-License-Identifier: BSD-2-Clause */
/* A library for LD_PRELOAD that makes Soft-RoCE follow the profile that DAT_TEST_PROFILE names. */
#ifndef PROFILES_LAYER_H
#define PROFILES_LAYER_H

#include "common/list.h"
#include "common/table.h"
#include "test/profiles/profile.h"

#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>

#define EXPORT __attribute__((visibility("default")))

/* The function that this layer's own hides. */
#define REAL(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

struct layer_context {
	struct ibv_context *ibv;
	struct list node;
	/* Meanwhile ibv->async_fd is an epoll descriptor over these two. */
	int kernel_events;
	int own_events;
	struct list last_wqes; /* QPs whose event has not been read */

	const struct fabric_port *port; /* NULL on RoCE */
	uint8_t gid_index;		/* of the port's IPv4 address */
};

struct layer_qp {
	struct ibv_qp *ibv;
	struct layer_context *context;
	struct table_node node;
	/* Copies, for a poll that runs while the QP is being destroyed. */
	struct ibv_cq *send_cq;
	bool datagram;

	struct ibv_qp_cap cap;
	bool signals_all;
	bool failed;
	uint32_t partition;

	struct table_node id_node; /* by its rdma_cm_id, on iWARP */
	bool has_id;

	struct list last_wqe_node;
	unsigned int unacked_events;

	/* A flush that is still being reported for the requests before its own. */
	struct ibv_wc flush;
	struct list flush_node;

	/* A slot is taken from the post until a completion, its own or a later one, is polled. */
	uint64_t posted;
	uint64_t retired;
	uint64_t wr_ids[];
};

extern const struct profile *profile;
/* Soft-RoCE's, which are the same for every context. */
extern struct ibv_context_ops real_ops;

/* One lock guards all of the layer's state. A thread cannot be cancelled while it holds it. */
void layer_lock(void);
void layer_unlock(void);
void layer_wait(void);
void layer_wake(void);

/* For what would crash the real driver, or spoil the test. */
[[noreturn]] void layer_fatal(const char *reason);

static inline void *refuse(int error)
{
	errno = error;
	return NULL;
}

/* These need the lock. */
struct layer_context *context_of(const struct ibv_context *ibv);
struct layer_qp *qp_of(const struct ibv_context *context, uint32_t qp_num);
struct layer_qp *qp_of_device(const struct ibv_device *device, uint32_t qp_num);
void qp_fail(struct layer_qp *qp);
void iwarp_detach(struct layer_qp *qp);

int events_open(struct layer_context *context);
void events_close(struct layer_context *context);
void events_raise_last_wqe(struct layer_qp *qp);
void events_forget(struct layer_qp *qp);
/* Libibverbs passes async_fd to the kernel, so such a call goes between these, under the lock. */
int events_expose_kernel(struct ibv_context *ibv);
void events_restore(struct ibv_context *ibv, int async_fd);

void fabric_open(struct layer_context *context);
void fabric_describe_port(const struct layer_context *context, struct ibv_port_attr *attr);
int fabric_modify_qp(struct layer_qp *qp, struct ibv_qp_attr *attr, int mask);
uint32_t fabric_qkey(const struct layer_qp *qp, uint32_t qkey);

void data_path_install(struct ibv_context_ops *ops);

#endif
