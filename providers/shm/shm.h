/* SPDX-License-Identifier: BSD-2-Clause */
/* The shared-memory transport's own objects. */
#ifndef SHM_H
#define SHM_H

#include "dapl/os/stream.h"
#include "dapl/software.h"
#include "dapl/transport.h"
#include "providers/shm/memory.h"
#include "providers/shm/ring.h"
#include "providers/shm/route.h"

#include <sys/types.h>

_Static_assert(SHM_SEGMENTS_MAX == DAPL_SOFTWARE_SEGMENTS &&
		       SHM_PRIVATE_DATA_MAX == DAPL_PRIVATE_DATA_MAX,
	       "the layout has room for what is advertised");

/* Enough to amortise a poll, and few enough for the consumer to get its events fresh. */
#define SHM_RECORDS_PER_POLL 16

struct dapl_device {
	struct list hot;  /* connected QPs that every poll looks at */
	struct list cold; /* the others, which take turns */
	uint32_t qp_count;
	uint32_t polls;
	uint32_t poll_mode; /* as on the board */
	struct dapl_adapter *adapter;
	struct shm_board *board;
	int board_fd;
	ino_t board_inode;
	uint32_t copy_serial;
	bool use_cma;
	struct list peers;
	struct dapl_mr *spare_mrs;
	uint32_t rows_used;
	uint32_t key_serial;
	uint32_t last_id;
	struct sockaddr_in address;
};

struct dapl_pd {
	struct dapl_device *device;
	uint32_t id;
};

struct dapl_mr {
	struct dapl_device *device;
	struct dapl_mr *next_spare;
	uint32_t row;
};

struct dapl_device_srq {
	struct list starved; /* QPs with a message and no receive for it */
};

/* Another adapter, shared by all the connections to it. */
struct shm_peer {
	struct list node;
	unsigned int references;
	ino_t board_inode;
	struct shm_board *board;
	pid_t pid;
	bool reachable; /* by cross-memory attach */
	struct shm_routes routes;
};

/* A message by reference that this side is the target of. */
struct shm_joint_state {
	bool open;
	uint32_t ticket;
	uint32_t chunk_size;
	uint32_t chunks;
	uint32_t claimed; /* by this side, from the front */
	uint32_t copied;
};

/* A large request whose route is being timed. */
struct shm_timing {
	const struct dapl_wr *wr; /* if it goes by reference */
	uint64_t start;
	uint32_t messages; /* that are moved in that time */
	uint32_t taken;	   /* of the ring, at the start */
};

struct dapl_qp {
	struct list node;
	struct shm_cursor requests_in;
	struct dapl_ep *ep;
	bool connected;
	bool closing; /* nothing new is started */
	bool failed;  /* nothing more is done */
	bool is_hot;
	bool used; /* since it was last considered for cooling */
	bool starved;
	bool last_took_two_lines; /* of the records that it has received */
	uint32_t receives_posted;
	struct shm_scope own;
	struct shm_side *our_side;
	struct shm_side *their_side;

	/* As the initiator. */
	struct shm_writer requests_out;
	struct shm_cursor responses_in;
	struct dapl_wr *unsent;	 /* the first request that is not wholly in the ring */
	uint32_t sent_bytes;	 /* of that request */
	uint32_t receives_known; /* that the peer has posted */
	uint32_t receives_used;
	uint32_t responses_awaited;
	uint32_t references_out;
	struct shm_timing timing;
	uint32_t retired_position;
	uint32_t unanswered; /* requests posted since the peer last sent one */
	uint32_t polls_waited;
	uint64_t next_look;
	bool prodded;

	/* As the target. */
	struct shm_writer responses_out;
	uint32_t served_bytes; /* of the message at the head of the ring */
	struct shm_joint_state joint;

	struct shm_scope theirs;
	uint32_t rung_for; /* the value of the peer's attention */
	struct shm_peer *peer;
	struct dapl_device *device;
	struct dapl_device_srq *shared;
	struct list starved_node;
	struct dapl_connection *connection;
	const struct dapl_stream *stream;
};

static inline uint32_t shm_next_id(struct dapl_device *device)
{
	if (!++device->last_id)
		device->last_id++;
	return device->last_id;
}

/* address.c */
struct sockaddr_in shm_host_address(void);
/* Returns 0, EHOSTUNREACH or EAFNOSUPPORT. */
int shm_check_local(const struct dapl_device *device, const union dapl_address *address);

/* memory.c */
int shm_pd_create(struct dapl_device *device, struct dapl_pd **result);
void shm_pd_destroy(struct dapl_pd *pd);
int shm_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result, struct dapl_keys *keys);
void shm_mr_destroy(struct dapl_mr *mr);

/* peer.c: functions that return a pointer set errno. */
int shm_file_create(const char *name, size_t size);
ino_t shm_file_inode(int fd);
void *shm_file_map(int fd, size_t size, int protection);
struct shm_peer *shm_peer_get(struct dapl_device *device, int board_fd, pid_t pid,
			      const struct shm_hello *hello);
void shm_peer_put(struct shm_peer *peer);

