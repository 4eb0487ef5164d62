/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints for tests: making them, connecting them, posting on them. */
#define INSIDE_HARNESS
#include "fixture.h"

#include <sys/param.h>
#include <unistd.h>

DAT_EP_ATTR usual_ep_attr(void)
{
	const DAT_COUNT segments = MIN(4, self.attr.max_iov_segments_per_dto);

	return (DAT_EP_ATTR){
		.service_type = DAT_SERVICE_TYPE_RC,
		.max_message_size = self.attr.max_message_size,
		.max_rdma_size = self.attr.max_rdma_size,
		.max_recv_dtos = 16,
		.max_request_dtos = 16,
		.max_recv_iov = segments,
		.max_request_iov = segments,
		.max_rdma_read_in = 4,
		.max_rdma_read_out = 4,
		.srq_soft_hw = DAT_HW_DEFAULT,
		.max_rdma_read_iov = MIN(4, self.attr.max_iov_segments_per_rdma_read),
		.max_rdma_write_iov = segments,
	};
}

static DAT_EVD_HANDLE given_or_new(DAT_EVD_HANDLE given, DAT_EVD_FLAGS flags, DAT_COUNT length)
{
	return given ? given : make_evd(flags, MIN(length, self.attr.max_evd_qlen));
}

struct end *create_end(struct end_options options)
{
	DAT_EP_ATTR attr = options.attr ? *options.attr : usual_ep_attr();
	DAT_PZ_HANDLE pz = options.pz ? options.pz : self.pz;
	size_t size = options.memory ? options.memory : 16 * KiB;
	struct end *end = allocate(sizeof(*end));

	if (options.depth)
		attr.max_recv_dtos = attr.max_request_dtos = options.depth;
	if (options.segments) {
		attr.max_recv_iov = attr.max_request_iov = options.segments;
		attr.max_rdma_read_iov =
			MIN(options.segments, self.attr.max_iov_segments_per_rdma_read);
		attr.max_rdma_write_iov = options.segments;
	}
	end->receive_evd = given_or_new(options.receive_evd, DAT_EVD_DTO_FLAG, attr.max_recv_dtos);
	end->request_evd =
		given_or_new(options.request_evd, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
			     attr.max_request_dtos);
	end->connect_evd = given_or_new(options.connect_evd, DAT_EVD_CONNECTION_FLAG, 8);
	end->bytes = allocate(size);
	end->memory = register_memory(pz, end->bytes, size, ALL_ACCESS);
	if (options.srq)
		succeeds(dat_ep_create_with_srq(self.ia, pz, end->receive_evd, end->request_evd,
						end->connect_evd, options.srq, &attr, &end->ep));
	else
		succeeds(dat_ep_create(self.ia, pz, end->receive_evd, end->request_evd,
				       end->connect_evd, &attr, &end->ep));
	return end;
}

struct end *create_pair(struct end_options options)
{
	struct end *active = create_end(options);

	connect_ends(active, create_end(options));
	return active;
}

struct end *create_rank_end(struct end_options options)
{
	struct end *end = create_end(options);

	connect_ranks(end);
	return end;
}

DAT_EP_HANDLE make_bare_ep(DAT_EVD_HANDLE evd)
{
	DAT_EP_ATTR attr = usual_ep_attr();
	DAT_EP_HANDLE ep;

	attr.max_recv_dtos = attr.max_request_dtos = 1;
	succeeds(dat_ep_create(self.ia, self.pz, evd, evd, evd, &attr, &ep));
	return ep;
}

DAT_EP_STATE state_of(DAT_EP_HANDLE ep)
{
	DAT_EP_STATE state;

	succeeds(dat_ep_get_status(ep, &state, NULL, NULL));
	return state;
}

DAT_EP_PARAM query_ep(DAT_EP_HANDLE ep)
{
	DAT_EP_PARAM param;

	memset(&param, 0xa5, sizeof(param));
	succeeds(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
	return param;
}

DAT_CONN_QUAL unused_qualifier(void)
{
	static thread_local uint64_t state;
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG, 1);
	DAT_CONN_QUAL qualifier;
	DAT_PSP_HANDLE psp;
	DAT_RETURN status;

	/* Other runs may share the host, so each takes its own path, below the ephemeral ports. */
	state += (uint64_t)gettid();
	do {
		qualifier = 16000 + random_below(&state, 15000);
		status = dat_psp_create(self.ia, qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp);
	} while (DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE);
	succeeds(status);
	succeeds(dat_psp_free(psp));
	succeeds(dat_evd_free(evd));
	return qualifier;
}

