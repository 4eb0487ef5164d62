/* SPDX-License-Identifier: BSD-2-Clause */
/* The objects of the verbs data path, which the three connection managers share. */
#ifndef VERBS_VERBS_H
#define VERBS_VERBS_H

#include "common/table.h"
#include "dapl/transport.h"
#include "providers/verbs/tuning.h"

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>

#define VERBS_QKEY 0x78654321

/* Send queue slots beyond the consumer's: one drain WR to drain, one to close, and a keepalive. */
#define VERBS_DRAIN_SLOTS 3
/* Likewise, for the invalidation that comes before a type 2 window is bound again. */
#define VERBS_REBIND_SLOTS 8

/* Why an open fails. */
#define VERBS_NO_RDMA DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE)
#define VERBS_NO_MEMORY DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY)
#define VERBS_BAD_PARAMS DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED)
#define VERBS_BAD_SETTING DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_NO_SUBTYPE)

/* A work request's id is its struct dapl_wr, plus one of these. */
enum verbs_tag {
	TAG_REQUEST,
	TAG_RECEIVE,
	TAG_OTHER_RECEIVE, /* of an SRQ or a datagram QP */
	TAG_EXTRA, /* a rebind, a counted read, a keepalive, or with no work a drain WR behind all
		    */
	TAG_MASK = 3,
};

/* On RoCE both ends of a path need the same kind of GID. The better kinds come last. */
enum verbs_gid_kind {
	GID_LINK_LOCAL,
	GID_IPV6,
	GID_IPV4,
	GID_KINDS,
};

struct verbs_gid {
	union ibv_gid gid;
	enum ibv_gid_type type;
	uint8_t index;
	bool present;
};

struct verbs_keepalives {
	struct list qps; /* in the order of their next visits */
	struct dapl_timer timer;
	uint64_t idle_time;	  /* between keepalives of an idle QP, or DAPL_NEVER */
	uint64_t path_changed_at; /* when the port last went down or changed its addresses */
};

struct verbs_keepalive {
	struct list node;
	uint64_t check_at;
	uint64_t sent_at;
	bool outstanding;
	bool path_unverified; /* the QP has not been seen to work since path_changed_at */
};

/* One port of a device. A connection manager embeds it in its own state. */
struct dapl_device {
	struct dapl_adapter *adapter;
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_port_attr port_attr;
	struct tuning tuning;
	uint8_t port;
	uint16_t pkey_index;
	enum ibv_mtu mtu;
	bool iwarp;
	bool ethernet;
	bool software;
	bool soft_roce;
	bool mws;
	bool ep_mws;
	bool ordered_writes;
	struct verbs_gid gids[GID_KINDS];

	/* A lower address may be an offset into a zero-based region, which cannot go inline. */
	_Atomic uint64_t inline_floor;
	struct ibv_comp_channel *notifications;
	struct dapl_watch notification_watch;
	struct dapl_watch event_watch;
	struct dapl_cq *spare_cq; /* for a QP that has none */
	uint64_t srq_depth;	  /* of all SRQs together */
	struct list qps;
	struct table qps_by_number;
	struct verbs_keepalives keepalives;
};

struct dapl_pd {
	struct dapl_device *device;
	struct ibv_pd *ibv_pd;
	struct list ahs;
	struct table ahs_by_peer;
	pthread_mutex_t mrs_lock; /* regions come and go outside the adapter's lock */
	struct table mrs_by_key;  /* kept only for ordered writes */
};

struct dapl_mr {
	struct ibv_mr *ibv_mr;
	struct dapl_pd *pd;
	uint64_t address; /* of its first byte, as its keys have it */
	struct table_node by_key;
};

struct dapl_cq {
	struct ibv_cq *cq;
	struct dapl_device *device;
	struct dapl_evd *evd;
	uint64_t demand; /* the completions that its QPs can have outstanding, SRQs apart */
	uint32_t srq_users;
	uint32_t holders;   /* QPs that await a completion to go on */
	bool overcommitted; /* too small for that, so it is emptied as completions arrive */
	bool wanted;	    /* the core awaits a notification */
};

