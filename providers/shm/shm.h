/* SPDX-License-Identifier: BSD-2-Clause */
/* The shared-memory carrier's own objects. */
#ifndef SHM_H
#define SHM_H

#include "providers/shm/layout.h"
#include "providers/shm/select.h"
#include "providers/sockcm/sockcm.h"

struct shm_device {
	struct swrc_device base;
	struct sockcm cm;
	struct shm_adapter_segment *segment;
	int segment_fd;
	int spare_fd; /* closed to read /proc when no other is free; under the device's mutex */
	unsigned char *guard; /* NULL without cross-memory attach */
	struct list peers;    /* changed under both the adapter's lock and the device's mutex */
	struct sockaddr_in address;
};

/* Another adapter, shared by all the connections to it. */
struct shm_peer {
	struct list node;
	struct list qps; /* that are attached; locked as the list of peers is */
	unsigned int references;
	ino_t segment_inode;
	struct shm_adapter_segment *segment;
	pid_t pid;
	uintptr_t guard;
	bool may_copy;	       /* in this process, as far as this side has any say */
	atomic_bool reachable; /* by cross-memory attach */
};

/* A group's connected QPs. Each is on one of the lists. */
struct shm_worker {
	struct dapl_worker base;
	struct list active;	/* each poll looks at all of these */
	struct list idle;	/* not armed; each poll looks at one */
	struct list just_armed; /* a packet may have come without a doorbell; the oldest first */
	struct list armed;
	uint32_t qp_count;
	uint32_t polls;
	bool is_armed;
	bool has_inactive; /* or more QPs than are always active */
};

/* The rendezvous that this side is the responder of. */
struct shm_rendezvous {
	bool open;
	bool ahead; /* what is open is the next message, while this side copies the whole of this
		       one */
	uint32_t psn;
	uint32_t chunk_size;
	uint32_t chunks;
	uint32_t claimed; /* by this side, from the front */
	uint32_t copied;
	uint32_t bounced; /* bytes of the chunk in hand */
	uint32_t bounce_serial;
	bool bounce_asked;
};

/* The large request for which a protocol was last selected, and its timing. */
struct shm_selection {
	const struct dapl_wr *wr;
	uint32_t psn; /* of its first packet */
	enum swrc_protocol protocol;
	const struct dapl_wr *timed; /* NULL unless a transfer is being timed */
	uint64_t start;
	uint32_t messages; /* that are moved in that time */
	uint32_t acked;	   /* at the start */
};

/* The next record of a ring. Both sides work it out from the sizes of those before it. */
struct shm_cursor {
	struct shm_ring *ring;
	uint32_t record;
};

struct shm_qp {
	struct swrc_qp base;
	struct list node; /* in its worker */
	struct shm_cursor rx[SWRC_STREAMS];
	struct shm_cursor tx[SWRC_STREAMS];
	struct shm_side *our_side;
	struct shm_side *their_side;
	bool is_active;
	bool used; /* since it was last considered for the idle list */
	bool stall_reported;
	uint16_t last_tx_size;
	uint16_t last_rx_size;
	uint32_t unanswered; /* requests posted since the peer last sent one */
	uint32_t polls_waited;

	uint32_t arming;   /* as on our side, where the peer could have changed it */
	uint32_t rung_for; /* the value of the peer's */
	uint64_t armed_at;
	int socket;
	struct shm_peer *peer;
	struct list peer_node;
	struct swrc_scope peer_scope;
	struct shm_rendezvous rendezvous;
	struct shm_selection selection;
	struct shm_costs *costs; /* in its cm_id, which keeps an unconnected QP small */
};

static inline struct shm_device *shm_device(struct dapl_device *device)
{
	return container_of(device, struct shm_device, base.base);
}

static ALWAYS_INLINE struct shm_qp *shm_qp(const struct swrc_qp *qp)
{
	return container_of(qp, struct shm_qp, base);
}

/* address.c */
struct sockaddr_in shm_host_address(void);
/* Returns 0, EHOSTUNREACH or EAFNOSUPPORT. */
int shm_check_local(const struct shm_device *device, const union dapl_address *address);

/* cm.c */
extern const struct sockcm_codec shm_codec;

/* segment.c: functions that return a pointer or a descriptor set errno. */

/* The largest segment that RLIMIT_FSIZE allows. */
size_t shm_segment_size_max(void);
int shm_segment_create(const char *name, size_t size);
struct shm_connection_segment *shm_connection_segment_map(int fd);
struct shm_adapter_segment *shm_adapter_segment_map(int fd, int protection);
struct shm_peer *shm_peer_get(struct shm_device *device, int segment_fd, pid_t pid,
			      const struct shm_cm_message *message);
void shm_peer_put(struct shm_device *device, struct shm_peer *peer);

