/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts a call's arguments, results and events into its line. */
#include "dat/trace/describe.h"

#include "common/names.h"

#include <dat2/dat_diagnostics.h>
#include <dat2/dat_ib_operations.h>

#define SEGMENTS_SHOWN 4

static void add_constant(struct json *line, const char *key, const struct constant *known,
			 unsigned int value)
{
	const char *name = constant_name(known, value);

	if (name)
		json_text(line, key, name);
	else
		json_hex(line, key, value);
}

static void add_address(struct json *line, const char *key, const DAT_SOCK_ADDR *address)
{
	char text[ADDRESS_TEXT_MAX];

	trace_address_text(text, address, true);
	json_text(line, key, text);
}

static void add_ah(struct json *line, const char *key, const DAT_IB_ADDR_HANDLE *ah)
{
	json_open(line, key, '{');
	add_address(line, "address", (const DAT_SOCK_ADDR *)&ah->ia_addr);
	json_uint(line, "qpn", ah->qpn);
	json_append(line, "}");
}

static void add_range(struct json *line, const char *key, DAT_VADDR address, DAT_SEG_LENGTH length,
		      DAT_UINT32 context)
{
	json_open(line, key, '{');
	json_hex(line, "address", address);
	json_uint(line, "length", length);
	json_hex(line, "context", context);
	json_append(line, "}");
}

static void add_segment(struct json *line, const char *key, const DAT_LMR_TRIPLET *segment)
{
	add_range(line, key, segment->virtual_address, segment->segment_length,
		  segment->lmr_context);
}

static void add_rmr_segment(struct json *line, const char *key, const DAT_RMR_TRIPLET *segment)
{
	add_range(line, key, segment->virtual_address, segment->segment_length,
		  segment->rmr_context);
}

static void add_segments(struct trace_call *call, const char *key, const DAT_LMR_TRIPLET *segments)
{
	size_t count = call_segment_count(call);

	json_open(&call->line, key, '[');
	for (size_t i = 0; i < MIN(count, SEGMENTS_SHOWN); i++)
		add_segment(&call->line, NULL, &segments[i]);
	json_append(&call->line, "]");
	json_uint(&call->line, "bytes", call_bytes(call));
}

#define ADD_MEMBER(line, structure, member) json_int(line, #member, (structure)->member)

static void add_ep_attr(struct json *line, const char *key, const DAT_EP_ATTR *attr)
{
	json_open(line, key, '{');
	ADD_MEMBER(line, attr, service_type);
	ADD_MEMBER(line, attr, max_message_size);
	ADD_MEMBER(line, attr, max_rdma_size);
	ADD_MEMBER(line, attr, recv_completion_flags);
	ADD_MEMBER(line, attr, request_completion_flags);
	ADD_MEMBER(line, attr, max_recv_dtos);
	ADD_MEMBER(line, attr, max_request_dtos);
	ADD_MEMBER(line, attr, max_recv_iov);
	ADD_MEMBER(line, attr, max_request_iov);
	ADD_MEMBER(line, attr, max_rdma_read_in);
	ADD_MEMBER(line, attr, max_rdma_read_out);
	json_append(line, "}");
}

static void add_srq_attr(struct json *line, const char *key, const DAT_SRQ_ATTR *attr)
{
	json_open(line, key, '{');
	ADD_MEMBER(line, attr, max_recv_dtos);
	ADD_MEMBER(line, attr, max_recv_iov);
	ADD_MEMBER(line, attr, low_watermark);
	json_append(line, "}");
}

static void add_completion(struct json *line, const DAT_DTO_COMPLETION_EVENT_DATA *dto)
{
	json_pointer(line, "ep", dto->ep_handle);
	json_hex(line, "cookie", dto->user_cookie.as_64);
	add_constant(line, "status", status_names, dto->status);
	if (dto->status != DAT_DTO_SUCCESS)
		return;
	add_constant(line, "operation", operation_names, dto->operation);
	json_uint(line, "length", dto->transfered_length);
}

