/* SPDX-License-Identifier: BSD-2-Clause */
/* The constants that exist only for speed. `make bench` has a row for what each one gains. */
#ifndef SHM_TUNING_H
#define SHM_TUNING_H

#include "common/tunable.h"
#include "dapl/os/clock.h"

/* A send with a credit completes at once, and skips the endpoint's queue. */
#define SHM_EAGER TUNABLE(SHM_EAGER, 1)

/* Enough packets to amortise a poll, and few enough for the consumer to get its events fresh. */
#define SHM_POLL_BATCH (TUNABLE(SHM_POLL_BATCH, 15U) + 1)

/*
 * The writer takes lines for writing this many packets ahead, on the guess that sizes repeat, so
 * that its stores do not queue behind misses: records of one line, of two, and bulk payloads. A
 * payload above the last size is copied in whole lines, which need not be fetched.
 */
#define SHM_RECORDS_AHEAD TUNABLE(SHM_RECORDS_AHEAD, 4U)
#define SHM_PAIRS_AHEAD TUNABLE(SHM_PAIRS_AHEAD, 12U)
#define SHM_PAYLOADS_AHEAD TUNABLE(SHM_PAYLOADS_AHEAD, 2U)
#define SHM_PREFETCH_SIZE_MAX 2048U

/* On a packet that will probably be answered, fetch the line for the answer. */
#define SHM_PREFETCH_ANSWER TUNABLE(SHM_PREFETCH_ANSWER, 1)
/* In a ping-pong, fetch this much of a bulk payload while its header is being checked. */
#define SHM_PREFETCH_PAYLOAD TUNABLE(SHM_PREFETCH_PAYLOAD, 512U)
/* While packets take both lines of a record, poll both, so that they arrive together. */
#define SHM_POLL_BOTH_LINES TUNABLE(SHM_POLL_BOTH_LINES, 1)

/* Each store of the ack can cost a miss, so packets up to this size are acked in batches. */
#define SHM_SMALL_PACKET_MAX 1024U

/* Polls, some tens of microseconds in all, before a requester reports a stall to its peer. */
#define SHM_POLLS_BEFORE_STALL TUNABLE(SHM_STALL_REPORT, 4096U)

/* Up to this many QPs of a group are always active. Of more, those unused for so many polls idle.
 */
#define SHM_FEW_QPS 8
#define SHM_POLLS_BEFORE_IDLE TUNABLE(SHM_IDLE_LIST, 8192U)
/* A polling consumer disarms one more QP this often, which bounds the work of its next sleep. */
#define SHM_POLLS_PER_DISARM 32

/* RDMA to a peer that is not polling is copied directly. Above this, sharing the copy is quicker.
 */
#define SHM_DIRECT_SIZE_MAX TUNABLE(SHM_DIRECT, 1024U * 1024)

/* Where nothing is measured, smaller messages take the ring, which holds them without the peer. */
#define SHM_RENDEZVOUS_SIZE_MIN (48U * 1024)
/* Select between the ring and rendezvous by what each has cost lately. */
#define SHM_SELECT_BY_COST TUNABLE(SHM_SELECT_BY_COST, 1)
/* The requester of a rendezvous copies too. */
#define SHM_SHARE_COPY TUNABLE(SHM_SHARE_COPY, 1)
/* Up to here a system call's fixed cost counts, so in a stream each side copies whole messages. */
#define SHM_WHOLE_MESSAGE_MAX TUNABLE(SHM_WHOLE_MESSAGES, 512U * 1024)
/* A copy this long outlasts the waking of a requester that is asleep. */
#define SHM_WAKE_TO_SHARE_MIN (512U * 1024)

#endif
