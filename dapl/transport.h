/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface between the DAT core and a transport. A provider is the core linked with one
 * definition each of dapl_cm_ops, dapl_data_ops and the two functions that post.
 *
 * The core calls a transport with the adapter's lock held, except where noted, and a transport
 * makes its upcalls with that lock held. No upcall destroys a cm_id or a QP: the core puts that
 * off until the transport has returned. Operations that return int return 0 or an errno, and those
 * marked optional may be NULL.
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

/* A transport's objects, which the core only hands back. */
struct dapl_device;	/* shared by all IAs opened under one name */
struct dapl_pd;		/* behind a PZ */
struct dapl_mr;		/* behind an LMR */
struct dapl_mw;		/* behind an RMR */
struct dapl_cq;		/* behind an EVD that takes completions */
struct dapl_device_srq; /* behind an SRQ */
struct dapl_qp;		/* behind an EP, for one connection: a queue pair */
struct dapl_listener;	/* behind a service point */
struct dapl_cm_id;	/* the handshake of one connection, and then its lifeline */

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
	bool ep_mrs; /* a region can be confined to one QP, and invalidated by its peer */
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

struct dapl_cm_ops {
	const char *name; /* the value of DAT_IB_PROVIDER_NAME */
	/* Optional: each is ended by NULL, as is the list of them. */
	const DAT_SETTING *const *const *settings;

	/* Optional, and called with no lock. */
	void (*discover)(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer);

	/* Fails through dapl_open_failed(). */
	DAT_RETURN(*open)
	(struct dapl_adapter *adapter, const char *ia_params, struct dapl_device_info *info,
	 struct dapl_device **device);
	/* All its objects are gone and the progress thread has ended. */
	void (*close)(struct dapl_device *device);

	/* @address is NULL for the device's own. A qualifier that is taken gives EADDRINUSE. */
	int (*listen)(struct dapl_device *device, struct dapl_sp *sp,
		      const union dapl_address *address, DAT_CONN_QUAL qualifier,
		      struct dapl_listener **listener);
	/* cm_ids that the core has been given live on. */
	void (*unlisten)(struct dapl_listener *listener);

	/*
	 * The port of an IP @address is to be ignored; an address of no use to this transport gives
	 * EAFNOSUPPORT. A peer that cannot be reached is reported by upcall, which may come at
	 * once.
	 */
	int (*connect)(struct dapl_qp *qp, struct dapl_connection *connection,
		       const union dapl_address *address, DAT_CONN_QUAL qualifier,
		       struct dapl_bytes private_data, struct dapl_cm_id **cm_id);
	/* The outcome is reported by upcall, at once if the requester has already gone. */
	void (*accept)(struct dapl_cm_id *cm_id, struct dapl_qp *qp,
		       struct dapl_connection *connection, struct dapl_bytes private_data);
	/* The consumer's refusal. The cm_id is closed next. */
	void (*reject)(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);
	/*
	 * Ends a cm_id in any state, tells the peer, and does not wait for it. An unanswered
	 * request is refused; a datagram cm_id that is established goes silently. No upcall names
	 * the connection afterwards. Its QP, if it has one, is destroyed later.
	 */
	void (*cm_id_close)(struct dapl_cm_id *cm_id, bool broken);
};

struct dapl_data_ops {
	int (*pd_create)(struct dapl_device *device, struct dapl_pd **pd);
	void (*pd_destroy)(struct dapl_pd *pd);

	int (*mr_create)(const struct dapl_mr_spec *spec, struct dapl_mr **mr,
			 struct dapl_keys *keys);
	/* No transfer touches the memory afterwards. It may be unmapped already. */
	void (*mr_destroy)(struct dapl_mr *mr);
	/* Pinning takes long: call those two without the lock, for an LMR. */
	bool mrs_unlocked;

	/* Needed with pz_mws or ep_mws. Destroying a window unbinds it. */
	int (*mw_create)(struct dapl_pd *pd, bool for_ep, struct dapl_mw **mw);
	void (*mw_destroy)(struct dapl_mw *mw);

	/*
	 * Optional, for a device that queues completions itself. The transport grows a queue to
	 * hold all that its QPs can have outstanding.
	 */
	int (*cq_create)(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
			 struct dapl_cq **cq);
	void (*cq_destroy)(struct dapl_cq *cq);
	/* Asks for one call of dapl_cq_notified(), from a watch in the data poll set. */
	void (*cq_arm)(struct dapl_cq *cq, bool solicited_only);

	/*
	 * Optional, for a transport that moves data only when it is called. While the consumer
	 * polls, the core calls progress(), which is quick and may pass over quiet QPs. When
	 * the consumer stops, the core calls set_polling(false): from then on, anything that
	 * needs doing must make a watch in the data poll set ready. sweep() then serves every QP,
	 * and is repeated a moment later, so that a peer need not fence to see the change. Both
	 * return whether they did anything.
	 */
	bool (*progress)(struct dapl_device *device);
	bool (*sweep)(struct dapl_device *device);
	void (*set_polling)(struct dapl_device *device, bool polling);

	int (*srq_create)(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth,
			  uint32_t segments, struct dapl_device_srq **device_srq);
	void (*srq_destroy)(struct dapl_device_srq *device_srq);
	int (*srq_post_recv)(struct dapl_device_srq *device_srq, struct dapl_wr *wr);
	/* Optional. */
	int (*srq_resize)(struct dapl_device_srq *device_srq, uint32_t depth);
	/* Optional: asks for dapl_srq_ran_low() when fewer than @level receives remain. */
	int (*srq_arm_limit)(struct dapl_device_srq *device_srq, uint32_t level);

