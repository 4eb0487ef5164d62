/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a libfabric provider that can serve, and opens its endpoint. */
#include "providers/ofi/fabric.h"

#include "dapl/inet.h"

#include <netdb.h>
#include <poll.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define API_VERSION FI_VERSION(1, 11)

#define CQ_SIZE 4096
#define RXM_EAGER_SIZE 16384U

#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0, (object) = NULL)

static struct fi_info *make_hints(const char *provider)
{
	struct fi_info *hints = libfabric.dupinfo(NULL);

	if (!hints)
		return NULL;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup(provider);
	if (hints->fabric_attr->prov_name)
		return hints;
	libfabric.freeinfo(hints);
	return NULL;
}

static bool search(struct ofi_fabric *fabric, const struct fi_info *hints, const char *host)
{
	libfabric.freeinfo(fabric->info);
	fabric->info = NULL;
	return !libfabric.getinfo(API_VERSION, host, NULL, host ? FI_SOURCE | FI_NUMERICHOST : 0,
				  hints, &fabric->info);
}

static bool is_addressed_by_ip(const struct fi_info *info)
{
	return info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
	       info->addr_format == FI_SOCKADDR_IN6;
}

/* Asks for more at each step, so as to say what is lacking. Packets may arrive in any order. */
static DAT_RETURN narrow_down(struct ofi_fabric *fabric, struct fi_info *hints, const char *host)
{
	const char *provider = hints->fabric_attr->prov_name;

	if (!search(fabric, hints, NULL))
		return dapl_open_failed(
			DAPL_NO_DEVICE, "libfabric has no provider %s, or no device for it; %s",
			provider,
			getenv("FI_PROVIDER") ? "FI_PROVIDER is set, and may hide it" :
						"fi_info lists what it has");
	if (strcmp(fabric->info->fabric_attr->prov_name, "sockets") == 0)
		return dapl_open_failed(DAPL_NO_DEVICE,
					"libfabric's sockets is deprecated, and transfers hang on "
					"it; use tcp");
	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->ep_attr->max_msg_size = OFI_PACKET_MAX;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	if (!search(fabric, hints, NULL))
		return dapl_open_failed(DAPL_NO_DEVICE,
					"libfabric's %s cannot carry DAT, which needs FI_EP_RDM, "
					"FI_RM_ENABLED and messages of %zu bytes",
					provider, OFI_PACKET_MAX);
	if (is_addressed_by_ip(fabric->info) && !search(fabric, hints, host))
		return dapl_open_failed(DAPL_NO_DEVICE,
					"libfabric's %s cannot use the address %s; name another "
					"network interface",
					provider, host);
	return DAT_SUCCESS;
}

/* 1.17 has today's tcp under the name net, unless FI_PROVIDER or its build leaves that out. */
static const char *real_name(struct ofi_fabric *fabric, const char *provider)
{
	const bool may_be_net =
		strcmp(provider, "tcp") == 0 && libfabric.version() == FI_VERSION(1, 17);
	struct fi_info *hints = may_be_net ? make_hints("net") : NULL;
	const bool is_net = hints && search(fabric, hints, NULL);

	libfabric.freeinfo(hints);
	return is_net ? "net" : provider;
}

static DAT_RETURN choose(struct ofi_fabric *fabric, const char *provider,
			 const union dapl_address *address)
{
	struct fi_info *hints = make_hints(real_name(fabric, provider));
	char host[NI_MAXHOST] = "";
	DAT_RETURN status;

	if (!hints)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	getnameinfo(&address->any, inet_length(address), host, sizeof(host), NULL, 0,
		    NI_NUMERICHOST);
	status = narrow_down(fabric, hints, host);
	libfabric.freeinfo(hints);
	return status;
}

static int open_cq_with(struct ofi_fabric *fabric, enum fi_wait_obj wait_object)
{
	struct fi_cq_attr attr = { .size = CQ_SIZE,
				   .format = FI_CQ_FORMAT_MSG,
				   .wait_obj = wait_object,
				   .wait_set = fabric->wait_set };
	struct fid_cq *cq;
	const int error = fi_cq_open(fabric->domain, &attr, &cq, NULL);

	fabric->cq = error ? NULL : cq;
	return error;
}

static bool descriptor_falls_quiet(struct ofi_fabric *fabric)
{
	struct pollfd state = { .fd = fabric->wait_fd, .events = POLLIN };

	fi_cq_signal(fabric->cq);
	ofi_fabric_may_sleep(fabric);
	return poll(&state, 1, 0) == 0;
}

