/* SPDX-License-Identifier: BSD-2-Clause */
/* dattest: the conformance suite, for someone who has an adapter and no build tree. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "supervisor.h"
#include "tools/lib/options.h"

#define DEFAULT_TIMEOUT 120
/* It compares the loaded library with that of a build tree. */
#define BUILD_TREE_TEST "library.is_the_one_that_was_built"

enum {
	OPTION_PORT = 256,
	OPTION_TIMEOUT,
	OPTION_JSON,
	OPTION_VERSION,
	OPTION_HELP
};

const struct tool tool = {
	.name = "dattest",
	.synopsis = "dattest [-s | -h HOST] [OPTION...] [ADAPTER]",
	.examples =
		"  dattest                       both ends here, on the first adapter that opens\n"
		"  dattest -s                    on node1, and then on node2:\n"
		"  dattest -h node1\n"
		"  dattest -t '@(srq|rmr).*' ofa-v2-mlx5_0-1\n"
		"  dattest --json >report.json\n",
	.usage_status = 244,
};

static const char options_text[] =
	"  -s, --server              wait for a client, and run the tests that it names\n"
	"  -h, --host HOST           be the client of the server on HOST\n"
	"  -P, --adapter NAME        adapter (the first that opens)\n"
	"  -t, --tests PATTERN       only the tests whose names match the extended glob\n"
	"  -l, --list                print the names of the tests, and run none\n"
	"  -v, --verbose             name each test that passes too\n"
	"      --port N              TCP port on which the two ends meet\n"
	"      --timeout SECONDS     fail a test that takes so long (120)\n"
	"      --json                print a report as JSON, and the rest on standard error\n"
	"      --version             print the version\n"
	"      --help                print this help\n";

static const char *pattern;
static bool lists_only;
static const struct test *chosen[TESTS_MAX];
static size_t chosen_count;

static void take_option(int code)
{
	switch (code) {
	case 's':
		settings.server = true;
		break;
	case 'h':
		settings.host = optarg;
		break;
	case 'P':
		settings.adapter = optarg;
		break;
	case 't':
		pattern = optarg;
		break;
	case 'l':
		lists_only = true;
		break;
	case 'v':
		settings.verbose = true;
		break;
	case OPTION_PORT:
		settings.port = parse_number("--port", optarg, 1, UINT16_MAX);
		break;
	case OPTION_TIMEOUT:
		settings.timeout = parse_number("--timeout", optarg, 1, MAX_TIMEOUT);
		break;
	case OPTION_JSON:
		settings.format = FORMAT_JSON;
		break;
	case OPTION_VERSION:
		printf("%s (%s) %s\n", tool.name, PACKAGE_NAME, PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	case OPTION_HELP:
		printf("Usage: %s\n\n%s\nExamples:\n%s", tool.synopsis, options_text,
		       tool.examples);
		exit(EXIT_SUCCESS);
	default:
		usage_error("the command line is wrong");
	}
}

static void parse_command_line(int argc, char **argv)
{
	static const struct option options[] = {
		{ "server", no_argument, NULL, 's' },
		{ "host", required_argument, NULL, 'h' },
		{ "adapter", required_argument, NULL, 'P' },
		{ "tests", required_argument, NULL, 't' },
		{ "list", no_argument, NULL, 'l' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "version", no_argument, NULL, OPTION_VERSION },
		{ "help", no_argument, NULL, OPTION_HELP },
		{},
	};

	settings.timeout = DEFAULT_TIMEOUT;
	for (int code; (code = getopt_long(argc, argv, "sh:P:t:lv", options, NULL)) != -1;)
		take_option(code);
	if (optind < argc && !settings.adapter)
		settings.adapter = argv[optind++];
	if (optind < argc)
		usage_error("unexpected '%s'", argv[optind]);
	if (settings.server && settings.host)
		usage_error("a server takes no host");
	if (settings.server && pattern)
		usage_error("the client chooses the tests");
}

static void choose_tests(void)
{
	const size_t matches = tests_choose(pattern ? pattern : "*", chosen);

	for (size_t i = 0; i < matches; i++)
		if (strcmp(chosen[i]->name, BUILD_TREE_TEST) != 0)
			chosen[chosen_count++] = chosen[i];
	if (!chosen_count)
		usage_error("no test matches '%s'; --list shows their names", pattern);
}

/* Registered memory counts as locked, and a failed assertion should leave no core file. */
static void prepare_process(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	signal(SIGCHLD, SIG_DFL);
}

static const struct host *choose_adapter(const char *preferred)
{
	const struct host *host = host_survey(preferred);

	setenv("DAT_TEST_ADAPTER", host_fact(host, SECTION_DEVICE, "adapter"), true);
	results_add_host(own_role(), host);
	return host;
}

static const struct host *receive_host(void)
{
	static struct host peer;

	peer = channel_expect(FRAME_HOST)->host;
	results_add_host(peer_role(), &peer);
	return &peer;
}

static void serve(void)
{
	const struct host *host = choose_adapter(NULL);
	const struct frame *frame;
	struct frame_plan plan;

	channel_open();
	channel_send(FRAME_HOST, host);
	receive_host();
	plan = channel_expect(FRAME_PLAN)->plan;
	settings.timeout = plan.timeout;
	results_start(plan.tests);
	supervisor_start();
	while ((frame = channel_receive())->kind != FRAME_FINISH) {
		const struct test *test;

		if (frame->kind != FRAME_RUN || !plan.tests--)
			channel_refuse();
		test = tests_find(frame->test);
		if (!test)
			give_up("the client asks for '%s', which is not a test here", frame->test);
		supervisor_run(test);
	}
}

static void call_server(void)
{
	const struct frame_plan plan = { (uint32_t)chosen_count, settings.timeout };

	channel_open();
	channel_send(FRAME_HOST,
		     choose_adapter(host_fact(receive_host(), SECTION_DEVICE, "adapter")));
	channel_send(FRAME_PLAN, &plan);
}

/* On a dead link each test waits long before it fails, so there is a limit on that time. */
static void run_chosen_tests(void)
{
	double failing_seconds = 0;

	results_start(chosen_count);
	supervisor_start();
	for (size_t i = 0; i < chosen_count && failing_seconds < 2.0 * settings.timeout; i++) {
		const uint64_t start_ns = now_ns();

		if (settings.host)
			channel_send(FRAME_RUN, chosen[i]->name);
		if (supervisor_run(chosen[i]) == STATUS_FAILED)
			failing_seconds += seconds_since(start_ns);
	}
	if (settings.host)
		channel_send(FRAME_FINISH, NULL);
}

int main(int argc, char **argv)
{
	parse_command_line(argc, argv);
	choose_tests();
	if (lists_only) {
		for (size_t i = 0; i < chosen_count; i++)
			puts(chosen[i]->name);
		return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
	}

	results_open();
	prepare_process();
	if (settings.server) {
		serve();
	} else {
		if (settings.host)
			call_server();
		else
			choose_adapter(NULL);
		run_chosen_tests();
	}
	supervisor_finish();
	return results_finish(NULL);
}
