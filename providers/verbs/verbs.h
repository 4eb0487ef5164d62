/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The objects of the verbs data path, which the three connection managers share. [control] and
 * [group] name the lock that covers a field or a call, as in dapl/transport.h. A field with neither
 * is set when its object is created. A function with neither is [control].
 */
#ifndef VERBS_VERBS_H
#define VERBS_VERBS_H

#include "common/table.h"
#include "dapl/transport.h"
#include "providers/verbs/quirks.h"
#include "providers/verbs/tuning.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>

#define VERBS_QKEY 0x78654321

/* Send queue slots beyond the consumer's: two drain WRs (disconnect, destroy), one keepalive. */
#define VERBS_EMPTY_WRITE_SLOTS 3
/* Likewise, for the invalidation that comes before a type 2 window is bound again. */
#define VERBS_REBIND_SLOTS 8

/* Why an open fails. */
#define VERBS_NO_RDMA DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE)
#define VERBS_BAD_PARAMS DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED)
#define VERBS_BAD_SETTING DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_NO_SUBTYPE)

/* A work request's id is its struct dapl_wr, plus one of these. */
enum verbs_tag {
	TAG_REQUEST,
	TAG_RECEIVE,
	TAG_OTHER_RECEIVE, /* of an SRQ or a datagram QP */
	/*
	 * A request whose completion lowers a count: a rebind, or a read on an ordered QP. Alone it
	 * is a drain WR, and added to the struct verbs_qp it is a keepalive.
	 */
	TAG_EXTRA,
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

/* [control] */
struct verbs_keepalives {
	struct list qps; /* in the order of their next checks */
	struct dapl_timer timer;
	uint64_t idle_time;	  /* between keepalives of an idle QP, or DAPL_NEVER */
	uint64_t path_changed_at; /* when the port last went down or changed its addresses */
};

enum verbs_keepalive_state {
	KEEPALIVE_NONE,
	KEEPALIVE_POSTED,
	KEEPALIVE_ACKED,
};

struct verbs_keepalive {
	enum verbs_keepalive_state state; /* [group]; the rest is [control] */
	bool path_unverified; /* the QP has not been seen to work since path_changed_at */
	uint64_t check_at;
	uint64_t sent_at;
	struct list node;
};

/* [control] */
struct verbs_drain {
	struct dapl_timer timer;
	const struct dapl_wr *oldest; /* at the last check; only compared */
	uint64_t waited;	      /* for that one */
};

/*
 * One port of a device. A connection manager embeds it in its own state, which comes from
 * pages_alloc() because a forked child reads it.
 */
struct verbs_device {
	struct dapl_device base;
	/*
	 * A lower address may be an offset into a zero-based MR, which cannot go inline.
	 * Registering such an MR raises it, under no lock.
	 */
	_Atomic uint64_t inline_floor;
	struct ibv_context *context;
	int command_fd; /* the context's, which a forked child may be unable to read */
	struct ibv_comp_channel *comp_channel;
	struct ibv_cq *placeholder_cq; /* see quirks.h */
	struct ibv_device_attr limits;
	struct verbs_quirks quirks;
	struct tuning tuning;
	uint8_t port;
	uint16_t pkey_index;
	enum ibv_mtu mtu;
	bool iwarp;
	bool ethernet;
	bool mws;
	bool ep_mws;
	bool ordered_writes;

	/* [control] */
	struct ibv_port_attr port_attr;
	struct verbs_gid gids[GID_KINDS];
	struct verbs_gid roce_v1_gids[GID_KINDS]; /* for peers that lack RoCE v2 */
	struct dapl_watch comp_channel_watch;
	struct dapl_watch event_watch;
	uint64_t srq_depth;	/* of all SRQs together */
	uint32_t outgrown_srqs; /* that are deeper than the device's queue */
	bool last_wqe_seen;
	struct list qps;
	struct verbs_keepalives keepalives;
};

struct verbs_pd {
	struct dapl_pd base;
	struct ibv_pd *ibv_pd;
	/* [control] */
	uint32_t references; /* the core's, and one for each QP and SRQ */
	struct list ahs;
	struct table ahs_by_peer;
};

struct verbs_mr {
	struct dapl_mr base;
	struct ibv_mr *ibv_mr;
};

/* One of the device's CQs, whose context it is. [control], and both locks to change the links. */
struct verbs_cq_part {
	struct ibv_cq *ibv_cq;
	struct verbs_cq *cq; /* NULL once that is destroyed, while a QP lingers */
	struct verbs_cq_part *older;
	uint64_t cqes_needed; /* for all that its QPs can have outstanding, SRQs apart */
	uint32_t srq_users;
	uint32_t qps;
};

struct verbs_cq {
	struct dapl_cq base;
	struct verbs_device *device;
	unsigned int special_flags; /* the wc_flags of a receive that is not a plain message */