union address service_address(DAT_CONN_QUAL qualifier)
{
	union address address = self.address;

	address.ipv4.sin_port = htons((uint16_t)qualifier);
	return address;
}

void assert_own_address(const struct sockaddr *address)
{
	const union address *given = (const union address *)address;

	assert_non_null(address);
	assert_int_equal(address->sa_family, self.address.any.sa_family);
	if (address->sa_family == AF_INET)
		assert_int_equal(given->ipv4.sin_addr.s_addr, self.address.ipv4.sin_addr.s_addr);
	else
		assert_memory_equal(&given->ipv6.sin6_addr, &self.address.ipv6.sin6_addr,
				    sizeof(struct in6_addr));
}

static struct listener listen_anywhere(DAT_COUNT queue_length)
{
	struct listener listener = { .evd = make_evd(DAT_EVD_CR_FLAG, queue_length) };

	succeeds(dat_psp_create_any(self.ia, &listener.qualifier, listener.evd,
				    DAT_PSP_CONSUMER_FLAG, &listener.psp));
	return listener;
}

struct listener make_listener(void)
{
	return listen_anywhere(128);
}

struct listener share_listener(int root, DAT_COUNT queue_length)
{
	struct listener listener = {};

	if (rank == root)
		listener = listen_anywhere(queue_length);
	broadcast(root, &listener.qualifier, sizeof(listener.qualifier));
	broadcast(root, &self.address, sizeof(self.address));
	return listener;
}

