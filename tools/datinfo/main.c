/* SPDX-License-Identifier: BSD-2-Clause */
/* datinfo shows the DAT adapters of this host, and says why one will not open. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/ports.h"
#include "tools/datinfo/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <error.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE 2

enum mode {
	MODE_ADAPTERS,
	MODE_CHECK = 'c',
	MODE_ENVIRONMENT = 'e',
	MODE_GENERATE = 'g',
	MODE_NAMES = 'n',
	MODE_PROCESS = 'p',
	MODE_RDMA = 'r',
};

struct arguments {
	enum mode mode;
	bool json;
	bool watch;
	bool verbose;
	char *operand;
};

static const char help[] =
	"Usage: datinfo [OPTION]... [NAME | DEVICE]\n"
	"       datinfo [--json] --pid [PID [--watch]]\n"
	"Show this host's DAT adapters, and why one will not open.\n"
	"\n"
	"  (nothing)           try every adapter, and show the RDMA ports\n"
	"  NAME                its attributes, or step by step why it will not open\n"
	"  DEVICE              the same as --rdma DEVICE\n"
	"  -r, --rdma [DEVICE] show the RDMA ports, and fail unless one is healthy\n"
	"  -c, --check [FILE]  look for mistakes in the configuration, or in FILE\n"
	"  -g, --generate      print a dat.conf with the adapters that open here\n"
	"  -e, --env           show the DAT_ and DAPL_ variables that are set\n"
	"  -n, -l, --names     list the names as programs get them, opening none\n"
	"  -p, --pid [PID]     look inside a running process, or list those that use DAT\n"
	"  -w, --watch         with a PID, report again each second\n"
	"  -v, --verbose       also show entries for absent devices, and unset settings\n"
	"  -j, --json          print one JSON object\n"
	"  -h, --help          show this help\n"
	"  -V, --version       show the versions of datinfo and of the libdat2 in use\n"
	"\n"
	"Exit status: 0 if all is well, 1 if not, 2 for a mistake in the command.\n";

[[noreturn]] static void usage_error(const char *text)
{
	if (text)
		error(0, 0, "%s", text);
	fputs("Try 'datinfo --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static void print_version(void)
{
	const DAT_LIBRARY_VERSION *library = dat_library_version();

	printf("datinfo (%s) %s\nlibdat2 (%s) %s, uDAPL %u.%u\n", PACKAGE_NAME, PACKAGE_VERSION,
	       library->name, library->release, library->api_major, library->api_minor);
}

static struct arguments parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "check", no_argument, NULL, MODE_CHECK },
		{ "env", no_argument, NULL, MODE_ENVIRONMENT },
		{ "generate", no_argument, NULL, MODE_GENERATE },
		{ "names", no_argument, NULL, MODE_NAMES },
		{ "pid", no_argument, NULL, MODE_PROCESS },
		{ "watch", no_argument, NULL, 'w' },
		{ "rdma", no_argument, NULL, MODE_RDMA },
		{ "verbose", no_argument, NULL, 'v' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct arguments arguments = { .mode = MODE_ADAPTERS };
	int option;

	while ((option = getopt_long(argc, argv, "cegnlrvpwjhV", options, NULL)) != -1) {
		switch (option) {
		case 'j':
			arguments.json = true;
			break;
		case 'w':
			arguments.watch = true;
			break;
		case 'v':
			arguments.verbose = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			print_version();
			exit(EXIT_SUCCESS);
		case '?':
			usage_error(NULL);
		default:
			if (arguments.mode != MODE_ADAPTERS)
				usage_error("give only one of --check, --generate, --env, --names, "
					    "--pid and --rdma");
			arguments.mode = option == 'l' ? MODE_NAMES : (enum mode)option;
		}
	}
	if (optind < argc && (arguments.mode == MODE_ADAPTERS || arguments.mode == MODE_CHECK ||
			      arguments.mode == MODE_RDMA || arguments.mode == MODE_PROCESS))
		arguments.operand = argv[optind++];
	if (optind < argc)
		usage_error("too many arguments");
	if (arguments.operand && !*arguments.operand)
		usage_error("the argument is empty");
	if (arguments.watch && (arguments.mode != MODE_PROCESS || !arguments.operand))
		usage_error("--watch needs --pid and a process ID");
	return arguments;
}

static pid_t parse_pid(const char *text)
{
	char *end;
	const long long pid = strtoll(text, &end, 10);

	if (*end || pid <= 0 || pid > INT_MAX)
		usage_error("the argument of --pid is not a process ID");
	return (pid_t)pid;
}

static bool wants_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(refusal && *refusal) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

/* An adapter of the same name comes first. */
static bool is_device(const DAT_CONFIG *config, const char *name)
{
	const DAT_RDMA_PORT *port = config->ports;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (strcmp(entry->ia_name, name) == 0)
			return false;
	}
	while (port && !port_has_name(port, name))
		port = port->next;
	return port;
}

static bool run(struct report *report, const DAT_CONFIG *config, const struct arguments *arguments)
{
	switch (arguments->mode) {
	case MODE_CHECK:
		return show_check(report, config, !arguments->operand);
	case MODE_ENVIRONMENT:
		return show_environment(report, config);
	case MODE_GENERATE:
		return show_generated(report, config);
	case MODE_NAMES:
		return show_names(report, config);
	case MODE_PROCESS:
		return arguments->operand ? show_process(report, parse_pid(arguments->operand),
							 arguments->watch) :
					    show_processes(report);
	case MODE_RDMA:
		return show_ports(report, config, arguments->operand);
	default:
		if (arguments->operand && is_device(config, arguments->operand))
			return show_ports(report, config, arguments->operand);
		return arguments->operand ? show_adapter(report, config, arguments->operand) :
					    show_table(report, config);
	}
}

static void require_our_libdat2(void)
{
#if LIBDAT2_IS_SHARED
	Dl_info library = { .dli_fname = "the libdat2 in use" };

	if (dat_library_version)
		return;
	dladdr(dlsym(RTLD_NEXT, "dat_strerror"), &library);
	error(EXIT_FAILURE, 0,
	      "%s is not dapl-ng's, and programs here will load it too; take its folder out of "
	      "LD_LIBRARY_PATH, or remove the old package",
	      library.dli_fname);
#endif
}

int main(int argc, char **argv)
{
	struct arguments arguments;
	const DAT_CONFIG *config;
	struct report report;
	struct json json;
	bool is_well;

	program_invocation_name = argv[0] = program_invocation_short_name;
	require_our_libdat2();
	arguments = parse_arguments(argc, argv);
	if (arguments.mode == MODE_CHECK && arguments.operand)
		setenv("DAT_OVERRIDE",
		       strcmp(arguments.operand, "-") == 0 ? "/dev/stdin" : arguments.operand, 1);

	json = (struct json){ .out = claim_stdout() };
	report = (struct report){ json.out, wants_colour(json.out), arguments.json ? &json : NULL,
				  arguments.verbose };
	config = dat_registry_config();
	if (!config)
		error(EXIT_FAILURE, ENOMEM, "cannot read the configuration");

	if (arguments.json)
		json_open(&json, NULL, '{');
	is_well = run(&report, config, &arguments);
	if (arguments.json)
		json_close(&json, '}');
	if (ferror(report.out) || fclose(report.out) != 0)
		error(EXIT_FAILURE, errno, "standard output");
	return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
