/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface between the DAT core and a transport. A provider is the core linked with one
 * definition each of dapl_cm_ops, dapl_data_ops and the data-path functions below them.
 *
 * Each call and upcall names the lock under which it is made:
 *
 *   [control]  The adapter's lock. Watch and timer handlers have it too. Its holder takes a
 *              group's lock with dapl_qp_lock() or dapl_worker_lock(), and keeps that until it
 *              returns to the core or the loop. So it should call a device before that, not after.
 *   [group]    The lock of the group that the QP, CQ or SRQ is in, and perhaps no other. The call
 *              may come from a post or a dequeue, and must reach no cancellation point.
 *   [none]     The call may come from inside the consumer's allocator, in any thread, also one that
 *              holds the locks above. It may wait for no lock that is held across the allocator.
 *
 * No upcall destroys a cm_id or a QP: the core defers that until the transport has returned.
 * Operations that return int return 0 or an errno.
 */
#ifndef DAPL_TRANSPORT_H
#define DAPL_TRANSPORT_H

#include "common/log.h"
#include "common/settings.h"
#include "common/util.h"
#include "dapl/os/loop.h"
#include "dapl/wr.h"

#include <dat2/dat_descriptor.h>
#include <dat2/dat_ib_extensions.h>
#include <netinet/in.h>

/* The core's objects, which a transport only hands back. */
struct dapl_adapter;
struct dapl_connection;
struct dapl_ep;
struct dapl_evd;
struct dapl_sp;
struct dapl_srq;

/* A transport embeds each of these in its own object, and fills it in. */

/* Shared by all IAs opened under one name. */
struct dapl_device {
	struct dapl_adapter *adapter;
	struct dapl_loop *loop;
};

/* Behind a PZ. */
struct dapl_pd {
	struct dapl_device *device;
};

/* Behind an LMR, and behind an RMR that has no memory window. */
struct dapl_mr {
	struct dapl_pd *pd;
	bool refuses_mws; /* set by a transport that has windows */
};

/* Behind an RMR. */
struct dapl_mw {
	struct dapl_pd *pd;
};

/* Behind an EVD that takes completions. */
struct dapl_cq {
	struct dapl_evd *evd;
};

/* Behind an SRQ. */
struct dapl_device_srq {
	struct dapl_srq *srq;
};

/* Behind an EP, for one connection. */
struct dapl_qp {
	struct dapl_ep *ep;
	struct dapl_pd *pd;
};

/* Behind a service point. */
struct dapl_listener {
	struct dapl_sp *sp;
};

enum dapl_cm_state {
	DAPL_CM_CONNECTING, /* resolving the peer, or connecting a socket to it */
	DAPL_CM_REQ_SENT,
	DAPL_CM_REQ_WAIT,
	DAPL_CM_REQ_RCVD,
	DAPL_CM_REP_SENT,
	DAPL_CM_ESTABLISHED,
	DAPL_CM_DREQ_SENT,
	DAPL_CM_DREQ_RCVD,
	DAPL_CM_CLOSED,
};

/* The handshake of one connection, and afterwards what tells of its end. */
struct dapl_cm_id {
	enum dapl_cm_state state;
	/* Both are NULL before connect() or accept(), and after cm_id_close(). */
	struct dapl_qp *qp;
	struct dapl_connection *connection;
};

/*
 * The transport's state for one group: the EVDs, EPs, SRQs and CNOs that refer to each other. The
 * core allocates dapl_data_ops.worker_size bytes for it, zeroed, and sets the device.
 */
struct dapl_worker {
	struct dapl_device *device;
};

/* The bits of DAPL_DBG_TYPE, for log_topic(). */
enum dapl_topic {
	DAPL_LOG_ERROR = 0x1,
	DAPL_LOG_WARNING = 0x2,
	DAPL_LOG_EVD = 0x4,
	DAPL_LOG_CM = 0x8,
	DAPL_LOG_EP = 0x10,
	DAPL_LOG_DEVICE = 0x20,
	DAPL_LOG_DTO = 0x80,
};

