/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How a client finds its server over TCP, among the several that a host may run.
 *
 * The dapltest and dtestsrq of dapl 2.1 have no TCP port, so a host runs one server for each
 * adapter and qualifier. Ours take the first free port of a short range. A client reads the
 * greeting of each, and chooses the one that its own DAT connection would have reached.
 */
#include "meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"
#include "watch.h"

#define OLD_PORT 15828
#define OLD_DEFAULT_ADAPTER "ofa-v2-ib0"
#define MAX_PORTS 16U
#define DIAL_SECONDS 5U
#define PAUSE_MS 100

/* How well a server suits this client, worst first. */
enum match {
	MATCH_NONE,
	MATCH_QUALIFIER,
	MATCH_NAME,
	MATCH_ADDRESS,
	MATCH_EXACT
};

/* One pass over the ports of one of the host's addresses. */
struct search {
	const struct addrinfo *host; /* all of its addresses */
	/* Each waits for POLLOUT until it has connected, and then for the greeting. */
	struct pollfd probes[MAX_PORTS];
	int fd; /* of the best server so far */
	enum match match;
	bool is_tie;
	int error;	   /* from the first port */
	char servers[768]; /* all that answered, for a message */
};

struct server_identity own_identity;

static bool has_port_range(void)
{
	return tool.old_client_calls_qualifier && !settings.port;
}

static uint32_t port_count(void)
{
	return has_port_range() ? MAX_PORTS : 1;
}

static uint32_t first_port(void)
{
	return has_port_range() ? 20000 + settings.qualifier % 10000 : settings.port ?: OLD_PORT;
}

static const char *ports_text(void)
{
	static char text[48];

	if (has_port_range())
		snprintf(text, sizeof(text), "TCP ports %u to %u", first_port(),
			 first_port() + MAX_PORTS - 1);
	else
		snprintf(text, sizeof(text), "TCP port %u", first_port());
	return text;
}

static struct in6_addr ip_of(const struct sockaddr *address)
{
	struct in6_addr ip = { .s6_addr = { [10] = 0xff, [11] = 0xff } };
	const char *bytes = (const char *)address;

	if (address->sa_family == AF_INET6)
		memcpy(&ip, bytes + offsetof(struct sockaddr_in6, sin6_addr), sizeof(ip));
	else
		memcpy(&ip.s6_addr[12], bytes + offsetof(struct sockaddr_in, sin_addr), 4);
	return ip;
}

static bool is_loopback(struct in6_addr ip)
{
	return IN6_IS_ADDR_LOOPBACK(&ip) ||
	       (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

static bool is_same(struct in6_addr a, struct in6_addr b)
{
	return !memcmp(&a, &b, sizeof(a));
}

struct server_identity identity_of_adapter(void)
{
	struct server_identity identity = { .qualifier = htonl(settings.qualifier),
					    .address = ip_of(adapter.limits.ia_address_ptr) };

	snprintf(identity.provider, sizeof(identity.provider), "%.*s",
		 (int)strcspn(adapter.library, "."), adapter.library);
	memcpy(identity.adapter, adapter.name, sizeof(identity.adapter) - 1);
	return identity;
}

static int listen_on(uint16_t port)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = any6.sin6_port };
	const int flags = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, yes = 1, no = 0;
	int fd = socket(AF_INET6, flags, 0), error;
	bool has_ipv6 = fd >= 0;

	if (has_ipv6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	else if ((fd = socket(AF_INET, flags, 0)) < 0)
		return -errno;
	if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) &&
	    !(has_ipv6 ? bind(fd, (struct sockaddr *)&any6, sizeof(any6)) :
			 bind(fd, (struct sockaddr *)&any4, sizeof(any4))) &&
	    !listen(fd, SOMAXCONN))
		return fd;
	error = errno;
	close(fd);
	return -error;
}

