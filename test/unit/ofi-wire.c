/* SPDX-License-Identifier: BSD-2-Clause */
/* The ofi provider's bytes on the wire, whatever the CPU. It needs no libfabric. */
#include "providers/ofi/wire.h"
#include "test/unit/unit.h"

/* As if each byte had arrived holding its own offset. */
static void receive(void *message, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)message)[i] = (uint8_t)i;
}

TEST(a_header_is_little_endian)
{
	struct ofi_header header;

	receive(&header, sizeof(header));
	ofi_header_convert(&header);
	assert_int_equal(header.token, 0x0706050403020100);
	assert_int_equal(header.serial, 0x0b0a0908);
	assert_int_equal(header.psn, 0x0f0e0d0c);
	assert_int_equal(header.acks[0], 0x13121110);
	assert_int_equal(header.acks[1], 0x17161514);
	assert_int_equal(header.address, 0x1f1e1d1c1b1a1918);
	assert_int_equal(header.length, 0x23222120);
	assert_int_equal(header.key, 0x27262524);
	assert_int_equal(header.value, 0x2b2a2928);
	assert_int_equal(header.op, 0x2c);
	assert_int_equal(header.flags, 0x2d);
	assert_int_equal(header.stream, 0x2f2e);
}

TEST(a_cm_message_is_little_endian)
{
	struct ofi_cm_message message;

	receive(&message, sizeof(message));
	ofi_cm_message_convert(&message);
	assert_int_equal(message.protocol, 0x03020100);
	assert_int_equal(message.op, 0x0504);
	assert_int_equal(message.broken, 0x06);
	assert_int_equal(message.out_of_descriptors, 0x07);
	assert_int_equal(message.qualifier, 0x0f0e0d0c0b0a0908);
	assert_int_equal(message.token, 0x1716151413121110);
	assert_int_equal(message.generation, 0x1f1e1d1c1b1a1918);
	assert_int_equal(message.fabric_protocol, 0x23222120);
	assert_int_equal(message.acks[0], 0x27262524);
	assert_int_equal(message.acks[1], 0x2b2a2928);
	assert_int_equal(message.psns[0], 0x2f2e2d2c);
	assert_int_equal(message.psns[1], 0x33323130);
	assert_int_equal(message.serial, 0x37363534);
	assert_int_equal(message.nak, 0x3b3a3938);
	assert_int_equal(message.data_size, 0x3f3e3d3c);
	assert_int_equal(message.name[0], 0x40);
	assert_int_equal(message.data[0], 0xc0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_header_is_little_endian),
		cmocka_unit_test(a_cm_message_is_little_endian),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