#define DAPL_PRIVATE_DATA_MAX 256

union dapl_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct dapl_bytes {
	const void *data;
	size_t size;
};

static const struct dapl_bytes dapl_no_bytes = { NULL, 0 };

/* What a transport says of its device. It starts zeroed. */
struct dapl_device_info {
	DAT_IA_ATTR attr; /* names, versions and limits; the core sets the pointers and extension */
	union dapl_address address;
	size_t connect_data_max;
	size_t accept_data_max;
	size_t reject_data_max;
	uint32_t datagram_size_max; /* 0: no UD endpoints */
	bool atomics;
	bool immediate_data;
	bool pz_mws; /* otherwise the core binds an RMR by registering its range again */
	bool ep_mws;
	bool ep_mrs;	    /* an MR can be confined to one QP, and invalidated by its peer */
	bool lists_lkeys;   /* the transport calls dapl_segment_is_registered() */
	bool single_worker; /* all QPs share state, so all objects form one group */
	bool read_needs_remote_write; /* of the memory that it reads into */
	bool reviews_refused_posts;   /* the transport has post_refused() */
	bool fork_unsafe; /* after fork() the device may write to the child's copy of a page */
};

struct dapl_mr_spec {
	struct dapl_pd *pd;
	struct dapl_qp *qp; /* if not NULL, the only one whose peer may use the key */
	void *base;
	size_t length;
	bool zero_based; /* both keys address it from 0 */
	DAT_MEM_PRIV_FLAGS access;
};

struct dapl_keys {
	uint32_t local;
	uint32_t remote;
};

struct dapl_qp_spec {
	struct dapl_ep *ep;
	struct dapl_pd *pd;
	struct dapl_cq *request_cq; /* NULL if the endpoint has no such queue */
	struct dapl_cq *receive_cq;
	struct dapl_device_srq *device_srq; /* NULL without an SRQ */
	uint32_t request_depth;
	uint32_t receive_depth;
	uint32_t request_segments;
	uint32_t receive_segments;
	uint32_t reads_in;
	uint32_t reads_out;
	bool datagram;
};

/* Why a connection, or the attempt at one, is over. */
enum dapl_end_reason {
	DAPL_END_DISCONNECTED, /* the peer closed it, or died */
	DAPL_END_BROKEN,
	DAPL_END_PEER_BROKEN, /* the peer closed it for a failure at its end */
	DAPL_END_REJECTED,    /* by the peer's consumer */
	DAPL_END_REFUSED,     /* by the peer's provider */
	DAPL_END_NO_LISTENER, /* the core tries again for a moment */
	DAPL_END_UNREACHABLE,
	DAPL_END_TIMED_OUT,
};

struct dapl_conn_req {
	struct dapl_cm_id *cm_id;
	union dapl_address address; /* the requester's */
	struct dapl_bytes private_data;
	bool datagram;
};

/* All [control], unless noted. */
struct dapl_cm_ops {
	const char *name;	    /* the value of DAT_IB_PROVIDER_NAME */
	const char *if_unreachable; /* what a user should do then, or NULL for the usual advice */
	/* Each is ended by NULL, as is the list of them. */
	const DAT_SETTING *const *const *settings;

	/* These three have no lock, and no other thread uses the device meanwhile. */
	void (*discover)(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer);
	/* Calls dapl_device_init(). Fails through dapl_open_failed(). */
	DAT_RETURN(*open)
	(struct dapl_adapter *adapter, const char *ia_params, struct dapl_device_info *info,
	 struct dapl_device **device);
	/* All its objects are gone and the progress thread has ended. */
	void (*close)(struct dapl_device *device);

	/* @address is NULL for the device's own. A qualifier that is taken gives EADDRINUSE. */
	int (*listen)(struct dapl_device *device, struct dapl_sp *sp,
		      const union dapl_address *address, DAT_CONN_QUAL qualifier,
		      struct dapl_listener **listener);
	/* The cm_ids that the core has been given live on. */
	void (*unlisten)(struct dapl_listener *listener);