int meeting_listen(void)
{
	uint32_t port = first_port(), last = port + port_count() - 1;
	int fd;

	while ((fd = listen_on((uint16_t)port)) == -EADDRINUSE && port < last)
		port++;
	if (fd < 0)
		fail("cannot listen on %s: %s (--port chooses another)", ports_text(),
		     strerror(-fd));
	settings.port = port;
	return fd;
}

int meeting_accept(int listener)
{
	struct pollfd wanted = { .fd = listener, .events = POLLIN };

	watch_pet();
	return poll(&wanted, 1, PAUSE_MS) == 1 ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
}

/* To the providers, a loopback address stands for the adapter's own. */
static bool host_has(const struct addrinfo *host, struct in6_addr wanted, struct in6_addr own)
{
	for (; host; host = host->ai_next) {
		struct in6_addr ip = ip_of(host->ai_addr);

		if (is_same(ip, wanted) || (is_loopback(ip) && is_same(own, wanted)))
			return true;
	}
	return false;
}

/* If so, the host's name is an adapter's address, and not just a way to reach the host. */
static bool is_on_own_network(int fd, struct in6_addr own)
{
	struct sockaddr_in6 local = {};
	struct in6_addr ip;

	getsockname(fd, (struct sockaddr *)&local, &(socklen_t){ sizeof(local) });
	ip = ip_of((struct sockaddr *)&local);
	return is_loopback(ip) || is_same(ip, own);
}

static enum match match_server(const struct addrinfo *host, int fd,
			       const struct server_identity *server)
{
	struct server_identity own = { .adapter = OLD_DEFAULT_ADAPTER };
	bool has_name;

	if (settings.adapter)
		own = identity_of_adapter();
	if (ntohl(server->qualifier) != settings.qualifier ||
	    (settings.adapter && strncmp(server->provider, own.provider, sizeof(own.provider))))
		return MATCH_NONE;
	has_name = !strncmp(server->adapter, own.adapter, sizeof(own.adapter));
	if (host_has(host, server->address, own.address))
		return has_name ? MATCH_EXACT : MATCH_ADDRESS;
	if (has_name)
		return MATCH_NAME;
	return settings.adapter && is_on_own_network(fd, own.address) ? MATCH_NONE :
									MATCH_QUALIFIER;
}

/* Leaves the greeting in the socket. Nothing is sent to a port until it has been chosen. */
static enum match match_greeting(struct search *search, uint32_t index)
{
	size_t used = strlen(search->servers);
	int fd = search->probes[index].fd;
	struct greeting greeting;
	char start[sizeof(greeting.text)];

	snprintf(start, sizeof(start), PACKAGE_NAME " %s,", tool.name);
	if (recv(fd, &greeting, sizeof(greeting), MSG_PEEK) != sizeof(greeting) ||
	    strncmp(greeting.text, start, strlen(start)))
		return MATCH_NONE;
	if (!greeting.server.qualifier) /* 3.0.0 has one port, and does not say what it serves */
		return index ? MATCH_NONE : MATCH_QUALIFIER;
	snprintf(search->servers + used, sizeof(search->servers) - used,
		 "; --port %u has %.*s, qualifier %u", first_port() + index,
		 (int)sizeof(greeting.server.adapter), greeting.server.adapter,
		 ntohl(greeting.server.qualifier));
	return match_server(search->host, fd, &greeting.server);
}

/* Keeps the socket if it leads to the best server so far. */
static void end_probe(struct search *search, uint32_t index, enum match match)
{
	int loser = search->probes[index].fd;

	if (match && match >= search->match)
		search->is_tie = match == search->match;
	if (match > search->match) {
		loser = search->fd;
		search->fd = search->probes[index].fd;
		search->match = match;
	}
	if (loser >= 0)
		close(loser);
	search->probes[index].fd = -1;
}

static void fail_probe(struct search *search, uint32_t index, int error)
{
	if (!index)
		search->error = error;
	end_probe(search, index, MATCH_NONE);
}