DAT_RETURN try_connect(const struct end *end, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
		       const void *data, DAT_COUNT size)
{
	return dat_ep_connect(end->ep, &self.address.any, qualifier, timeout, size, (void *)data,
			      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

void start_connect(const struct end *end, DAT_CONN_QUAL qualifier)
{
	succeeds(try_connect(end, qualifier, DAT_TIMEOUT_INFINITE, NULL, 0));
}

DAT_CR_HANDLE expect_request(const struct listener *listener)
{
	DAT_EVENT event = expect_event(listener->evd, DAT_CONNECTION_REQUEST_EVENT);
	const DAT_CR_ARRIVAL_EVENT_DATA *arrival = &event.event_data.cr_arrival_event_data;

	assert_ptr_equal(arrival->sp_handle.psp_handle, listener->psp);
	assert_int_equal(arrival->conn_qual, listener->qualifier);
	assert_non_null(arrival->local_ia_address_ptr);
	return arrival->cr_handle;
}

DAT_CR_HANDLE request_from(const struct end *active, const struct listener *listener)
{
	start_connect(active, listener->qualifier);
	return expect_request(listener);
}

DAT_CR_PARAM query_request(DAT_CR_HANDLE request)
{
	DAT_CR_PARAM param;

	succeeds(dat_cr_query(request, DAT_CR_FIELD_ALL, &param));
	return param;
}

DAT_CONNECTION_EVENT_DATA expect_connection(const struct end *end, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event = expect_event(end->connect_evd, number);

	assert_ptr_equal(event.event_data.connect_event_data.ep_handle, end->ep);
	return event.event_data.connect_event_data;
}

void expect_disconnect(const struct end *end)
{
	DAT_EVENT event = next_event(end->connect_evd);

	assert_in_range(event.event_number, DAT_CONNECTION_EVENT_DISCONNECTED,
			DAT_CONNECTION_EVENT_BROKEN);
	assert_ptr_equal(event.event_data.connect_event_data.ep_handle, end->ep);
	assert_int_equal(state_of(end->ep), DAT_EP_STATE_DISCONNECTED);
}

void expect_established(struct end *active, struct end *passive)
{
	expect_connection(active, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_connection(passive, DAT_CONNECTION_EVENT_ESTABLISHED);
	active->peer = passive;
	passive->peer = active;
	active->remote = remote_range(&passive->memory, 0, passive->memory.size);
	passive->remote = remote_range(&active->memory, 0, active->memory.size);
}

void accept_request(DAT_CR_HANDLE request, struct end *active, struct end *passive)
{
	succeeds(dat_cr_accept(request, passive->ep, 0, NULL));
	expect_established(active, passive);
}

void connect_ends(struct end *active, struct end *passive)
{
	struct listener listener = make_listener();

	accept_request(request_from(active, &listener), active, passive);
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(listener.evd));
}

void connect_ranks(struct end *end)
{
	struct listener listener = make_listener();
	struct peer_info {
		union address address;
		DAT_CONN_QUAL qualifier;
		DAT_RMR_TRIPLET memory;
	} peers[RANKS_MAX], mine = { self.address, listener.qualifier,
				     remote_range(&end->memory, 0, end->memory.size) };

	gather(&mine, peers, sizeof(mine));
	end->remote = peers[!rank].memory;
	if (rank == 0)
		succeeds(dat_ep_connect(end->ep, &peers[1].address.any, peers[1].qualifier,
					EVENT_TIMEOUT, 0, NULL, DAT_QOS_BEST_EFFORT,
					DAT_CONNECT_DEFAULT_FLAG));
	if (rank == 1)
		succeeds(dat_cr_accept(expect_request(&listener), end->ep, 0, NULL));
	if (rank <= 1)
		expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(listener.evd));
	barrier();
}

void disconnect_pair(const struct end *end)
{
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_connection(end->peer, DAT_CONNECTION_EVENT_DISCONNECTED);
}

DAT_RETURN post_op(const struct end *end, struct op op)
{
	DAT_LMR_TRIPLET own = local_range(&end->memory, op.offset, op.length);
	DAT_RMR_TRIPLET peers = { end->remote.virtual_address + op.remote_offset,
				  (DAT_SEG_LENGTH)op.length, end->remote.rmr_context };
	const DAT_RMR_TRIPLET *remote = op.remote ? op.remote : &peers;
	DAT_LMR_TRIPLET *local = op.local ? op.local : &own;
	DAT_COUNT count = op.segments ? op.segments : 1;
	DAT_DTO_COOKIE cookie = COOKIE(op.cookie);

	if (op.segments == NO_SEGMENTS) {
		count = 0;
		local = NULL;
	}
	switch (op.kind) {
	case SEND:
		return dat_ep_post_send(end->ep, count, local, cookie, op.flags);
	case WRITE:
		return dat_ep_post_rdma_write(end->ep, count, local, cookie, remote, op.flags);
	case READ:
		return dat_ep_post_rdma_read(end->ep, count, local, cookie, remote, op.flags);
	case WRITE_IMMEDIATE:
		return dat_ib_post_rdma_write_immed(end->ep, count, local, cookie, remote, op.value,
						    op.flags);
	case FETCH_ADD:
		return dat_ib_post_fetch_and_add(end->ep, op.value, local, cookie, remote,
						 op.flags);
	case COMPARE_SWAP:
		return dat_ib_post_cmp_and_swap(end->ep, op.value, op.swap, local, cookie, remote,
						op.flags);
	default:
		return dat_ep_post_recv(end->ep, count, local, cookie, op.flags);
	}
}

void check_completion(const DAT_EVENT *event, const struct end *end, enum op_kind kind,
		      uint64_t cookie, DAT_DTO_COMPLETION_STATUS status)
{
	static const struct {
		int operation;
		bool extended;
		DAT_IB_EXT_TYPE type;
	} forms[] = {
		[SEND] = { .operation = DAT_DTO_SEND },
		[WRITE] = { .operation = DAT_DTO_RDMA_WRITE },
		[READ] = { .operation = DAT_DTO_RDMA_READ },
		[RECEIVE] = { .operation = DAT_DTO_RECEIVE },
		[WRITE_IMMEDIATE] = { DAT_IB_DTO_RDMA_WRITE_IMMED, true, DAT_IB_RDMA_WRITE_IMMED },
		[FETCH_ADD] = { DAT_IB_DTO_FETCH_ADD, true, DAT_IB_FETCH_AND_ADD },
		[COMPARE_SWAP] = { DAT_IB_DTO_CMP_SWAP, true, DAT_IB_CMP_AND_SWAP },
		[RECEIVE_IMMEDIATE] = { DAT_IB_DTO_RECV_IMMED, true, DAT_IB_RDMA_WRITE_IMMED_DATA },
	};
	DAT_DTO_COMPLETION_EVENT_DATA dto = dto_of(*event);

	assert_int_equal(event->event_number,
			 forms[kind].extended ? (int)DAT_IB_DTO_EVENT : DAT_DTO_COMPLETION_EVENT);
	if (dto.user_cookie.as_64 != cookie || dto.status != status ||
	    (int)dto.operation != forms[kind].operation)
		fail_msg("operation %d, cookie %ju, status %d; expected %d, %ju, %d", dto.operation,
			 (uintmax_t)dto.user_cookie.as_64, dto.status, forms[kind].operation,
			 (uintmax_t)cookie, status);
	assert_ptr_equal(dto.ep_handle, end->ep);
	if (!forms[kind].extended)
		return;
	if (status == DAT_DTO_SUCCESS)
		assert_int_equal(extension_of(*event).type, forms[kind].type);
	assert_int_equal(extension_of(*event).status == DAT_OP_SUCCESS, status == DAT_DTO_SUCCESS);
}

DAT_EVENT expect_status(const struct end *end, enum op_kind kind, uint64_t cookie,
			DAT_DTO_COMPLETION_STATUS status)
{
	DAT_EVENT event = next_event(kind >= RECEIVE ? end->receive_evd : end->request_evd);

	check_completion(&event, end, kind, cookie, status);
	return event;
}

DAT_EVENT expect_done(const struct end *end, enum op_kind kind, uint64_t cookie, size_t length)
{
	DAT_EVENT event = expect_status(end, kind, cookie, DAT_DTO_SUCCESS);

	assert_int_equal(dto_of(event).transfered_length, length);
	return event;
}

/* A read is answered after earlier writes are placed. It is flushed if the peer has left since. */
void await_placement(const struct end *end)
{
	static thread_local uint8_t byte;
	struct memory sink;
	DAT_LMR_TRIPLET range;
	DAT_EVENT event;

	if (!is_iwarp())
		return;
	/* Soft-iWARP may answer an empty read with data. */
	sink = register_memory(query_ep(end->ep).pz_handle, &byte, 1, ALL_ACCESS);
	range = local_range(&sink, 0, 1);
	post(end, READ, .local = &range, .length = 1);
	event = next_event(end->request_evd);
	check_completion(&event, end, READ, 0, dto_of(event).status);
	succeeds(dat_lmr_free(sink.lmr));
}

void perform_op(const struct end *end, struct op op)
{
	succeeds(post_op(end, op));
	expect_done(end, op.kind, op.cookie, op.length);
	if (op.kind == WRITE)
		await_placement(end);
}

void expect_failure(const struct end *end, enum op_kind kind, uint64_t cookie)
{
	const DAT_EVENT event = next_event(end->request_evd);

	if (dto_of(event).status == DAT_DTO_SUCCESS && (kind == READ || !is_iwarp()))
		fail_msg("request %ju succeeded, though it was not delivered", (uintmax_t)cookie);
	check_completion(&event, end, kind, cookie, dto_of(event).status);
}

void transfer_between_ranks(const struct end *end, int initiator, enum op_kind kind, size_t length)
{
	const bool is_source = (rank == initiator) != (kind == READ);

	if (is_source)
		fill(end->bytes, length, kind);
	else
		memset(end->bytes, 0, length);
	if (rank != initiator && kind == SEND)
		post(end, RECEIVE, .length = length);
	barrier();
	if (rank == initiator)
		perform(end, kind, .length = length);
	else if (kind == SEND)
		expect_done(end, RECEIVE, 0, length);
	barrier();
	if (!is_source)
		assert_filled(end->bytes, length, kind);
	barrier();
}

static void pass_message(const struct end *from)
{
	memset(from->peer->bytes, 0, 100);
	fill(from->bytes, 100, (uintptr_t)from);
	post(from->peer, RECEIVE, .length = 128, .cookie = 0xfeed);
	perform(from, SEND, .length = 100, .cookie = 0xf00d);
	expect_done(from->peer, RECEIVE, 0xfeed, 100);
	assert_filled(from->peer->bytes, 100, (uintptr_t)from);
}

void assert_usable(const struct end *end)
{
	pass_message(end->peer);
	pass_message(end);
}

void refuse_op(const struct end *end, struct op op)
{
	if (is_iwarp()) {
		op.flags &= ~SUPPRESS;
		succeeds(post_op(end, op));
		expect_failure(end, op.kind, op.cookie);
		expect_disconnect(end);
	} else {
		succeeds(post_op(end, op));
		expect_status(end, op.kind, op.cookie, DAT_DTO_ERR_REMOTE_ACCESS);
		expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	}
	if (end->peer)
		expect_disconnect(end->peer);
}
