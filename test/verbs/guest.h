/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests of the verbs providers add to the conformance suite's fixture. */
#ifndef TEST_VERBS_GUEST_H
#define TEST_VERBS_GUEST_H

#include "test/conformance/harness/fixture.h"
#include "wire.h"

/* Replaces the test's IA with one on a freshly opened adapter of guest.conf. */
void use_adapter(const char *adapter);
/* The same, with settings: names and values in turn, and then NULL. */
void use_adapter_with(const char *adapter, const char *const settings[]);

/* With default settings, every dead peer gives an event within this time. */
#define STATED_TIMEOUT (120 * SECOND)
void expect_connection_in_stated_time(const struct end *end, DAT_EVENT_NUMBER number);

uint64_t ia_counter(DAT_IA_COUNTERS counter);
void connect_to(const struct end *end, union address address, DAT_CONN_QUAL qualifier,
		const char *data);
void assert_text(const void *data, size_t size, const char *text);
/* Takes a request that carries @data. */
DAT_CR_HANDLE expect_request_with(const struct listener *listener, const char *data);
/* Checks the fields that every request and reply of a usual endpoint has. */
void assert_offer(const struct wire *wire, enum wire_op op, uint32_t mtu, const char *data);
/* A thread that waits for a solicited message gets it. */
void assert_solicited_wait_ends(void);
/* From ucm.c: the mock's RC QP is connected, so the accept must succeed all the same. */
void accept_a_mock_that_sends_no_rtu(void);

#endif
