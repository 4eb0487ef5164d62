/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest: its command line, its script files and the choice of a mode. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dapltest.h"
#include "tools/lib/adapter.h"
#include "tools/lib/peer.h"
#include "tools/lib/session.h"
#include "tools/lib/watch.h"

#define MAX_SCRIPT_BYTES 65536
#define MAX_WORDS 1024
#define DEFAULT_SEGMENT_SIZE 4096

static uint32_t test = TEST_SERVER;

static bool is_client_test(void)
{
	return test >= TEST_TRANSACTION && test <= TEST_QUIT;
}

static void verdict(bool)
{
	if (is_client_test() && !settings.server)
		say("DT_cs_Client: ========== End of Work -- Client Exiting");
}

const struct tool tool = {
	.name = "dapltest",
	.synopsis = "dapltest [-T S|T|P|Q|L|F] [OPTION...] [OPERAND...]\n"
		    "       dapltest -f SCRIPT [OPTION...]",
	.examples = "  dapltest                     a server, until a client says -T Q\n"
		    "  dapltest --loopback          a checked transaction test on this host\n"
		    "  dapltest -T T -s node1 -V -t 2 client RW 4096 2 server RR 256\n"
		    "  dapltest -T T -s node1 client SR 256 -f server SR 256 -f\n"
		    "  dapltest -T P -s node1 -m p RW 64K\n"
		    "  dapltest -T L limit_ep limit_lmr\n"
		    "  dapltest -T F -f pz case0\n"
		    "  dapltest -T P --help         the options of a mode\n",
	.usage_status = 1,
	.old_client_calls_qualifier = true,
	.verdict = verdict,
};

const char *const transfer_names[] = {
	[OP_SEND] = "SR", [OP_WRITE] = "RW", [OP_READ] = "RR", NULL
};

void transfer_take_word(struct transfer *transfer, const char *word)
{
	switch (transfer->words_taken++) {
	case 0:
		transfer->operation = parse_word("transfer", word, transfer_names);
		transfer->segment_size = DEFAULT_SEGMENT_SIZE;
		transfer->segments = 1;
		break;
	case 1:
		transfer->segment_size = parse_number("segment size", word, 1, MAX_BYTES);
		break;
	case 2:
		transfer->segments = parse_number(
			"segments", word, 1, MIN(MAX_SEGMENTS, MAX_BYTES / transfer->segment_size));
		break;
	default:
		usage_error("unexpected '%s' after a transfer's size and segments", word);
	}
}

static const char *const test_names[] = { "S", "T", "P", "Q", "L", "F", NULL };

static void take_qos(const char *word)
{
	static const char *const names[] = { "BE", "HT", "LL", "EC", "PM", NULL };
	static const DAT_QOS values[] = { DAT_QOS_BEST_EFFORT, DAT_QOS_HIGH_THROUGHPUT,
					  DAT_QOS_LOW_LATENCY, DAT_QOS_ECONOMY, DAT_QOS_PREMIUM };

	settings.qos = values[parse_word("-R/--qos", word, names)];
}

static void take_test(const char *word)
{
	if (parse_word("-T/--test", word, test_names) != test)
		usage_error("give -T once, as a word of its own");
}

static const struct flag shared_flags[] = {
	FLAG('T', "test", "MODE", "Server, Transaction, Performance, Quit, Limit or Function (S)",
	     .take = take_test),
	FLAG('D', "adapter", "NAME", "adapter (the first that opens)", .text = &settings.adapter),
	FLAG('s', "host", "HOST", "the server's host, for T, P and Q", .text = &settings.host),
	FLAG_NUMBER('n', "qualifier", "N", "the server's qualifier (62000)", &settings.qualifier, 1,
		    INT32_MAX),
	FLAG('R', "qos", "CLASS", "ask for BE, HT, LL, EC or PM service (BE)", .take = take_qos),
	FLAG_SWITCH('d', "verbose", "describe each step", &settings.verbose),
	{ 0 },
};

static const struct mode plain_mode = { .flags = (const struct flag[]){ { 0 } } };

static const struct mode *const modes[] = {
	[TEST_SERVER] = &plain_mode,
	[TEST_TRANSACTION] = &transaction_mode,
	[TEST_PERFORMANCE] = &performance_mode,
	[TEST_QUIT] = &plain_mode,
	[TEST_LIMIT] = &limit_mode,
	[TEST_FUNCTION] = &function_mode,
};

static char *words[MAX_WORDS + 1];
static int word_count;