	/*
	 * The port of an IP @address is to be ignored; an address of no use to this transport gives
	 * EAFNOSUPPORT. A peer that cannot be reached is reported by upcall, which may come at
	 * once.
	 */
	int (*connect)(struct dapl_qp *qp, struct dapl_connection *connection,
		       const union dapl_address *address, DAT_CONN_QUAL qualifier,
		       struct dapl_bytes private_data, struct dapl_cm_id **cm_id);
	/* The result is reported by upcall, at once if the requester has already gone. */
	void (*accept)(struct dapl_cm_id *cm_id, struct dapl_qp *qp,
		       struct dapl_connection *connection, struct dapl_bytes private_data);
	/* The consumer's refusal. The cm_id is closed next. */
	void (*reject)(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);
	/*
	 * Ends a cm_id in any state, tells the peer, and does not wait for it. An unanswered
	 * request is refused; a UD cm_id that is established goes silently. No upcall names the
	 * connection afterwards. If it has a QP, that group's lock is held, and the QP is destroyed
	 * later.
	 */
	void (*cm_id_close)(struct dapl_cm_id *cm_id, bool broken);
};

/* All [control], unless noted. A transport that lacks one gives a stub. */
struct dapl_data_ops {
	int (*pd_create)(struct dapl_device *device, struct dapl_pd **pd);
	void (*pd_destroy)(struct dapl_pd *pd);

	/* [none]. After mr_destroy() no transfer touches the memory, which may be unmapped already.
	 */
	int (*mr_create)(const struct dapl_mr_spec *spec, struct dapl_mr **mr,
			 struct dapl_keys *keys);
	void (*mr_destroy)(struct dapl_mr *mr);

	/* Destroying a window unbinds it. That is [group] when the peer has invalidated its key. */
	int (*mw_create)(struct dapl_pd *pd, bool for_ep, struct dapl_mw **mw);
	void (*mw_destroy)(struct dapl_mw *mw);

	/*
	 * A transport that queues no completions itself gives a NULL @cq. One that does grows the
	 * queue to hold all that its QPs can have outstanding.
	 */
	int (*cq_create)(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
			 struct dapl_cq **cq);
	void (*cq_destroy)(struct dapl_cq *cq);
	/* [group]. Asks for one call of dapl_cq_notified(), from a watch in the data set. */
	void (*cq_arm)(struct dapl_cq *cq, bool solicited_only);

	/*
	 * For a transport that moves data only when it is called; the others give a size of 0, and
	 * none of these is called. A worker starts armed: whatever needs doing makes a watch in the
	 * data set ready. While the consumer polls, the core disarms it and calls
	 * dapl_worker_poll().
	 */
	size_t worker_size;
	void (*worker_init)(struct dapl_worker *worker);
	/* Moves the QPs of @from. Both are armed, and both groups are locked. */
	void (*worker_merge)(struct dapl_worker *into, struct dapl_worker *from);
	/* [group] */
	void (*worker_arm)(struct dapl_worker *worker, bool armed);
	/*
	 * [group]. Serves every QP that may have missed its arming, and returns whether it did
	 * anything. A peer need not fence to see an arming, so the core calls it again a
	 * millisecond or more later.
	 */
	bool (*worker_sweep)(struct dapl_worker *worker);

	int (*srq_create)(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth,
			  uint32_t segments, struct dapl_device_srq **device_srq);
	/* The group's lock is held for these three too. */
	void (*srq_destroy)(struct dapl_device_srq *device_srq);
	int (*srq_resize)(struct dapl_device_srq *device_srq, uint32_t depth);
	/* Asks for dapl_srq_ran_low() when fewer than @level receives remain, if the device can. */
	void (*srq_arm_limit)(struct dapl_device_srq *device_srq, uint32_t level);
	/* [group] */
	int (*srq_post_recv)(struct dapl_device_srq *device_srq, struct dapl_wr *wr);

