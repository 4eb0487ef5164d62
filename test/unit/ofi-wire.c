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
	assert_int_equal(header.report.taken[OFI_REQUESTS], 0x0b0a0908);
	assert_int_equal(header.report.taken[OFI_RESPONSES], 0x0f0e0d0c);
	assert_int_equal(header.report.receives, 0x13121110);
	assert_int_equal(header.position, 0x17161514);
	assert_int_equal(header.address, 0x1f1e1d1c1b1a1918);
	assert_int_equal(header.length, 0x23222120);
	assert_int_equal(header.key, 0x27262524);
	assert_int_equal(header.value, 0x2b2a2928);
	assert_int_equal(header.op, 0x2d2c);
	assert_int_equal(header.flags, 0x2f2e);
}

TEST(a_greeting_is_little_endian)
{
	struct ofi_greeting greeting;

	receive(&greeting, sizeof(greeting));
	ofi_greeting_convert(&greeting);
	assert_int_equal(greeting.protocol, 0x03020100);
	assert_int_equal(greeting.kind, 0x07060504);
	assert_int_equal(greeting.qualifier, 0x0f0e0d0c0b0a0908);
	assert_int_equal(greeting.token, 0x1716151413121110);
	assert_int_equal(greeting.report.taken[OFI_REQUESTS], 0x1b1a1918);
	assert_int_equal(greeting.report.taken[OFI_RESPONSES], 0x1f1e1d1c);
	assert_int_equal(greeting.report.receives, 0x23222120);
	assert_int_equal(greeting.fabric_protocol, 0x27262524);
	assert_int_equal(greeting.promised[OFI_REQUESTS], 0x2b2a2928);
	assert_int_equal(greeting.promised[OFI_RESPONSES], 0x2f2e2d2c);
	assert_int_equal(greeting.fault, 0x33323130);
	assert_int_equal(greeting.data_size, 0x37363534);
	assert_int_equal(greeting.name[0], 0x38);
	assert_int_equal(greeting.data[0], 0xb8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_header_is_little_endian),
		cmocka_unit_test(a_greeting_is_little_endian),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