	/* [group] */
	struct ibv_cq *ibv_cq; /* the newest part's */
	/* The driver's own, unless there are several parts or a QP lingers. */
	int (*poll)(struct ibv_cq *ibv_cq, int room, struct ibv_wc *batch);
	struct verbs_cq_part *newest; /* changed with both locks */
	const struct verbs_cq_part *first_polled;
	bool armed_by_core;
	bool armed_for_solicited;
	uint32_t fenced_qps;	/* that hold a request back until a read completes here */
	uint32_t lingering_qps; /* that the core has let go of; their completions are dropped */
	struct table qps;	/* struct verbs_cq_entry, by qp_num */

	/* [control] */
	bool overcommitted; /* a part is too small, so it is emptied as completions arrive */
};

/* A QP's share of a CQ. */
struct verbs_cq_entry {
	struct table_node node;
	struct verbs_qp *qp;
	struct verbs_cq_part *part; /* NULL if the entry is unused */
	uint32_t cqes;
	bool uses_srq;
};

struct verbs_srq {
	struct dapl_device_srq base;
	struct ibv_srq *ibv_srq;
	struct verbs_pd *pd;
	/* [group] */
	uint32_t room;	      /* in the device's queue */
	struct dapl_wr *held; /* the first receive that found none */
	/* [control] */
	uint32_t capacity;
	uint32_t depth;
	bool outgrown;	     /* the device has refused to grow its queue */
	uint32_t references; /* the core's, and one for each QP */
};

struct verbs_qp {
	struct dapl_qp base;
	struct ibv_qp *ibv_qp;
	struct verbs_device *device;
	uint32_t inline_max;
	uint32_t unsignalled_max;
	enum verbs_tag receive_tag;
	bool datagram;
	bool ordered;	/* its requests go through order.c */
	bool slow_post; /* it is ordered, or its doorbell is a cancellation point */

	/* [group] */
	bool requests_failed; /* the completions still to come are all flushes */
	bool closing;
	uint8_t rebinds;	   /* outstanding */
	uint8_t drain_wrs;	   /* outstanding */
	uint32_t unsignalled_left; /* suppressed requests, until one has to be signalled */
	uint32_t reads;		   /* outstanding, if it is ordered */
	struct dapl_wr *held;	   /* the first request that the device has not been given */
	struct dapl_lkey_cache lkey_cache;
	struct verbs_cq_entry request_entry;
	struct verbs_cq_entry receive_entry; /* unused if the two CQs are one */
	struct list bound_ep_mws;	     /* which the peer can invalidate */

	struct verbs_cq *request_cq;
	struct verbs_cq *receive_cq;
	struct verbs_srq *srq;
	uint32_t request_slots;
	uint32_t receive_slots;
	uint8_t reads_in;
	uint8_t reads_out;