enum shm_outcome {
	SHM_DONE,
	SHM_BLOCKED, /* for now */
	SHM_OUR_MEMORY_BAD,
	SHM_THEIR_MEMORY_BAD,
	SHM_TOO_LONG,
	SHM_BAD_REQUEST,
	SHM_PEER_GONE,
};

/* A range in the peer's memory, and the right that its keys must give. */
struct shm_far_range {
	const DAT_LMR_TRIPLET *segments;
	uint32_t segment_count;
	uint32_t access;
	uint32_t offset;
	uint32_t length;
	uint32_t tail; /* bytes at its end to be written after the rest */
};

enum shm_outcome shm_cross_copy(struct dapl_qp *qp, bool outward, const struct shm_span *near,
				const struct shm_far_range *far);
/* These wait for the copies that a QP's peer, or any peer, has begun in this process. */
void shm_await_peer_copy(const struct dapl_qp *qp);
void shm_await_copies(const struct dapl_device *device);

/* link.c */
int shm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **result);
void shm_unlisten(struct dapl_listener *listener);
int shm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **result);
void shm_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void shm_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);
void shm_cm_id_close(struct dapl_cm_id *cm_id, bool broken);

/* QP.c */
int shm_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result);
void shm_qp_destroy(struct dapl_qp *qp);
void shm_qp_attach(struct dapl_qp *qp, struct shm_shared_area *area, bool dialled,
		   struct shm_peer *peer, const struct shm_hello *theirs);
void shm_qp_detach(struct dapl_qp *qp, bool broken);
void shm_qp_hung_up(struct dapl_qp *qp);
void shm_qp_break(struct dapl_qp *qp);
void shm_qp_warm(struct dapl_qp *qp);
void shm_answer_bell(struct dapl_qp *qp, enum shm_bell bell);
void shm_wake_sleeper(struct dapl_qp *qp);
bool shm_progress(struct dapl_device *device);
bool shm_sweep(struct dapl_device *device);
void shm_set_poll_mode(struct dapl_device *device, bool polling);

/* initiator.c */
bool shm_send_at_once(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment);

/* retire.c */
/* Takes responses, reports what has completed, and sends on. There is a request outstanding. */
bool shm_advance_requests(struct dapl_qp *qp);
/* After the last advance: blames the request that the peer refused, if it is still outstanding. */
void shm_report_refusal(struct dapl_qp *qp);

/* target.c */
bool shm_serve_requests(struct dapl_qp *qp, uint32_t budget);
int shm_shared_create(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth, uint32_t segments,
		      struct dapl_device_srq **result);
void shm_shared_destroy(struct dapl_device_srq *shared);
int shm_shared_post(struct dapl_device_srq *shared, struct dapl_wr *wr);

/* joint.c */

/* Copies all but the tail, with the initiator's help if it comes. Call again while it is blocked.
 */
enum shm_outcome shm_joint_copy(struct dapl_qp *qp, enum shm_op op, uint32_t ticket,
				struct shm_party ours, const struct shm_reference *theirs);
bool shm_joint_help(struct dapl_qp *qp, enum shm_op op, uint32_t ticket, const struct dapl_wr *wr);

static ALWAYS_INLINE bool shm_peer_sleeps(const struct dapl_qp *qp)
{
	return atomic_load_explicit(&qp->theirs.board->poll_mode, memory_order_relaxed) & 1;
}

/* No fence: a peer that has just stopped polling looks once more, a moment later. */
static ALWAYS_INLINE void shm_notify(struct dapl_qp *qp)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(shm_peer_sleeps(qp)))
		shm_wake_sleeper(qp);
}

/* Every record brings the peer up to date, so in a dialogue it never reads struct shm_side. */
static ALWAYS_INLINE void shm_send_record(struct dapl_qp *qp, struct shm_writer *writer,
					  struct shm_header header)
{
	if (!(header.flags & SHM_VALUE))
		header.value = qp->receives_posted;
	header.taken = qp->requests_in.position;
	shm_ring_publish(writer, header);
	shm_notify(qp);
}

static ALWAYS_INLINE void shm_learn_receives(struct dapl_qp *qp, uint32_t posted)
{
	if (dapl_reached(posted, qp->receives_known))
		qp->receives_known = posted;
}

static ALWAYS_INLINE void shm_learn(struct dapl_qp *qp, struct shm_header header)
{
	shm_writer_learn(&qp->requests_out, header.taken);
	if (!(header.flags & SHM_VALUE))
		shm_learn_receives(qp, header.value);
}

/* The rights that an operation needs of its target's memory, and of its initiator's. */
static ALWAYS_INLINE uint32_t shm_target_access(enum shm_op op)
{
	if (op == SHM_SEND)
		return DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	if (op == SHM_WRITE)
		return DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	return op == SHM_READ ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
}

static ALWAYS_INLINE uint32_t shm_initiator_access(enum shm_op op)
{
	return op == SHM_SEND || op == SHM_WRITE ? 0 : DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
}

/* How much of @rest bytes goes into the next record. The last one always holds a whole tail. */
static ALWAYS_INLINE uint32_t shm_fragment_size(uint32_t rest)
{
	const uint32_t most = SHM_PAYLOAD_MAX / 2;

	return rest <= most + DAPL_TAIL ? rest : most;
}

#endif
