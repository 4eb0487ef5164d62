/* SPDX-License-Identifier: BSD-2-Clause */
/* Settings as people type them, and the log that reports them. */
#include "common/settings.h"

#include "common/log.h"
#include "common/text.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

static const DAT_SETTING_WORD words[] = { { "error", 1 }, { "cm", 8 }, { NULL, 0 } };
static const DAT_SETTING number = { "TEST_NUMBER", "", DAT_SETTING_NUMBER, 7, 2, 31, words };
static const DAT_SETTING mask = { "TEST_MASK", "", DAT_SETTING_MASK, 3, 0, 0, words };
static const DAT_SETTING destination = { "TEST_DEST", "", DAT_SETTING_MASK,	LOG_TO_STDERR,
					 0,	      0,  log_destination_words };

static char logged[4096];
static char syslogged[4096];
static int real_stderr;

/* The linker sends syslog() here, so that the test leaves the system's log alone. */
void __wrap_syslog(int priority, const char *format, ...);
void __wrap___syslog_chk(int priority, int flag, const char *format, ...);

#define RECORD_SYSLOG(format)                                               \
	do {                                                                \
		va_list arguments;                                          \
		va_start(arguments, format);                                \
		vsnprintf(syslogged, sizeof(syslogged), format, arguments); \
		va_end(arguments);                                          \
	} while (0)

void __wrap_syslog(int, const char *format, ...)
{
	RECORD_SYSLOG(format);
}

void __wrap___syslog_chk(int, int, const char *format, ...)
{
	RECORD_SYSLOG(format);
}

static void begin_capture(void)
{
	int fd = memfd_create("stderr", 0);

	real_stderr = dup(STDERR_FILENO);
	dup2(fd, STDERR_FILENO);
	close(fd);
}

static void end_capture(void)
{
	ssize_t length = pread(STDERR_FILENO, logged, sizeof(logged) - 1, 0);

	logged[MAX(length, 0)] = '\0';
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
}

static uint32_t read_as(const DAT_SETTING *setting, const char *text)
{
	uint32_t value;

	setenv(setting->name, text, 1);
	begin_capture();
	value = setting_number(setting);
	end_capture();
	return value;
}

TEST(good_values_are_read_silently)
{
	static const struct {
		const DAT_SETTING *setting;
		const char *text;
		uint32_t value;
	} cases[] = {
		{ &number, "", 7 },	  { &number, "2", 2 },
		{ &number, "0x1f", 31 },  { &number, "010", 8 },
		{ &number, " 20\r", 20 }, { &number, "CM", 8 },
		{ &mask, "0", 0 },	  { &mask, "0xffffffff", UINT32_MAX },
		{ &mask, "error,cm", 9 }, { &mask, "cm, 0x100,", 0x108 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(read_as(cases[i].setting, cases[i].text), cases[i].value);
		assert_string_equal(logged, "");
	}
}

TEST(a_bad_value_is_reported_and_gives_the_default)
{
	static const char *const numbers[] = {
		"1", "32", "-3", "2x", "2 3", "2,3", "2.5", "08", " "
	};
	static const char *const masks[] = { "err", "errors", "cm,x", "0x100000000", "-1", "," };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		assert_int_equal(read_as(&number, numbers[i]), 7);
		assert_contains(logged,
				"TEST_NUMBER: expected a number from 2 to 31, or error, cm");
		assert_contains(logged, numbers[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		assert_int_equal(read_as(&mask, masks[i]), 3);
		assert_contains(logged, "; using 3\n");
	}
}

TEST(a_message_is_one_printable_line_and_keeps_errno)
{
	char expected[128];

	log_configure("test", 0x2, &destination);
	begin_capture();
	errno = EDOM;
	log_topic(0x1, "unwanted");
	log_topic(0x2, "%s", "a\nb\033[0m\xff");
	assert_int_equal(errno, EDOM);
	end_capture();
	snprintf(expected, sizeof(expected), "test[%d]: a\\x0ab\\x1b[0m\\xff\n", getpid());
	assert_true(fnmatch("[0-2]?:[0-5]?:[0-5]?.???Z ?* test*", logged, 0) == 0);
	assert_string_equal(strstr(logged, " test[") + 1, expected);
	assert_string_equal(syslogged, "");

	begin_capture();
	log_line("%3000d", 1);
	end_capture();
	assert_contains(logged, "  ...\n");
}

TEST(a_failure_is_reported_once_and_a_flood_is_cut_short)
{
	setenv("DAPL_DBG_TYPE", "0", 1);
	begin_capture();
	log_failure("silenced");
	unsetenv("DAPL_DBG_TYPE");
	log_failure("repeated");
	log_failure("repeated");
	for (int i = 0; i < 1000; i++)
		log_failure("failure %d.", i);
	end_capture();
	assert_null(strstr(logged, "silenced"));
	assert_contains(logged, "repeated");
	assert_null(strstr(strstr(logged, "repeated") + 1, "repeated"));
	assert_contains(logged, "failure 0.");
	assert_null(strstr(logged, "failure 20."));
	assert_string_equal(strrchr(logged, ':'), ": further failures are not reported\n");
}

TEST(the_log_goes_to_syslog_on_request)
{
	setenv(destination.name, "syslog", 1);
	log_configure("test", 0, &destination);
	begin_capture();
	log_line("%s", "100%s");
	end_capture();
	assert_string_equal(logged, "");
	assert_contains(syslogged, "]: 100%s");
}

TEST(escaped_text_is_cut_between_bytes)
{
	char out[9];

	assert_int_equal(text_escape(out, sizeof(out), "abcd\0", 5), 8);
	assert_string_equal(out, "abcd\\x00");
	assert_int_equal(text_escape(out, sizeof(out), "abc\nde", 6), 6);
	assert_string_equal(out, "abc...");
	text_escape(out, sizeof(out), "abcdefghi", 9);
	assert_string_equal(out, "abcde...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_values_are_read_silently),
		cmocka_unit_test(a_bad_value_is_reported_and_gives_the_default),
		cmocka_unit_test(a_message_is_one_printable_line_and_keeps_errno),
		cmocka_unit_test(a_failure_is_reported_once_and_a_flood_is_cut_short),
		cmocka_unit_test(the_log_goes_to_syslog_on_request),
		cmocka_unit_test(escaped_text_is_cut_between_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
