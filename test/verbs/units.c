/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the verbs providers that need no device: messages, addresses and the hash table. */
#include "common/table.h"
#include "fuzz-message.h"
#include "providers/verbs/path/message.h"
#include "wire.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define MAILBOX 0x123456

static struct wire datagram(enum wire_op op, const char *data)
{
	struct wire wire = wire_message(op, data);

	put(&wire, AT_SOURCE_CM_QP, 4, MAILBOX);
	return wire;
}

static void every_field_is_at_its_documented_offset(void **)
{
	struct queue_address destination = { .lid = 0x0708, .type = IBV_QPT_UD };
	struct message message = {
		.version = 9,
		.op = MESSAGE_REQ,
		.sender = { .cm_qp = MAILBOX, .port = 0x030405, .id = 0x030405 },
		.receiver = { .cm_qp = 0x654321, .port = 0x01b0c0, .id = 77 },
		.reads_in = 3,
		.retries = 2,
		.mtu = IBV_MTU_1024,
		.source = { .lid = 0x0102, .queue_pair = ABSENT_QUEUE_PAIR, .type = IBV_QPT_RC },
		.destination = address_pack(&destination),
	};
	struct wire expected = datagram(REQ, "hello"), actual;

	memcpy(&message.source.gid, ipv4_gid, GID_SIZE);
	message_set_data(&message, (struct dapl_bytes){ "hello", 5 });
	put(&expected, AT_SOURCE_PORT, 2, 0x0405);
	put(&expected, AT_DESTINATION_PORT, 2, 0xb0c0);
	put(&expected, AT_DESTINATION_CM_QP, 4, 0x654321);
	put(&expected, AT_SOURCE_ID, 4, 0x030405);
	put(&expected, AT_DESTINATION_ID, 4, 77);
	put(&expected, AT_SOURCE_PORT_HIGH, 1, 3);
	put(&expected, AT_DESTINATION_PORT_HIGH, 1, 1);
	put(&expected, AT_RETRIES, 1, 2);
	put(&expected, AT_SOURCE + AT_LID, 2, 0x0102);
	put(&expected, AT_DESTINATION + AT_LID, 2, 0x0708);
	put(&expected, AT_DESTINATION + AT_TYPE, 1, TYPE_UD);

	assert_int_equal(message_encode(&message, actual.bytes), 153);
	assert_memory_equal(actual.bytes, expected.bytes, 153);
	assert_true(message_decode_datagram(&message, expected.bytes, 153));
	assert_int_equal(message_encode(&message, actual.bytes), 153);
	assert_memory_equal(actual.bytes, expected.bytes, 153);
}

static void older_versions_lack_fields_and_have_filler(void **)
{
	for (uint32_t version = 6; version <= 10; version++) {
		struct wire wire = wire_message(REQ, "data");
		struct message message;

		put(&wire, AT_VERSION, 2, version);
		if (version < 8)
			add_filler(&wire);
		assert_int_equal(message_length(wire.bytes), wire.length);
		assert_true(message_decode_stream(&message, wire.bytes, wire.length));
		assert_memory_equal(message.data, "data", 4);
		assert_int_equal(message.reads_in, version < 7 ? UINT8_MAX : 3);
		assert_int_equal(message.mtu, version < 9 ? 0 : IBV_MTU_1024);
	}
}

static void values_out_of_range_are_refused(void **)
{
	for (size_t i = 0; i < ARRAY_SIZE(wire_faults); i++) {
		struct wire wire = with_fault(datagram(REQ, "data"), &wire_faults[i]);
		struct message message;

		assert_int_equal(message_length(wire.bytes), 0);
		assert_false(message_decode_stream(&message, wire.bytes, wire.length));
		assert_false(message_decode_datagram(&message, wire.bytes, wire.length));
	}
}

static void a_datagram_is_neither_short_nor_oversize(void **)
{
	struct wire wire = datagram(REQ, "data");
	struct message message;

	for (size_t length = 0; length < 300; length++)
		assert_int_equal(message_decode_datagram(&message, wire.bytes, length),
				 length >= 152 && length <= 216);
}

static void a_stale_length_is_bounded_by_the_datagram(void **)
{
	for (enum wire_op op = REP; op <= DREP; op++) {
		struct wire wire = datagram(op, "");
		struct message message;

		put(&wire, AT_DATA_SIZE, 2, 48);
		assert_true(message_decode_datagram(&message, wire.bytes, wire.length));
		assert_int_equal(message.data_size, 0);
	}
}