	/* Receives may be posted at once; requests once it is connected, or at once for datagrams.
	 */
	int (*qp_create)(const struct dapl_qp_spec *spec, struct dapl_qp **qp);
	/*
	 * Reports what has really completed, and stops touching the consumer's memory. The core
	 * then flushes the rest: a transport never reports DAT_DTO_ERR_FLUSHED.
	 */
	void (*qp_destroy)(struct dapl_qp *qp);
	/* Optional: sees to it that the last request is reported, even if it is suppressed. */
	void (*qp_drain)(struct dapl_qp *qp);
	/*
	 * Optional, for a connected QP with no request outstanding: sends a plain message if
	 * that completes it, with no upcall. Otherwise returns false, and the core posts it.
	 */
	bool (*send_eager)(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment);

	/* Optional, in a forked child: lets go of whatever keeps the parent's QPs alive. */
	void (*atfork_child)(const struct dapl_device *device);

	/* Optional: stores the running totals of the DCNT_IA_LNK and DCNT_IA_DIAG counters. */
	void (*read_counters)(struct dapl_device *device, uint64_t counters[DCNT_IA_ALL_COUNTERS]);
};

extern const struct dapl_cm_ops dapl_cm_ops;
extern const struct dapl_data_ops dapl_data_ops;

/*
 * A transport defines these two by name, so that the linker can inline them into the DAT calls,
 * with all that they call unless it is NOINLINE. The work is already the last of its queue, and
 * stays valid until it is reported, which may be before they return. On failure the core takes it
 * back.
 */
int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr);
int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr);

enum dapl_polled {
	DAPL_POLLED_NONE,
	DAPL_POLLED_ALL,
	DAPL_POLLED_SOME, /* there may be more */
};

/* Reports one batch of completions. A transport that has cq_create() defines this by name too. */
__attribute__((weak, visibility("hidden"))) enum dapl_polled dapl_cq_poll(struct dapl_cq *cq);

/* Upcalls: the device. */

#define DAPL_NO_DEVICE DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE)
#define DAPL_PORT_DOWN DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE)
#define DAPL_NO_ADDRESS DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED)

/* Records why an open fails, as a clause that names the cause and the cure. Returns @status. */
DAT_RETURN dapl_open_failed(DAT_RETURN status, const char *format, ...) PRINTF_LIKE(2);
/* Adds a named provider attribute, during open. The core adds those that follow from the info. */
void dapl_describe(struct dapl_adapter *adapter, const char *name, const char *format, ...)
	PRINTF_LIKE(3);
void dapl_count(struct dapl_adapter *adapter, DAT_IA_COUNTERS counter);
/* Tells every IA. If it is @fatal, every connection is broken too. */
void dapl_device_failed(struct dapl_adapter *adapter, bool fatal);
/* A step of a long transfer, during which a consumer that is polling cannot show it. */
void dapl_poll_mode_busy(struct dapl_adapter *adapter);
/* A peer has waited long for a consumer that is thought to be polling. */
void dapl_poll_mode_stalled(struct dapl_adapter *adapter);

/* Upcalls: connections. */

/* Returns false if the core does not take the cm_id, which the transport then refuses and frees. */
bool dapl_conn_req_arrived(struct dapl_sp *sp, const struct dapl_conn_req *request);
/* @ah is for datagram cm_ids, else NULL; its handle lives as long as the QP. */
void dapl_connection_established(struct dapl_connection *connection, struct dapl_bytes private_data,
				 const DAT_IB_ADDR_HANDLE *ah);
/* Only the first ending counts. */
void dapl_connection_ended(struct dapl_connection *connection, enum dapl_end_reason reason,
			   struct dapl_bytes private_data);
/* The QP can carry no more, for a reason that no completion shows. */
void dapl_qp_failed(struct dapl_ep *ep);

/* Upcalls: data. A status other than success also breaks the connection. */

struct dapl_wr *dapl_oldest_request(const struct dapl_ep *ep);
/* Reports @wr, and success for every request before it that is not yet reported. */
void dapl_request_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status);

/* The receive for the next message, or NULL. The second takes one from an SRQ if need be. */
struct dapl_wr *dapl_oldest_receive(const struct dapl_ep *ep);
struct dapl_wr *dapl_next_receive(struct dapl_ep *ep);
/* The device has given this receive of an SRQ to @ep. Report it next. */
void dapl_receive_claimed(struct dapl_ep *ep, struct dapl_wr *wr);
/*
 * Reports the oldest receive of its endpoint. Set wr->op and wr->value first if it was not a
 * plain message, and add DAT_COMPLETION_SOLICITED_WAIT_FLAG to wr->flags if that is known.
 */
void dapl_receive_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status, uint32_t length);
/* The peer invalidates a key. Returns false unless it names an RMR that is bound to @ep alone. */
bool dapl_key_invalidated(struct dapl_ep *ep, uint32_t key);

void dapl_cq_notified(struct dapl_evd *evd);
/* Only counts it: report each of its QPs as failed too. */
void dapl_cq_failed(struct dapl_evd *evd);
void dapl_srq_ran_low(struct dapl_srq *srq);
void dapl_srq_failed(struct dapl_srq *srq);

#endif