/* cma.c */

/* Returns NULL if this process cannot take part in cross-memory attach. */
unsigned char *shm_guard_create(void);
void shm_guard_destroy(unsigned char *guard);
bool shm_can_reach(const struct shm_peer *peer);
/* Tells the core who the peer is, and whether it can be reached. */
void shm_describe(const struct shm_qp *qp);

/* A range of a transfer, which is copied @outward to the peer or in from it. */
struct shm_range {
	struct swrc_sg_list local;
	struct swrc_sg_list remote;
	uint32_t offset;
	uint32_t length;
	bool outward;
	unsigned char *tail; /* if not NULL, this buffer stands for the local side's last bytes */
	uint32_t tail_size;
	const unsigned char *inline_data; /* if not NULL, it stands for the rest of that side */
};

/* SWRC_DECLINED: the peer cannot be reached any more. SWRC_BLOCKED: it is closing. */
enum swrc_result shm_copy_range(struct shm_qp *qp, const struct shm_range *range);
/* These two return once no copy that a peer has begun can touch the QP's, or the key's, memory. */
void shm_revoke_qp(const struct shm_qp *qp);
void shm_revoke_key(struct swrc_device *base, uint32_t key);

/* task.c: the caller holds the device's mutex, unless it is opening or closing the device. */
void shm_spare_fd_open(struct shm_device *device);
void shm_spare_fd_close(struct shm_device *device);
bool shm_task_may_be_copying(struct shm_device *device, pid_t pid, pid_t thread);

/* offload.c: the carrier's side of the protocols that do not send the data in packets. */
enum swrc_protocol shm_choose(struct shm_qp *qp, const struct dapl_wr *wr);
void shm_fragments_sent(struct shm_qp *qp, const struct dapl_wr *wr);
void shm_rendezvous_done(struct shm_qp *qp, const struct dapl_wr *wr);
enum swrc_result shm_copy_direct(struct shm_qp *qp, const struct dapl_wr *wr);
/* The requester's part in the rendezvous of @oldest, or of the request after it. */
bool shm_help(struct shm_qp *qp, const struct dapl_wr *oldest);

/* rendezvous.c */
enum swrc_result shm_rendezvous_serve(struct shm_qp *qp, const struct swrc_transfer *transfer);
/* Both return whether they copied anything. */
bool shm_rendezvous_help(struct shm_qp *qp, const struct dapl_wr *wr);
bool shm_rendezvous_bounce(struct shm_qp *qp, const struct dapl_wr *wr);

/* carrier.c */
extern const struct swrc_carrier shm_carrier;
/* Does all that can be done now, and returns whether there was anything. */
bool shm_serve_fully(struct shm_qp *qp);

/* worker.c */
void shm_worker_init(struct dapl_worker *base);
void shm_worker_merge(struct dapl_worker *into, struct dapl_worker *from);
void shm_worker_arm(struct dapl_worker *base, bool armed);
bool shm_worker_sweep(struct dapl_worker *base);
void shm_worker_add(struct shm_qp *qp);
void shm_worker_remove(struct shm_qp *qp);
void shm_worker_poll_inactive(struct shm_worker *worker);
void shm_qp_activate(struct shm_qp *qp);
void shm_doorbell_ring(struct shm_qp *qp, enum shm_doorbell doorbell);
/* Rings for a peer that is armed, once for each arming. */
void shm_wake_peer(struct shm_qp *qp);
/* Rings for a peer that is not armed, and yet has not answered; once until it does. */
void shm_report_stall(struct shm_qp *qp, enum shm_doorbell doorbell);
/* [control] */
void shm_doorbell_received(struct shm_qp *qp, enum shm_doorbell doorbell);

static ALWAYS_INLINE bool shm_peer_is_armed(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->their_side->arming, memory_order_relaxed) & 1;
}

static ALWAYS_INLINE bool shm_peer_is_closing(const struct shm_qp *qp)
{
	return atomic_load_explicit(&qp->their_side->closure, memory_order_relaxed) != SHM_OPEN;
}

/*
 * Follows a store that the peer must see. No fence orders that store before the load of the peer's
 * arming, so a peer that is arming at this moment can miss both. shm_worker_sweep() looks again a
 * millisecond later.
 */
static ALWAYS_INLINE void shm_notify(struct shm_qp *qp)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(shm_peer_is_armed(qp)))
		shm_wake_peer(qp);
}

/* The acquire pairs with publish_ack(): the peer has finished with the records that it acks. */
static ALWAYS_INLINE void shm_read_ack(struct shm_qp *qp, enum swrc_stream stream)
{
	swrc_process_ack(&qp->base, stream,
			 atomic_load_explicit(&qp->their_side->acks[stream], memory_order_acquire));
}

#endif
