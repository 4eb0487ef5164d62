/* SPDX-License-Identifier: BSD-2-Clause */
/* The search path, the limits, and random entries that must read back as they were written. */
#include "dat/conf/datconf.h"
#include "test/unit/unit.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#define REST " u2.0 nonthreadsafe default lib.so dapl.2.0 \"\" \"\"\n"

static const char *const candidates[] = { "first.conf", "second.conf", NULL };
static struct datconf config;
static char scratch[64];
static char *text;
static size_t text_size;

static int set_up(void **)
{
	datconf_init(&config);
	snprintf(scratch, sizeof(scratch), "/tmp/dat-parser-XXXXXX");
	return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_one(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

static int tear_down(void **)
{
	datconf_free(&config);
	return nftw(scratch, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void start_again(void)
{
	datconf_free(&config);
	datconf_init(&config);
}

static FILE *begin_text(void)
{
	return open_memstream(&text, &text_size);
}

static void parse_text(FILE *stream)
{
	fclose(stream);
	start_again();
	datconf_parse(&config, "file", text, text_size);
	free(text);
}

static void write_file(const char *path, const char *contents)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(contents, file);
	fclose(file);
}

static void search(const char *override)
{
	start_again();
	datconf_read(&config, &(struct datconf_search){ override, candidates, "d", NULL });
}

static void assert_names(const char *expected)
{
	char names[256] = "";

	for (const DAT_CONFIG_ENTRY *entry = config.lists.entries; entry; entry = entry->next)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s ",
			 entry->ia_name);
	assert_string_equal(names, expected);
}

static void assert_only_finding(DAT_SEVERITY severity, DAT_UINT32 line, const char *part)
{
	const DAT_CONFIG_FINDING *finding = config.lists.findings;

	assert_non_null(finding);
	assert_contains(finding->text, part);
	assert_int_equal(finding->severity, severity);
	assert_int_equal(finding->line, line);
	assert_null(finding->next);
}

TEST(the_first_candidate_is_read_and_then_the_drop_ins_in_order)
{
	search(NULL);
	assert_only_finding(DAT_SEVERITY_WARNING, 0, "no such file");

	write_file("second.conf", "second" REST);
	search(NULL);
	assert_names("second ");

	mkdir("d", 0700);
	write_file("d/a.conf", "a" REST);
	write_file("d/Z.conf", "Z" REST);
	write_file("d/10.conf", "10" REST);
	write_file("d/off.conf", "# switched off\n");
	write_file("d/a.conf~", "backup" REST);
	write_file("d/a.conf.rpmnew", "package" REST);
	write_file("d/.#a.conf", "lock" REST);
	write_file("first.conf", "first" REST);
	search(NULL);
	assert_names("first 10 Z a ");
	assert_null(config.lists.findings);
	assert_string_equal(config.lists.entries->next->file, "d/10.conf");

	search("second.conf");
	assert_names("second ");
}

#define OURS "# DAT adapters. See dat.conf(5), and so on.\n"
#define IB0 "ofa-v2-ib0 u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"ib0 0\" \"\"\n"

TEST(a_file_that_we_installed_never_hides_a_sites)
{
	write_file("first.conf", OURS IB0);
	assert_int_equal(symlink("first.conf", "second.conf"), 0);
	search(NULL);
	assert_names("ofa-v2-ib0 ");

	unlink("second.conf");
	write_file("second.conf", "site" REST "ofa-v2-ib0" REST);
	search(NULL);
	assert_names("site ofa-v2-ib0 ");

	write_file("first.conf", OURS IB0 "added" REST);
	search(NULL);
	assert_names("added site ofa-v2-ib0 ");
}

TEST(a_no_break_space_is_a_space)
{
	write_file("first.conf", "\u00a0\n\u00e0\u00a0u2.0\u202fnonthreadsafe\xa0"
				 "default lib.so dapl.2.0 \"mlx5_0\u00a01\"\u00a0\"\"\u00a0\n");
	search(NULL);
	assert_names("\u00e0 ");
	assert_string_equal(config.lists.entries->ia_params, "mlx5_0 1");
	assert_only_finding(DAT_SEVERITY_WARNING, 2, "field 1 (name): expected plain ASCII");
}

TEST(a_file_that_cannot_be_read_costs_that_file_alone)
{
	write_file("first.conf", "first" REST);
	search("missing.conf");
	assert_names("");
	assert_only_finding(DAT_SEVERITY_ERROR, 0, "No such file");

	mkdir("d", 0700);
	mkdir("d/a.conf", 0700);
	write_file("d/b.conf", "b" REST);
	search(NULL);
	assert_names("first b ");
	assert_only_finding(DAT_SEVERITY_ERROR, 0, "Is a directory");
}

TEST(a_file_is_refused_just_past_the_limit)
{
	FILE *file = fopen("first.conf", "we");

	assert_non_null(file);
	fputs("first" REST, file);
	for (long size = ftell(file); size < DATCONF_FILE_MAX; size++)
		fputc('\n', file);
	fflush(file);
	search(NULL);
	assert_names("first ");

	fputc('\n', file);
	fclose(file);
	search(NULL);
	assert_names("");
	assert_only_finding(DAT_SEVERITY_ERROR, 0, "at most 4194304 bytes");
	search("/dev/zero");
	assert_only_finding(DAT_SEVERITY_ERROR, 0, "at most 4194304 bytes");
}

TEST(a_line_is_refused_just_past_the_limit)
{
	int padding = DATCONF_LINE_MAX - (int)strlen(REST) + 1;
	FILE *stream = begin_text();

	fprintf(stream, "%*s" REST "%*s" REST "c" REST, padding, "a", padding + 1, "b");
	parse_text(stream);
	assert_names("a c ");
	assert_only_finding(DAT_SEVERITY_ERROR, 2, "at most 4096 bytes, found 4097");
}

TEST(each_odd_line_gets_one_message)
{
#define ODD(line, severity, part)                                     \
	{                                                             \
		line, sizeof(line) - 1, DAT_SEVERITY_##severity, part \
	}
	static const struct {
		const char *line;
		size_t length;
		DAT_SEVERITY severity;
		const char *part;
	} cases[] = {
		ODD("b\0c" REST, ERROR, "NUL bytes, found b\\x00c"),
		ODD("\"\"" REST, ERROR, "field 1"),
		ODD("ofa-*" REST, WARNING, "* alone"),
		ODD("b u2 nonthreadsafe default l d.2.0 \"\" \"\"\n", ERROR, "found u2;"),
		ODD("b u2. nonthreadsafe default l d.2.0 \"\" \"\"\n", ERROR, "found u2.;"),
		ODD("b u4294967298.0 threadsafe default l d.2.0 \"\" \"\"\n", ERROR, "field 2"),
		ODD("b u2.0 nonthreadsafe default \"\" d.2.0 \"\" \"\"\n", ERROR, "field 5"),
		ODD("b u2.0 nonthreadsafe default l \"ib0 0\" \"\"\n", ERROR, "field 6"),
		ODD("b u2.0 nonthreadsafe default d.2.0 \"ib0 0\" \"\"\n", ERROR, "field 6"),
		ODD("b u2.0 nonthreadsafe default l d.2.0 \"ib0\xc2\xad\" \"\"\n", WARNING,
		    "\\xc2\\xad"),
		ODD("b u2.0 nonthreadsafe default l d.2.0 \"\" \"\\\n", ERROR, "closed"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		FILE *stream = begin_text();

		fputs("a" REST, stream);
		fwrite(cases[i].line, 1, cases[i].length, stream);
		fputs("c" REST, stream);
		parse_text(stream);
		assert_only_finding(cases[i].severity, 2, cases[i].part);
		assert_int_equal(config.listed_count,
				 cases[i].severity == DAT_SEVERITY_ERROR ? 2 : 3);
	}
}

TEST(a_flood_of_bad_lines_is_cut_short_but_costs_no_entry)
{
	FILE *stream = begin_text();
	int count = 0;

	for (int i = 0; i < 10000; i++)
		fprintf(stream, "junk\nia%d" REST, i);
	parse_text(stream);
	assert_int_equal(config.listed_count, 10000);
	for (const DAT_CONFIG_FINDING *finding = config.lists.findings; finding;
	     finding = finding->next)
		count++;
	assert_int_equal(count, DATCONF_FINDINGS_MAX + 1);
}

static const char *pick(const char *const *choices, size_t count)
{
	return choices[(size_t)random() % count];
}

#define PICK(...)                                  \
	pick((const char *const[]){ __VA_ARGS__ }, \
	     sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *))

/* Writes it after some blanks, quoted if it must be and sometimes if not. */
static void write_field(FILE *stream, const char *value)
{
	bool quoted = strpbrk(value, " \t\"#") || !*value || random() % 2;

	fprintf(stream, "%s%s", PICK(" ", "\t", "  \t "), quoted ? "\"" : "");
	for (; *value; value++)
		fprintf(stream, "%s%c", quoted && strchr("\"\\", *value) ? "\\" : "", *value);
	fputs(quoted ? "\"" : "", stream);
}

TEST(random_entries_read_back_as_they_were_written)
{
	enum {
		ENTRIES = 500
	};
	static char values[ENTRIES][3][32];
	const DAT_CONFIG_ENTRY *entry;
	FILE *stream = begin_text();

	srandom(1);
	for (int i = 0; i < ENTRIES; i++) {
		for (int field = 0; field < 3; field++) {
			char *end = stpcpy(values[i][field], "x");

			for (long length = random() % 8; length > 0; length--)
				end = stpcpy(end, PICK("a", "7", " ", "\t", "\"", "\\", "#", "'",
						       "\xc3\xa9"));
		}
		fputs(PICK("", "\n", "# a \"comment\r\n", "a bad line\n", "an \"open quote\n"),
		      stream);
		write_field(stream, values[i][0]);
		write_field(stream, "u2.0");
		write_field(stream, i % 2 ? "threadsafe" : "nonthreadsafe");
		write_field(stream, i % 3 ? "default" : "nondefault");
		write_field(stream, values[i][1]);
		write_field(stream, "dapl.2.0");
		write_field(stream, values[i][2]);
		write_field(stream, "");
		fputs(PICK("\n", "\r\n", "\r", " \n", " # \"\n"), stream);
	}
	parse_text(stream);

	entry = config.lists.entries;
	for (int i = 0; i < ENTRIES; i++, entry = entry->next) {
		assert_non_null(entry);
		assert_string_equal(entry->ia_name, values[i][0]);
		assert_string_equal(entry->library, values[i][1]);
		assert_string_equal(entry->ia_params, values[i][2]);
		assert_int_equal(entry->is_thread_safe, i % 2 != 0);
		assert_int_equal(entry->is_default, i % 3 != 0);
	}
	assert_null(entry);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(the_first_candidate_is_read_and_then_the_drop_ins_in_order),
		CASE(a_file_that_we_installed_never_hides_a_sites),
		CASE(a_no_break_space_is_a_space),
		CASE(a_file_that_cannot_be_read_costs_that_file_alone),
		CASE(a_file_is_refused_just_past_the_limit),
		CASE(a_line_is_refused_just_past_the_limit),
		CASE(each_odd_line_gets_one_message),
		CASE(a_flood_of_bad_lines_is_cut_short_but_costs_no_entry),
		CASE(random_entries_read_back_as_they_were_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