static void add_event(struct json *line, const char *key, const DAT_EVENT *event)
{
	const DAT_EVENT_DATA *data = &event->event_data;

	json_open(line, key, '{');
	add_constant(line, "number", event_names, event->event_number);
	switch ((unsigned int)event->event_number) {
	case DAT_DTO_COMPLETION_EVENT:
	case DAT_IB_DTO_EVENT:
		add_completion(line, &data->dto_completion_event_data);
		break;
	case DAT_RMR_BIND_COMPLETION_EVENT:
		json_pointer(line, "rmr", data->rmr_completion_event_data.rmr_handle);
		json_hex(line, "cookie", data->rmr_completion_event_data.user_cookie.as_64);
		add_constant(line, "status", status_names, data->rmr_completion_event_data.status);
		break;
	case DAT_CONNECTION_REQUEST_EVENT:
	case DAT_IB_UD_CONNECTION_REQUEST_EVENT:
		json_pointer(line, "sp", data->cr_arrival_event_data.sp_handle.psp_handle);
		json_pointer(line, "cr", data->cr_arrival_event_data.cr_handle);
		json_uint(line, "qualifier", data->cr_arrival_event_data.conn_qual);
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED ... DAT_CONNECTION_EVENT_UNREACHABLE:
	case DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED ... DAT_IB_UD_CONNECTION_ERROR_EVENT:
		json_pointer(line, "ep", data->connect_event_data.ep_handle);
		ADD_MEMBER(line, &data->connect_event_data, private_data_size);
		break;
	case DAT_ASYNC_ERROR_EVD_OVERFLOW ... DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR:
		json_pointer(line, "handle", data->asynch_error_event_data.dat_handle);
		ADD_MEMBER(line, &data->asynch_error_event_data, reason);
		break;
	case DAT_SOFTWARE_EVENT:
		json_pointer(line, "pointer", data->software_event_data.pointer);
		break;
	}
	json_append(line, "}");
}

static void add_value(struct trace_call *call, size_t index)
{
	const struct trace_parameter *parameter = &call->signature->parameters[index];
	uint64_t number = call_number_at(call, index);
	struct json *line = &call->line;

	if (parameter->format == FORMAT_POINTER)
		json_pointer(line, parameter->name, call_pointer_at(call, index));
	else if (parameter->format == FORMAT_HEX)
		json_hex(line, parameter->name, number);
	else if (parameter->format == FORMAT_INT || parameter->format == FORMAT_SEGMENT_COUNT)
		json_int(line, parameter->name, (int32_t)number);
	else if (parameter->format == FORMAT_TIMEOUT && number == DAT_TIMEOUT_INFINITE)
		json_text(line, parameter->name, "infinite");
	else if (parameter->format != FORMAT_PAYLOAD)
		json_uint(line, parameter->name, number);
}

static void add_referent(struct trace_call *call, size_t index)
{
	const char *key = call->signature->parameters[index].name;
	const void *pointer = call_pointer_at(call, index);
	struct json *line = &call->line;

	if (!pointer) {
		json_key(line, key);
		json_append(line, "null");
		return;
	}
	switch (call->signature->parameters[index].format) {
	case FORMAT_TEXT:
		json_text(line, key, pointer);
		break;
	case FORMAT_ADDRESS:
		add_address(line, key, pointer);
		break;
	case FORMAT_AH:
		add_ah(line, key, pointer);
		break;
	case FORMAT_SEGMENT:
		add_segment(line, key, pointer);
		break;
	case FORMAT_SEGMENTS:
		add_segments(call, key, pointer);
		break;
	case FORMAT_RMR_SEGMENT:
		add_rmr_segment(line, key, pointer);
		break;
	case FORMAT_EP_ATTR:
		add_ep_attr(line, key, pointer);
		break;
	case FORMAT_SRQ_ATTR:
		add_srq_attr(line, key, pointer);
		break;
	case FORMAT_OUT_INT:
		json_int(line, key, *(const int *)pointer);
		break;
	case FORMAT_OUT_UINT64:
		json_uint(line, key, *(const uint64_t *)pointer);
		break;
	case FORMAT_OUT_HEX32:
		json_hex(line, key, *(const uint32_t *)pointer);
		break;
	case FORMAT_OUT_HEX64:
		json_hex(line, key, *(const uint64_t *)pointer);
		break;
	case FORMAT_OUT_POINTER:
		json_pointer(line, key, *(const DAT_HANDLE *)pointer);
		break;
	default:
		add_event(line, key, pointer);
	}
}

void trace_describe_arguments(struct trace_call *call)
{
	for (size_t i = 0; i < call->signature->count; i++) {
		enum trace_format format = call->signature->parameters[i].format;

		if (format < FORMAT_FIRST_INPUT)
			add_value(call, i);
		else if (format < FORMAT_FIRST_RESULT)
			add_referent(call, i);
	}
}

void trace_describe_results(struct trace_call *call)
{
	const char *subtype;
	const char *type;

	for (size_t i = 0; call->status == DAT_SUCCESS && i < call->signature->count; i++) {
		if (call->signature->parameters[i].format >= FORMAT_FIRST_RESULT)
			add_referent(call, i);
	}
	if (dat_strerror(call->status, &type, &subtype) != DAT_SUCCESS) {
		json_hex(&call->line, "result", call->status);
		return;
	}
	json_text(&call->line, "result", type);
	if (*subtype)
		json_text(&call->line, "subtype", subtype);
	if (call->role == ROLE_OPEN && call->status != DAT_SUCCESS)
		json_text(&call->line, "reason", dat_ia_open_failure());
}