	/* Receives may be posted at once; requests once it is connected, or at once for UD. */
	int (*qp_create)(const struct dapl_qp_spec *spec, struct dapl_qp **qp);
	/*
	 * The group's lock is held for these two too. The first reports what has really completed,
	 * and stops touching the consumer's memory. The core then flushes the rest: a transport
	 * never reports DAT_DTO_ERR_FLUSHED.
	 */
	void (*qp_destroy)(struct dapl_qp *qp);
	/*
	 * A graceful disconnect waits for the outstanding requests. See that the last is reported,
	 * even if it is suppressed. If one keeps waiting for a receive that the peer does not post,
	 * call dapl_qp_ended() after DAPL_DRAIN_RNR_TIMEOUT.
	 */
	void (*qp_drain)(struct dapl_qp *qp);
	/*
	 * [group], and only with reviews_refused_posts. A post to @qp has failed with @error.
	 * Returns the error for the consumer, or 0 if @wr stays posted, to be reported or flushed.
	 */
	int (*post_refused)(struct dapl_qp *qp, struct dapl_wr *wr, int error);

	/*
	 * In a forked child: lets go of whatever keeps the parent's QPs alive. Of the heap, it may
	 * read only what pages_alloc() gave.
	 */
	void (*atfork_child)(const struct dapl_device *device);
	/* Stores the running totals of the DCNT_IA_LNK and DCNT_IA_DIAG counters. */
	void (*read_counters)(struct dapl_device *device, uint64_t counters[DCNT_IA_ALL_COUNTERS]);
};

#define DAPL_DRAIN_RNR_TIMEOUT (5 * DAPL_SECOND)

extern const struct dapl_cm_ops dapl_cm_ops;
extern const struct dapl_data_ops dapl_data_ops;

/*
 * The data path, all [group]. A transport defines these by name, so that the linker can inline them
 * into the DAT calls, with all that they call unless it is NOINLINE.
 */

/*
 * The WR is already the last of its queue, and stays valid until it is reported, which may be
 * before these return. On failure the core takes it back. A bind has the adapter's lock too.
 */
int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr);
int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr);
/*
 * For a connected QP with no request outstanding: sends a plain message if that completes it, with
 * no upcall. Otherwise returns false, and the core posts it.
 */
bool dapl_qp_send_eager(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment);

enum dapl_polled {
	DAPL_POLLED_NONE,
	DAPL_POLLED_ALL,
	DAPL_POLLED_SOME, /* there may be more */
};

/* Reports one batch of completions. */
enum dapl_polled dapl_cq_poll(struct dapl_cq *cq);
/* Moves some data. It is quick, and may pass over idle QPs. */
void dapl_worker_poll(struct dapl_worker *worker);

/* Upcalls: the device. All [control], or during open. */

#define DAPL_NO_DEVICE DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE)
#define DAPL_NO_MEMORY DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY)
#define DAPL_PORT_DOWN DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)
#define DAPL_NO_ADDRESS DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED)

void dapl_device_init(struct dapl_device *device, struct dapl_adapter *adapter);
/* Records why an open fails, as a clause that names the cause and the cure. Returns @status. */
DAT_RETURN dapl_open_failed(DAT_RETURN status, const char *format, ...) PRINTF_LIKE(2);
/* Adds a named provider attribute, during open. The core adds those that follow from the info. */
void dapl_describe(struct dapl_adapter *adapter, const char *name, const char *format, ...)
	PRINTF_LIKE(3);
void dapl_count(struct dapl_adapter *adapter, DAT_IA_COUNTERS counter);
/* Tells every IA. If it is @fatal, every connection is broken too. */
void dapl_device_failed(struct dapl_adapter *adapter, bool fatal);

/* Upcalls: groups. */

