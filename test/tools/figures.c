/* SPDX-License-Identifier: BSD-2-Clause */
/* The tools' percentiles, and the text that they write into JSON and CSV. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tools/lib/pattern.h"
#include "tools/lib/report.h"
#include "tools/lib/writer.h"

#include <cmocka.h>

const struct tool tool = { .name = "figures" };

static void latencies_are_by_nearest_rank(void **)
{
	struct result result = { .count = 200 };
	uint64_t stamps[201] = { 5000 };

	/* Round trips of 2, 4, ... 400 us, shuffled. */
	for (uint64_t i = 0; i < 200; i++)
		stamps[i + 1] = stamps[i] + (i * 37 % 200 + 1) * 2000;
	result_set_latencies(&result, stamps, 2);
	assert_float_equal(result.min_us, 1, 1e-6);
	assert_float_equal(result.median_us, 100, 1e-6);
	assert_float_equal(result.mean_us, 100.5, 1e-6);
	assert_float_equal(result.p99_us, 198, 1e-6);
	assert_float_equal(result.max_us, 200, 1e-6);
	assert_float_equal(result.seconds, 0.0402, 1e-9);
	assert_int_equal(result.count, 400);
}

static void poison_differs_in_every_byte_and_stays_in_bounds(void **)
{
	for (size_t size = 0; size < 40; size++) {
		uint8_t data[41] = { 0 }, poison[41] = {};

		pattern_fill(data, size, size);
		pattern_poison(poison, size, size);
		for (size_t i = 0; i < sizeof(data); i++)
			assert_int_equal(data[i] ^ poison[i], i < size ? 0xff : 0);
	}
}

static void json_is_well_formed_for_any_text(void **)
{
	char *text;
	size_t size;
	struct json json = { .out = open_memstream(&text, &size) };

	json_open(&json, NULL, '[');
	json_text(&json, NULL, "\"\\\n\x7f");
	json_text(&json, NULL, "\xc3\xa9\xf0\x9f\x98\x80");
	json_text(&json, NULL, "\xc0\x80 \xed\xa0\x80 \xe2\x82");
	json_open(&json, NULL, '{');
	json_real(&json, "a", NAN);
	json_integer(&json, "b", UINT64_MAX);
	json_close(&json, '}');
	json_close(&json, ']');
	fclose(json.out);
	assert_string_equal(text, "[\"\\\"\\\\\\u000a\\u007f\", \"\xc3\xa9\xf0\x9f\x98\x80\", "
				  "\"\\ufffd\\ufffd \\ufffd\\ufffd\\ufffd \\ufffd\\ufffd\", "
				  "{\"a\": null, \"b\": 18446744073709551615}]\n");
	free(text);
}

static void csv_cells_stay_text(void **)
{
	static const char *const cells[] = { "plain", "", "a,\"b\"\n", "=1", "@x", "-2", "+3" };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
		csv_text(out, cells[i]);
		fputc('|', out);
	}
	fclose(out);
	assert_string_equal(text, "plain||\"a,\"\"b\"\"\n\"|\"'=1\"|\"'@x\"|\"'-2\"|\"'+3\"|");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(latencies_are_by_nearest_rank),
		cmocka_unit_test(poison_differs_in_every_byte_and_stays_in_bounds),
		cmocka_unit_test(json_is_well_formed_for_any_text),
		cmocka_unit_test(csv_cells_stay_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