static void an_infiniband_address_has_the_documented_bytes(void **)
{
	struct queue_address own = {
		{ .raw = { 0xfe, 0x80, [15] = 9 } }, MAILBOX, 0x0102, TYPE_UD
	};
	const uint8_t expected[28] = { [2] = 1, 2,    0,    0x12,     0x34,
				       0x56,	0xfe, 0x80, [23] = 9, [27] = 4 };
	union dapl_address published = address_publish(&own);

	assert_int_equal(published.any.sa_family, AF_INET6);
	assert_memory_equal((uint8_t *)&published + 2, expected + 2, sizeof(expected) - 2);
}

static void assert_reads_as_ipv4(const union dapl_address *published)
{
	struct queue_address address;

	assert_true(address_read(&address, published));
	assert_int_equal(address.queue_pair, MAILBOX);
	assert_int_equal(address.lid, 0);
	assert_memory_equal(&address.gid, ipv4_gid, GID_SIZE);
}

static void a_roce_address_survives_both_ways_of_cutting_it(void **)
{
	struct queue_address own = { .queue_pair = MAILBOX, .type = TYPE_UD };
	union dapl_address whole, by_mpi, by_dtest;

	memcpy(&own.gid, ipv4_gid, GID_SIZE);
	whole = address_publish(&own);
	memset(&by_mpi, 0x5a, sizeof(by_mpi));
	memcpy(&by_mpi, &whole, sizeof(struct sockaddr));
	by_dtest = whole;
	by_dtest.ipv6.sin6_addr = in6addr_any;

	assert_int_not_equal(whole.ipv6.sin6_port, 0); /* dtest insists */
	assert_reads_as_ipv4(&whole);
	assert_reads_as_ipv4(&by_mpi);
	assert_reads_as_ipv4(&by_dtest);
}

/* Each input has a buffer of its own size, so that a sanitizer sees any read beyond it. */
static void mutated_messages_break_no_promise(void **)
{
	const size_t rounds = 200000;
	unsigned short seed[3] = { 1, 2, 3 };

	for (size_t round = 0; round < rounds; round++) {
		struct wire wire = datagram((enum wire_op)(REQ + round % 7), "some private data");
		uint8_t *input;

		for (long changes = nrand48(seed) % 6; changes; changes--)
			wire.bytes[nrand48(seed) % (changes % 2 ? 64 : 220)] =
				(uint8_t)(nrand48(seed) >> nrand48(seed) % 32);
		if (round % 3 == 0)
			wire.length = 1 + (size_t)nrand48(seed) % 230;
		input = malloc(wire.length);
		assert_non_null(input);
		LLVMFuzzerTestOneInput(memcpy(input, wire.bytes, wire.length), wire.length);
		free(input);
	}
	assert_in_range(fuzz_accepted, rounds / 2, 2 * rounds * 9 / 10);
}

static size_t count_of(const struct table *table, uint64_t key)
{
	size_t count = 0;

	for (const struct table_node *node = table_find(table, key); node;
	     node = table_find_next(node))
		count++;
	return count;
}

static void the_table_finds_what_it_holds(void **)
{
	static struct table_node nodes[3000];
	static bool held[ARRAY_SIZE(nodes)];
	static size_t counts[1000];
	unsigned short seed[3] = { 4, 5, 6 };
	struct table table = {};

	for (int round = 0; round < 50000; round++) {
		size_t index = (size_t)nrand48(seed) % ARRAY_SIZE(nodes);
		size_t key = index % ARRAY_SIZE(counts);

		if (held[index])
			table_remove(&table, &nodes[index]);
		else
			table_insert(&table, &nodes[index], key);
		held[index] = !held[index];
		counts[key] += held[index] ? 1 : (size_t)-1;
		assert_int_equal(count_of(&table, key), counts[key]);
		assert_true(table.count <= (size_t)1 << table.bits);
	}
	table_release(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_is_at_its_documented_offset),
		cmocka_unit_test(older_versions_lack_fields_and_have_filler),
		cmocka_unit_test(values_out_of_range_are_refused),
		cmocka_unit_test(a_datagram_is_neither_short_nor_oversize),
		cmocka_unit_test(a_stale_length_is_bounded_by_the_datagram),
		cmocka_unit_test(an_infiniband_address_has_the_documented_bytes),
		cmocka_unit_test(a_roce_address_survives_both_ways_of_cutting_it),
		cmocka_unit_test(mutated_messages_break_no_promise),
		cmocka_unit_test(the_table_finds_what_it_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