static void add_word(char *word)
{
	if (word_count == MAX_WORDS)
		usage_error("more than %d arguments", MAX_WORDS);
	words[word_count++] = word;
}

/* Words, with a comment from any # to the end of its line, which may be LF, CRLF or CR. */
static void add_words(char *text)
{
	while (text) {
		char *line = strsep(&text, "\r\n"), *word;

		line[strcspn(line, "#")] = '\0';
		while ((word = strsep(&line, " \t\f\v")))
			if (*word)
				add_word(word);
	}
}

static void add_script(const char *path)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	static char text[MAX_SCRIPT_BYTES + 1];
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, sizeof(text), file) : 0;
	int words_before = word_count;

	if (!file || ferror(file))
		usage_error("cannot read %s: %s", path, strerror(errno));
	fclose(file);
	if (size > MAX_SCRIPT_BYTES || strlen(text) != size)
		usage_error("%s is not a text of at most %d bytes, in ASCII or UTF-8", path,
			    MAX_SCRIPT_BYTES);
	add_words(text + (strncmp(text, byte_order_mark, 3) ? 0 : 3));
	if (word_count == words_before)
		usage_error("%s has no arguments in it", path);
}

/* The other letters change their meaning with the mode, so it is found first. */
static bool find_test(int argc, char **argv, const char **name)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "-T") || !strcmp(argv[i], "--test"))
			*name = i + 1 < argc ? argv[i + 1] : "";
		else if (!strncmp(argv[i], "-T", 2))
			*name = argv[i] + 2;
		else if (!strncmp(argv[i], "--test=", 7))
			*name = argv[i] + 7;
		else
			continue;
		return true;
	}
	return false;
}

static void read_command_line(int argc, char **argv)
{
	static char usual_test[] =
		"-T T -V client RW server RW client RR server RR client SR server SR";
	const char *name = test_names[TEST_SERVER];
	const char *script = NULL;
	bool has_test = find_test(argc, argv, &name);
	bool is_loopback = false;

	for (int i = 0; i < argc; i++) {
		is_loopback |= !strcmp(argv[i], "--loopback");
		/* Any other -f is the mode's own. */
		if (!has_test && !script && !strncmp(argv[i], "-f", 2)) {
			script = argv[i][2] ? argv[i] + 2 : argv[++i];
			if (!script)
				usage_error("-f needs the name of a script");
			add_script(script);
		} else {
			add_word(argv[i]);
		}
	}
	if (is_loopback && !find_test(word_count, words, &name))
		add_words(usual_test);
	if (!find_test(word_count, words, &name) && script)
		usage_error("%s has no -T; a server's script needs -T S", script);
	test = parse_word("-T/--test", name, test_names);

	options_parse(word_count, words, shared_flags, modes[test]->flags, modes[test]->operand);
	if (modes[test]->validate)
		modes[test]->validate();
	if (is_client_test() && !settings.host && !settings.loopback)
		usage_error("-T %s needs -s HOST or --loopback", test_names[test]);
	if (test == TEST_SERVER && (settings.host || settings.loopback))
		usage_error("a server takes neither -s nor --loopback; -T chooses a test");
	if (test == TEST_QUIT && settings.loopback)
		usage_error("-T Q ends a server, and would test nothing with --loopback");
}

static void run_with_peer(void)
{
	peer_share("test", &test, TEST_TRANSACTION, TEST_QUIT);
	if (!settings.server)
		say("DT_cs_Client: Starting Test ... ");
	settings.qualifier++; /* the server holds the qualifier itself */
	if (modes[test]->run)
		modes[test]->run();
	session_end();
}

static bool serve_client(void)
{
	session_join(MODE_WAIT);
	run_with_peer();
	if (test != TEST_QUIT) {
		say("Server: %s Test Finished for this client",
		    test == TEST_TRANSACTION ? "Transaction" : "Performance");
		say("Dapltest: Service Point Ready - %s", adapter.name);
	}
	return test == TEST_QUIT;
}

int main(int argc, char **argv)
{
	settings.qualifier = 62000;
	read_command_line(argc, argv);
	settings.server = test == TEST_SERVER;
	if (settings.server)
		return serve(serve_client);

	if (is_client_test()) {
		session_start(MODE_WAIT);
		run_with_peer();
	} else {
		watch_start();
		adapter_open(NULL);
		session_pin();
		modes[test]->run();
		adapter_close();
	}
	return succeed();
}