struct dapl_device_srq {
	struct ibv_srq *ibv_srq;
	struct dapl_device *device;
	uint32_t capacity;
	uint32_t depth;
};

struct dapl_qp {
	struct ibv_qp *ibv_qp;
	struct dapl_device *device;
	uint32_t inline_max;
	bool keeps_order;	   /* its requests go through order.c */
	uint32_t unsignalled_left; /* suppressed requests, until one has to be signalled */
	uint32_t unsignalled_max;
	enum verbs_tag receive_tag;

	struct dapl_ep *ep;
	struct dapl_pd *pd;
	struct dapl_cq *request_cq;
	struct dapl_cq *receive_cq;
	struct dapl_device_srq *srq;
	uint32_t request_slots;
	uint32_t receive_slots;
	uint32_t reads;	      /* outstanding, if it keeps order */
	struct dapl_wr *held; /* the first request that the device has not been given */
	uint8_t reads_in;
	uint8_t reads_out;
	uint8_t rebinds;   /* outstanding */
	uint8_t drain_wrs; /* outstanding */
	bool datagram;
	bool requests_failed; /* the completions still to come are all flushes */
	bool consuming;	      /* it may yet complete a receive of its SRQ */
	bool closing;
	struct list mws; /* last bound through it */
	struct verbs_keepalive keepalive;
	struct list node;
	struct table_node by_number;
};

/* port.c: the devices of this host, and the words that name them. */

struct verbs_params {
	char name[DAT_NAME_MAX_LENGTH];
	uint8_t port; /* 0 if none is given */
};

DAT_RETURN verbs_parse_params(const char *ia_params, struct verbs_params *params);
DAT_RETURN verbs_require_rdma(void);
/* Sets the device's context, port and limits. Port 0 stands for the first active one. */
DAT_RETURN verbs_port_open(struct dapl_device *device, const char *name, uint8_t port);
/* ibv_query_device(), which also fails if @context is not of the device that it was opened for. */
int verbs_query_device(struct ibv_context *context, struct ibv_device_attr *attr);
bool verbs_is_software(const struct ibv_context *context);
/* The number that starts a file in the port's sysfs directory, or 0. */
uint64_t verbs_port_number(const struct ibv_context *context, uint8_t port, const char *file);

/* fork.c */

void verbs_device_atfork_child(const struct dapl_device *device);

/* gid.c */

/* Reads the port's addresses, at open and whenever they change. */
void verbs_read_gids(struct dapl_device *device);
/* These give NULL if the port has no such GID. */
const struct verbs_gid *verbs_best_gid(const struct dapl_device *device);
const struct verbs_gid *verbs_gid_towards(const struct dapl_device *device,
					  const union ibv_gid *peer);

/* discover.c */

/* The providers of one port are listed in this order. */
enum verbs_manager {
	MANAGER_CMA,
	MANAGER_SCM,
	MANAGER_UCM,
};

/* Added to the rank of a port's second and later names. */
#define VERBS_ALIAS_RANK 5000

/* The rank of an offer, or 0 if the port is not active. */
uint32_t verbs_rank(struct ibv_context *context, uint8_t port, enum verbs_manager manager,
		    bool *ethernet);
/* Offers every active InfiniBand and RoCE port, under the names that scm or ucm has for it. */
void verbs_offer_ports(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer, enum verbs_manager manager);

/* device.c */

/* @device starts zeroed, or with its path tuning read. Close it whether this succeeds or not. */
DAT_RETURN verbs_device_open(struct dapl_device *device, struct dapl_adapter *adapter,
			     const char *name, uint8_t port, struct dapl_device_info *info);
void verbs_device_close(struct dapl_device *device);
/* Fails an open for the errno of a step that should have worked. */
DAT_RETURN verbs_open_error(const char *step, int error);
int verbs_watch(struct dapl_adapter *adapter, struct dapl_watch *watch, enum dapl_poll_set poll_set,
		int fd);

/* Soft-RoCE takes 7 retries to mean for ever. */
static inline uint8_t verbs_ack_retries(const struct dapl_device *device, uint8_t wanted)
{
	return device->soft_roce && wanted == 7 ? 6 : wanted;
}

