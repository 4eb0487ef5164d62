/* SPDX-License-Identifier: BSD-2-Clause */
/* Spoils the network namespace that this rank is in, and sets the adapter's timeout. */
#ifndef OFI_NETWORK_H
#define OFI_NETWORK_H

#include "test/conformance/harness/control.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define SHORT_TIMEOUT (2 * SECOND)
/* The manual promises an event this long after the timeout. */
#define TIMEOUT_MARGIN (2 * SECOND)

/* A test that shortens the timeout restores it, since the process goes on to other tests. */
void reopen_with_timeout(unsigned int microseconds);
void restore_timeout(void);

/* Adds an nft rule for arriving packets. NULL removes them all. */
void filter_packets(const char *rule);
/* Limits what this host sends to a @rate of tc's, such as "8mbit". NULL lifts the limit. */
void limit_rate(const char *rate);

/* What a firewall may do to libfabric's connection, as the end of an nft rule. */
#define BLACK_HOLE "drop"
#define RESET_ONCE "tcp flags psh numgen inc mod 1000000 == 0 reject with tcp reset"

/* Both ranks call it, on new adapters. Rank 0 writes once, and rank 1 then applies @action. */
void spoil_data_connection(const struct end *end, const char *action);
/* Both ranks call it, after rank 0 has posted a write that is lost. */
void expect_loss_found(const struct end *end, unsigned int timeout);

#endif