static void start_probe(struct search *search, uint32_t index, const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_in6 target; /* an IPv4 address has its port in the same place */

	memcpy(&target, address->ai_addr, address->ai_addrlen);
	target.sin6_port = htons((uint16_t)(first_port() + index));
	search->probes[index] = (struct pollfd){ .fd = fd, .events = POLLOUT };
	if (fd < 0 ||
	    (connect(fd, (struct sockaddr *)&target, address->ai_addrlen) && errno != EINPROGRESS))
		fail_probe(search, index, errno);
}

/*
 * Once a server is found, the host is known to answer, so a port that does not is behind a
 * firewall. A port that has accepted may be a server that is still opening its adapter.
 */
static uint32_t probe_seconds(const struct search *search, bool is_connected)
{
	uint32_t dial_seconds = MIN(settings.timeout, DIAL_SECONDS);

	if (search->match)
		return is_connected ? dial_seconds : 1;
	return is_connected ? settings.timeout : dial_seconds;
}

static void advance_probe(struct search *search, uint32_t index, double elapsed)
{
	struct pollfd *probe = &search->probes[index];
	bool is_connected = probe->events == POLLIN;
	int error = 0;

	if (!probe->revents) {
		if (elapsed >= probe_seconds(search, is_connected))
			fail_probe(search, index, ETIMEDOUT);
		return;
	}
	getsockopt(probe->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (error)
		fail_probe(search, index, error);
	else if (!has_port_range())
		end_probe(search, index, MATCH_EXACT);
	else if (is_connected)
		end_probe(search, index, match_greeting(search, index));
	else
		probe->events = POLLIN;
}

static void search_address(struct search *search, const struct addrinfo *address)
{
	uint64_t start = now_ns();

	for (uint32_t i = 0; i < port_count(); i++)
		start_probe(search, i, address);
	for (bool is_pending = true; is_pending && search->match != MATCH_EXACT;) {
		poll(search->probes, port_count(), PAUSE_MS);
		watch_pet();
		is_pending = false;
		for (uint32_t i = 0; i < port_count(); i++) {
			if (search->probes[i].fd >= 0)
				advance_probe(search, i, seconds_since(start));
			is_pending |= search->probes[i].fd >= 0;
		}
	}
	for (uint32_t i = 0; i < port_count(); i++)
		end_probe(search, i, MATCH_NONE);
}

static noreturn void fail_search(const struct search *search)
{
	if (*search->servers)
		fail("no %s server at %s is for %s and qualifier %u%s", tool.name, settings.host,
		     settings.adapter ?: "any adapter", settings.qualifier, search->servers);
	fail("no %s server at %s, %s: %s%s", tool.name, settings.host, ports_text(),
	     strerror(search->error ?: EPROTO),
	     tool.old_client_calls_qualifier ?
		     "; the old server of dapl 2.1 does not listen there, and both ends must be "
		     "dapl-ng's" :
		     "");
}

int meeting_dial(void)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	uint64_t start = now_ns();
	struct addrinfo *host;
	struct search search;
	int error = getaddrinfo(settings.host, NULL, &hints, &host);

	if (error)
		fail("cannot find the host '%s': %s", settings.host, gai_strerror(error));
	for (;; poll(NULL, 0, PAUSE_MS)) {
		search = (struct search){ .host = host, .fd = -1 };
		/* A server listens on every address, so one that answers shows them all. */
		for (const struct addrinfo *address = host;
		     address && !search.match && !*search.servers; address = address->ai_next)
			search_address(&search, address);
		if (search.match)
			break;
		if (seconds_since(start) >= MIN(settings.timeout, DIAL_SECONDS))
			fail_search(&search);
	}
	freeaddrinfo(host);
	if (search.is_tie)
		fail("several %s servers at %s would do; give the adapter's name or address%s",
		     tool.name, settings.host, search.servers);
	fcntl(search.fd, F_SETFL, 0);
	return search.fd;
}