static inline uint32_t verbs_mtu_bytes(enum ibv_mtu mtu)
{
	return UINT32_C(128) << mtu;
}

/* events.c */

void verbs_serve_events(struct dapl_device *device);
void verbs_read_counters(struct dapl_device *device, uint64_t counters[DCNT_IA_ALL_COUNTERS]);

/* memory.c */

int verbs_pd_create(struct dapl_device *device, struct dapl_pd **pd);
void verbs_pd_destroy(struct dapl_pd *pd);
int verbs_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **created,
		    struct dapl_keys *keys);
void verbs_mr_destroy(struct dapl_mr *mr);
unsigned int verbs_remote_access(DAT_MEM_PRIV_FLAGS privileges);

/* Whether @segment lies in a region of @pd. Only a device with ordered writes can tell. */
bool verbs_segment_is_valid(struct dapl_pd *pd, const struct ibv_sge *segment);

/* route.c */

/* The address vector for a peer's port. Returns 0, or EHOSTUNREACH. */
int verbs_init_ah_attr(const struct dapl_device *device, uint16_t lid, const union ibv_gid *gid,
		       struct ibv_ah_attr *attr);
/* Its address handle, which lasts as long as @pd. Returns NULL and sets errno on failure. */
struct ibv_ah *verbs_ah_get(struct dapl_pd *pd, uint16_t lid, const union ibv_gid *gid);
void verbs_ahs_release(struct dapl_pd *pd);

/* window.c */

int verbs_mw_create(struct dapl_pd *pd, bool for_ep, struct dapl_mw **created);
void verbs_mw_destroy(struct dapl_mw *mw);
int verbs_post_bind(struct dapl_qp *qp, struct dapl_wr *wr, unsigned int flags);
/* For a QP that executes no more requests. */
void verbs_mws_release(struct dapl_qp *qp);

/* cq.c */

int verbs_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		    struct dapl_cq **cq);
void verbs_cq_destroy(struct dapl_cq *cq);
void verbs_cq_arm(struct dapl_cq *cq, bool solicited_only);
/* Makes room for its demand, which has risen. */
void verbs_cq_fit(struct dapl_cq *cq);
/* Empties it now, and again at its next completion, whether or not the consumer polls. */
void verbs_cq_attend(struct dapl_cq *cq);
void verbs_serve_notifications(struct dapl_watch *watch, uint32_t events);

/* completion.c */

void verbs_cq_empty(struct dapl_cq *cq);

/* shared.c */

int verbs_srq_create(struct dapl_pd *pd, struct dapl_srq *context, uint32_t depth,
		     uint32_t segments, struct dapl_device_srq **srq);
void verbs_srq_destroy(struct dapl_device_srq *srq);
int verbs_srq_resize(struct dapl_device_srq *srq, uint32_t depth);
int verbs_srq_arm_limit(struct dapl_device_srq *srq, uint32_t level);

/* QP.c */

int verbs_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **created);
void verbs_qp_destroy(struct dapl_qp *qp);
void verbs_qp_drain(struct dapl_qp *qp);
/* Takes a new queue pair as far as it goes without a peer. */
int verbs_qp_start(const struct dapl_device *device, struct ibv_qp *qp);

/* keepalive.c */

void verbs_keepalives_init(struct dapl_device *device);
/* For a QP whose connection is established. */
void verbs_keepalive_start(struct dapl_qp *qp);
void verbs_keepalive_ended(struct dapl_qp *qp, enum ibv_wc_status status);
/* Packets may have had no way out. */
void verbs_paths_changed(struct dapl_device *device);

static inline uint64_t verbs_keepalive_id(const struct dapl_qp *qp)
{
	return (uintptr_t)qp + TAG_EXTRA;
}

/* order.c */

int verbs_post_in_order(struct dapl_qp *qp, struct dapl_wr *wr);
void verbs_read_finished(struct dapl_qp *qp);

/* post.c */

int verbs_srq_post_recv(struct dapl_device_srq *srq, struct dapl_wr *wr);
/* A request that does nothing but complete in its turn. */
int verbs_post_empty_write(struct dapl_qp *qp, uint64_t id, unsigned int flags);

#endif