/* [control]. Each may be called again for a lock that is already held. */
void dapl_qp_lock(const struct dapl_qp *qp);
void dapl_cq_lock(const struct dapl_cq *cq);
void dapl_worker_lock(struct dapl_worker *worker);
/*
 * [control]. Does what the core has deferred, which may close any cm_id and destroy any QP, and
 * releases the groups' locks. The loop does this after each handler.
 */
void dapl_groups_unlock(struct dapl_adapter *adapter);
/* For assertions. */
bool dapl_qp_is_locked(const struct dapl_qp *qp);

/* [control] or [group]. It changes when groups merge. */
struct dapl_worker *dapl_qp_worker(const struct dapl_qp *qp);
/* [group]. Whether the calling thread is the one that polls for the QP's receives. */
bool dapl_qp_polled_here(const struct dapl_qp *qp);
/* [group]. A step of a long transfer, during which a consumer that is polling cannot show it. */
void dapl_worker_busy(struct dapl_worker *worker);
/* [group]. A peer has waited long for a worker that is not armed. */
void dapl_worker_stalled(struct dapl_worker *worker);

/* Upcalls: connections. All [control]; they take the group's lock. */

/* Returns false if the core does not take the cm_id, which the transport then refuses and frees. */
bool dapl_conn_req_arrived(struct dapl_sp *sp, const struct dapl_conn_req *request);
/* @ah is for UD, else NULL; its handle lives as long as the QP. */
void dapl_connection_established(struct dapl_connection *connection, struct dapl_bytes private_data,
				 const DAT_IB_ADDR_HANDLE *ah);
/* Only the first reason counts. */
void dapl_connection_ended(struct dapl_connection *connection, enum dapl_end_reason reason,
			   struct dapl_bytes private_data);

/* Upcalls: data. All [group], unless noted. A status other than success breaks the connection. */

/* The same as dapl_connection_ended(), for the QP's own connection. */
void dapl_qp_ended(const struct dapl_qp *qp, enum dapl_end_reason reason);
/* For datinfo: how its data travels, in a word, and the peer's process if that is on this host. */
void dapl_qp_describe(const struct dapl_qp *qp, const char *protocol, pid_t peer_pid);
/* The QP can carry no more, for a reason that no completion shows. */
void dapl_qp_failed(const struct dapl_qp *qp);

struct dapl_wr *dapl_oldest_request(const struct dapl_qp *qp);
/* Reports @wr, and success for every request before it that is not yet reported. */
void dapl_request_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status);

/* The receive for the next message, or NULL. The second takes one from an SRQ if need be. */
struct dapl_wr *dapl_oldest_receive(const struct dapl_qp *qp);
struct dapl_wr *dapl_next_receive(const struct dapl_qp *qp);
/* The device has given this receive of an SRQ to @qp. Report it next. */
void dapl_receive_claimed(const struct dapl_qp *qp, struct dapl_wr *wr);
/*
 * Reports the oldest receive of its endpoint. Set wr->op and wr->value first if it was not a plain
 * message, and add DAT_COMPLETION_SOLICITED_WAIT_FLAG to wr->flags if that is known.
 */
void dapl_receive_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status, uint32_t length);
/* The peer invalidates a key. Returns false unless it names an RMR that is bound to @qp alone. */
bool dapl_key_invalidated(const struct dapl_qp *qp, uint32_t key);

/* The LMR that a QP used last, which spares it a lock that all groups share. It starts zeroed. */
struct dapl_lkey_cache {
	uint64_t generation;
	uint64_t address;
	uint64_t length;
	uint32_t lkey;
};

/* Whether @segment lies in an LMR of the QP's zone. Needs lists_lkeys. */
bool dapl_segment_is_registered(const struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment,
				struct dapl_lkey_cache *cache);

void dapl_cq_notified(const struct dapl_cq *cq);
/* [control]. Only counts it: report each of its QPs as failed too. */
void dapl_cq_failed(const struct dapl_cq *cq);
/* [control]; these two take the group's lock. */
void dapl_srq_ran_low(struct dapl_srq *srq);
void dapl_srq_failed(struct dapl_srq *srq);

#endif