	/* [control] */
	/* The core's, and on iWARP a cm_id's. With only the second, the QP "lingers". */
	uint8_t references;
	bool closes_in_order;  /* iWARP: the error state would reset the TCP connection */
	bool awaits_last_wqe;  /* it may yet complete a receive of its SRQ */
	struct list other_mws; /* whose last bind was posted here */
	struct verbs_keepalive keepalive;
	struct verbs_drain drain;
	struct list node;
};

static inline struct verbs_device *verbs_device_of(struct dapl_device *base)
{
	return container_of(base, struct verbs_device, base);
}

static inline struct verbs_pd *verbs_pd_of(struct dapl_pd *base)
{
	return container_of(base, struct verbs_pd, base);
}

static inline struct verbs_cq *verbs_cq_of(struct dapl_cq *base)
{
	return container_of(base, struct verbs_cq, base);
}

static inline struct verbs_srq *verbs_srq_of(struct dapl_device_srq *base)
{
	return container_of(base, struct verbs_srq, base);
}

static inline struct verbs_qp *verbs_qp_of(struct dapl_qp *base)
{
	return container_of(base, struct verbs_qp, base);
}

/* port.c: the devices of this host, and the ia_params that name them. */

struct verbs_params {
	char name[DAT_NAME_MAX_LENGTH];
	uint8_t port; /* 0 if none is given */
};

DAT_RETURN verbs_parse_params(const char *ia_params, struct verbs_params *params);
DAT_RETURN verbs_require_rdma(void);
/* Sets the device's context, port and limits. Port 0 stands for the first active one. */
DAT_RETURN verbs_port_open(struct verbs_device *device, const char *name, uint8_t port);
/* ibv_query_device(), which also fails if @context is not of the device that it was opened for. */
int verbs_query_device(struct ibv_context *context, struct ibv_device_attr *attr);
/* The number that starts a file in the port's sysfs directory, or 0. */
uint64_t verbs_port_number(const struct ibv_context *context, uint8_t port, const char *file);

/* probe.c */

/* Corrects the device's limits, windows and quirks. */
void verbs_probe(struct verbs_device *device);
bool verbs_has_datagrams(struct ibv_context *context, const struct ibv_device_attr *attr);

/* fork.c */

void verbs_device_atfork_child(const struct dapl_device *base);

/* gid.c */

/* Reads the port's addresses, at open and whenever they change. */
void verbs_read_gids(struct verbs_device *device);
/* These give NULL if the port has no such GID. */
const struct verbs_gid *verbs_best_gid(const struct verbs_device *device);
const struct verbs_gid *verbs_gid_towards(const struct verbs_device *device,
					  const union ibv_gid *peer, bool roce_v1);
/* Whether a peer has to be told that the path from @own is RoCE v1. */
bool verbs_gid_is_roce_v1(const struct verbs_device *device, const struct verbs_gid *own);

/* Some RoCE drivers report a LID, which means nothing. */
static inline uint16_t verbs_lid(const struct verbs_device *device, uint16_t lid)
{
	return device->ethernet ? 0 : lid;
}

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

/*
 * @device starts zeroed, but for dapl_device_init() and the path tuning. Close it whether this
 * succeeds or not.
 */
DAT_RETURN verbs_device_open(struct verbs_device *device, const char *name, uint8_t port,
			     struct dapl_device_info *info);
void verbs_device_close(struct verbs_device *device);
/* Fails an open for the errno of a step that should have worked. */
DAT_RETURN verbs_open_error(const char *step, int error);
int verbs_watch(const struct verbs_device *device, struct dapl_watch *watch,
		enum dapl_poll_set poll_set, int fd);

static inline uint8_t verbs_ack_retries(const struct verbs_device *device, uint8_t wanted)
{
	return device->quirks.retry_7_is_infinite && wanted == 7 ? 6 : wanted;
}

/* As a QP's attribute has it: n in 4.096 us x 2^n. */
static inline uint8_t verbs_ack_timer(const struct verbs_device *device)
{
	return MAX(device->tuning.ack_timer, device->limits.local_ca_ack_delay);
}

static inline uint64_t verbs_ack_timeout(const struct verbs_device *device)
{
	return UINT64_C(4096) << verbs_ack_timer(device);
}

static inline uint32_t verbs_mtu_bytes(enum ibv_mtu mtu)
{
	return UINT32_C(128) << mtu;
}

/* events.c */

void verbs_serve_events(struct verbs_device *device);
void verbs_read_counters(struct dapl_device *base, uint64_t counters[DCNT_IA_ALL_COUNTERS]);

struct verbs_sigpipe_guard {
	bool discard;
	bool unblock;
};

struct verbs_sigpipe_guard verbs_sigpipe_block(const struct verbs_device *device);
void verbs_sigpipe_restore(const struct verbs_sigpipe_guard *guard);

/* Discards a SIGPIPE that @device raises in the rest of the block. Cancellation must be off. */
#define VERBS_SIGPIPE_GUARD(device)                                       \
	[[gnu::cleanup(verbs_sigpipe_restore),                            \
	  maybe_unused]] const struct verbs_sigpipe_guard sigpipe_guard = \
		verbs_sigpipe_block(device)

/* mr.c */

int verbs_pd_create(struct dapl_device *device, struct dapl_pd **created);
/* Drops one reference. */
void verbs_pd_destroy(struct dapl_pd *base);
int verbs_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **created,
		    struct dapl_keys *keys);
void verbs_mr_destroy(struct dapl_mr *base);
unsigned int verbs_remote_access(DAT_MEM_PRIV_FLAGS privileges);

/* ah.c */

/* The address vector for a peer's port. Returns 0, or EHOSTUNREACH. */
int verbs_init_ah_attr(const struct verbs_device *device, uint16_t lid, const union ibv_gid *gid,
		       bool roce_v1, struct ibv_ah_attr *attr);