static int open_cq(struct ofi_fabric *fabric)
{
	struct fi_wait_attr attr = { .wait_obj = FI_WAIT_FD };

	if (open_cq_with(fabric, FI_WAIT_FD) ||
	    fi_control(&fabric->cq->fid, FI_GETWAIT, &fabric->wait_fd)) {
		CLOSE(fabric->cq);
		return open_cq_with(fabric, FI_WAIT_NONE);
	}
	if (descriptor_falls_quiet(fabric))
		return 0;
	/* On net, fi_trywait() does nothing, and only waiting on a set clears the descriptor. */
	CLOSE(fabric->cq);
	return fi_wait_open(fabric->fabric, &attr, &fabric->wait_set) ?:
		       open_cq_with(fabric, FI_WAIT_SET)	      ?:
		       fi_control(&fabric->wait_set->fid, FI_GETWAIT, &fabric->wait_fd);
}

/* Over TCP, rxm crashes the process if a connection ends halfway through a longer message. */
static uint32_t safe_mtu(const struct fi_info *info)
{
	const char *name = info->fabric_attr->prov_name;

	if (strcmp(name, "tcp;ofi_rxm") == 0 || strcmp(name, "net;ofi_rxm") == 0)
		return RXM_EAGER_SIZE - sizeof(struct ofi_header);
	return OFI_PAYLOAD_MAX;
}

static bool fails(const struct ofi_fabric *fabric, const char *step, int error)
{
	if (error)
		dapl_open_failed(DAPL_NO_DEVICE, "libfabric's %s cannot %s: %s",
				 fabric->info->fabric_attr->prov_name, step,
				 libfabric.strerror(-error));
	return error;
}

static DAT_RETURN open_endpoint(struct ofi_fabric *fabric)
{
	struct fi_info *info = fabric->info;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): choose() fails or sets it */
	struct fi_av_attr av_attr = { .type = info->domain_attr->av_type ?: FI_AV_TABLE };
	size_t name_size = sizeof(fabric->name) - 1;

	fabric->inject_size = info->tx_attr->inject_size;
	fabric->mtu = safe_mtu(info);
	if (fails(fabric, "open its fabric",
		  libfabric.fabric(info->fabric_attr, &fabric->fabric, NULL)) ||
	    fails(fabric, "open a domain",
		  fi_domain(fabric->fabric, info, &fabric->domain, NULL)) ||
	    fails(fabric, "open an address vector",
		  fi_av_open(fabric->domain, &av_attr, &fabric->av, NULL)) ||
	    fails(fabric, "open a completion queue", open_cq(fabric)) ||
	    fails(fabric, "open an endpoint",
		  fi_endpoint(fabric->domain, info, &fabric->endpoint, NULL)) ||
	    fails(fabric, "bind an address vector",
		  fi_ep_bind(fabric->endpoint, &fabric->av->fid, 0)) ||
	    fails(fabric, "bind a completion queue",
		  fi_ep_bind(fabric->endpoint, &fabric->cq->fid, FI_TRANSMIT | FI_RECV)) ||
	    fails(fabric, "enable its endpoint", fi_enable(fabric->endpoint)) ||
	    fails(fabric, "name its endpoint",
		  fi_getname(&fabric->endpoint->fid, fabric->name, &name_size)) ||
	    fails(fabric, "post receives", ofi_receives_post(fabric)))
		return DAPL_NO_DEVICE;
	return DAT_SUCCESS;
}

DAT_RETURN ofi_fabric_open(struct ofi_fabric *fabric, const char *provider,
			   const union dapl_address *address)
{
	sigset_t all, previous;
	DAT_RETURN status;

	*fabric = (struct ofi_fabric){ .wait_fd = -1 };
	list_init(&fabric->spare);
	list_init(&fabric->receives);
	list_init(&fabric->orphans);
	list_init(&fabric->backlogged_peers);
	list_init(&fabric->peers);

	/* A provider may start threads, and signals are the consumer's. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	status = ofi_library_load();
	if (!status)
		status = choose(fabric, provider, address);
	if (!status)
		status = open_endpoint(fabric);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return status;
}

void ofi_fabric_close(struct ofi_fabric *fabric)
{
	CLOSE(fabric->endpoint);
	ofi_buffers_destroy(fabric);
	CLOSE(fabric->cq);
	CLOSE(fabric->wait_set);
	CLOSE(fabric->av);
	CLOSE(fabric->domain);
	CLOSE(fabric->fabric);
	if (fabric->info)
		libfabric.freeinfo(fabric->info);
	list_for_each_safe(&fabric->peers, struct ofi_peer, peer, node)
		free(peer);
	table_release(&fabric->peers_by_name);
}

/* A provider reads as much of a name as its first bytes say, or up to a NUL. */
bool ofi_name_is_valid(const struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX])
{
	return !name[OFI_NAME_MAX - 1] && (!is_addressed_by_ip(fabric->info) ||
					   memcmp(name, fabric->name, sizeof(sa_family_t)) == 0);
}