/* Its address handle, which lasts as long as @pd. Returns NULL and sets errno on failure. */
struct ibv_ah *verbs_ah_get(struct verbs_pd *pd, uint16_t lid, const union ibv_gid *gid,
			    bool roce_v1);
void verbs_ahs_release(struct verbs_pd *pd);

/* mw.c */

int verbs_mw_create(struct dapl_pd *pd, bool for_ep, struct dapl_mw **created);
void verbs_mw_destroy(struct dapl_mw *base);
/* These two have both locks. The second is for a QP that executes no more requests. */
int verbs_post_bind(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags);
void verbs_mws_release(struct verbs_qp *qp);

/* cq.c */

/* With no @evd it is private to one QP, and gives no notification. */
int verbs_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		    struct dapl_cq **created);
void verbs_cq_destroy(struct dapl_cq *base);
void verbs_cq_arm(struct dapl_cq *base, bool solicited_only);
/*
 * The life of a QP's share, in order. The first chooses its part, before the ibv_qp is created. The
 * middle two have the group's lock. The last follows ibv_destroy_qp(), and takes that lock.
 */
void verbs_cq_reserve(struct verbs_cq *cq, struct verbs_cq_entry *entry);
void verbs_cq_add_qp(struct verbs_cq_entry *entry, struct verbs_qp *qp);
void verbs_cq_remove_qp(struct verbs_cq_entry *entry);
void verbs_cq_release(const struct verbs_cq_entry *entry);
/* Makes room for an SRQ that has grown. */
void verbs_cq_fit(const struct verbs_cq_entry *entry);
/* [group]. Empties it now, and again at its next completion, whether or not the consumer polls. */
void verbs_cq_arm_and_empty(struct verbs_cq *cq);
void verbs_serve_comp_channel(struct dapl_watch *watch, uint32_t events);

/* completion.c */

/* [group] */
void verbs_cq_empty(struct verbs_cq *cq);

/* srq.c */

int verbs_srq_create(struct dapl_pd *pd, struct dapl_srq *owner, uint32_t depth, uint32_t segments,
		     struct dapl_device_srq **created);
void verbs_srq_put(struct verbs_srq *srq);
void verbs_srq_destroy(struct dapl_device_srq *base);
int verbs_srq_resize(struct dapl_device_srq *base, uint32_t depth);
void verbs_srq_arm_limit(struct dapl_device_srq *base, uint32_t level);

/* qp.c */

int verbs_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **created);
void verbs_qp_destroy(struct dapl_qp *base);
void verbs_qp_put(struct verbs_qp *qp);
/* Moves a new RC QP to INIT, or a UD one to RTS. */
int verbs_qp_start(const struct verbs_device *device, struct ibv_qp *qp, uint16_t pkey_index);

/* drain.c */

void verbs_qp_drain(struct dapl_qp *base);
/* [group]. An empty write whose completion shows that the device is done with all before it. */
void verbs_post_drain_wr(struct verbs_qp *qp);

/* keepalive.c */

/* During open. With an idle time of 0, an idle QP sends none. */
void verbs_keepalives_init(struct verbs_device *device, uint32_t idle_milliseconds);
/* For a QP whose connection is established. */
void verbs_keepalive_start(struct verbs_qp *qp);
/* These two take the group's lock. */
void verbs_keepalive_send(struct verbs_qp *qp);
enum verbs_keepalive_state verbs_keepalive_poll(struct verbs_qp *qp);
/* [group] */
void verbs_keepalive_completed(struct verbs_qp *qp, enum ibv_wc_status status);
/* The port has gone down or changed its addresses, so packets may have had no route. */
void verbs_paths_changed(struct verbs_device *device);

static inline uint64_t verbs_keepalive_id(const struct verbs_qp *qp)
{
	return (uintptr_t)qp + TAG_EXTRA;
}

/* order.c, all [group] */

int verbs_post_in_order(struct verbs_qp *qp, struct dapl_wr *wr);
void verbs_read_finished(struct verbs_qp *qp);

/* post.c, all [group] */

int verbs_srq_post_recv(struct dapl_device_srq *base, struct dapl_wr *wr);
/* A receive has left the device's queue, so one that was held takes its place. */
int verbs_srq_post_held(struct verbs_srq *srq);
int verbs_post_refused(struct dapl_qp *base, struct dapl_wr *wr, int error);
/* For a bind that changes no window. */
int verbs_post_null_bind(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags);
/* A request that does nothing but complete in its turn. */
int verbs_post_empty_write(struct verbs_qp *qp, uint64_t id, unsigned int flags);

#endif
