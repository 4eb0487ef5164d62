/* SPDX-License-Identifier: BSD-2-Clause */
/* All that dat_ia_query() says of an adapter, under the names of the structures' members. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/survey.h"

#include <error.h>
#include <inttypes.h>
#include <string.h>

#define TEXT(member) report_text(report, #member, attr->member)
#define NUMBER(member) report_number(report, #member, attr->member)
#define BOOLEAN(member) report_boolean(report, #member, attr->member)
#define HEX(member) report_hex(report, #member, attr->member)
#define CHOICE(member, ...) \
	report_choice(report, #member, attr->member, (const char *const[]){ __VA_ARGS__, NULL })
#define DIGITS(member, ...) \
	report_digits(report, #member, attr->member, (const char *const[]){ __VA_ARGS__, NULL })

/* As text, since a JSON number cannot be trusted with 64 bits. */
static void report_hex(struct report *report, const char *key, uint64_t value)
{
	char text[sizeof("0xffffffffffffffff")];

	snprintf(text, sizeof(text), "0x%" PRIx64, value);
	report_text(report, key, text);
}

static void report_choice(struct report *report, const char *key, unsigned int value,
			  const char *const *names)
{
	for (; *names && value > 0; value--)
		names++;
	report_text(report, key, *names ? *names : "unknown");
}

static void show_named(struct report *report, const char *key, const char *heading,
		       const DAT_NAMED_ATTR *attrs, DAT_COUNT count)
{
	if (count <= 0 && !report->json)
		return;
	report_begin_section(report, key, heading);
	for (DAT_COUNT i = 0; attrs && i < count; i++) {
		if (attrs[i].name)
			report_text(report, attrs[i].name, attrs[i].value);
	}
	report_end_section(report);
}

static void show_ia(struct report *report, const DAT_IA_ATTR *attr)
{
	char address[INET6_ADDRSTRLEN];

	format_address(attr->ia_address_ptr, address);
	report_begin_section(report, "adapter", "Adapter");
	TEXT(adapter_name);
	TEXT(vendor_name);
	report_text(report, "address", address);
	NUMBER(hardware_version_major);
	NUMBER(hardware_version_minor);
	NUMBER(firmware_version_major);
	NUMBER(firmware_version_minor);
	NUMBER(max_eps);
	NUMBER(max_dto_per_ep);
	NUMBER(max_message_size);
	NUMBER(max_rdma_size);
	NUMBER(max_iov_segments_per_dto);
	NUMBER(max_iov_segments_per_rdma_read);
	NUMBER(max_iov_segments_per_rdma_write);
	NUMBER(max_rdma_read_in);
	NUMBER(max_rdma_read_out);
	NUMBER(max_rdma_read_per_ep_in);
	NUMBER(max_rdma_read_per_ep_out);
	BOOLEAN(max_rdma_read_per_ep_in_guaranteed);
	BOOLEAN(max_rdma_read_per_ep_out_guaranteed);
	NUMBER(max_evds);
	NUMBER(max_evd_qlen);
	NUMBER(max_pzs);
	NUMBER(max_lmrs);
	NUMBER(max_lmr_block_size);
	HEX(max_lmr_virtual_address);
	NUMBER(max_rmrs);
	HEX(max_rmr_target_address);
	BOOLEAN(zb_supported);
	NUMBER(max_srqs);
	NUMBER(max_ep_per_srq);
	NUMBER(max_recv_per_srq);
	CHOICE(extension_supported, "none", "ib", "iwarp");
	NUMBER(extension_version);
	report_end_section(report);
	show_named(report, "transport_attr", "Transport", attr->transport_attr,
		   attr->num_transport_attr);
	show_named(report, "vendor_attr", "Vendor", attr->vendor_attr, attr->num_vendor_attr);
}

/* For a text, the pairs that cannot share an EVD; for JSON, a row of digits for each stream. */
static void show_merging(struct report *report, const DAT_PROVIDER_ATTR *attr)
{
	static const char *const streams[] = { "software",   "cr",	 "dto",
					       "connection", "rmr-bind", "async" };
	char digits[LENGTH(streams) * (LENGTH(streams) + 1)];
	char words[512] = "all";
	char *at = digits;

	for (size_t row = 0; row < LENGTH(streams); row++) {
		for (size_t column = 0; column < LENGTH(streams); column++) {
			const bool merges = attr->evd_stream_merging_supported[row][column];
			const size_t used = strlen(words);

			*at++ = merges ? '1' : '0';
			if (!merges && column > row)
				snprintf(words + used, sizeof(words) - used, "%s %s+%s",
					 used == strlen("all") ? " but" : ",", streams[row],
					 streams[column]);
		}
		*at++ = row + 1 < LENGTH(streams) ? ' ' : '\0';
	}
	report_text(report, "evd_stream_merging_supported", report->json ? digits : words);
}

/* Each hexadecimal digit stands for one of @names, from the right. JSON has the number. */
static void report_digits(struct report *report, const char *key, DAT_COUNT value,
			  const char *const *names)
{
	char words[64] = "";

	if (report->json) {
		report_number(report, key, value);
		return;
	}
	for (; *names && value > 0; names++, value >>= 4) {
		const size_t used = strlen(words);

		if (value & 0xf)
			snprintf(words + used, sizeof(words) - used, "%s%s", used ? ", " : "",
				 *names);
	}
	report_text(report, key, words);
}

static void show_provider(struct report *report, const DAT_PROVIDER_ATTR *attr)
{
	report_begin_section(report, "provider", "Provider");
	TEXT(provider_name);
	NUMBER(provider_version_major);
	NUMBER(provider_version_minor);
	NUMBER(dapl_version_major);
	NUMBER(dapl_version_minor);
	BOOLEAN(is_thread_safe);
	BOOLEAN(is_signal_safe);
	NUMBER(max_private_data_size);
	NUMBER(optimal_buffer_alignment);
	HEX(lmr_mem_types_supported);
	HEX(dat_qos_supported);
	HEX(completion_flags_supported);
	show_merging(report, attr);
	CHOICE(iov_ownership_on_return, "consumer", "provider-nomod", "provider-mod");
	CHOICE(ep_creator, "never", "if-asked", "always");
	CHOICE(pz_support, "unique", "shareable");
	CHOICE(rmr_scope_supported, "ep", "pz", "any");
	BOOLEAN(srq_supported);
	DIGITS(srq_watermarks_supported, "low", "soft high", "hard high");
	BOOLEAN(srq_ep_pz_difference_supported);
	DIGITS(srq_info_supported, "available", "outstanding");
	DIGITS(ep_recv_info_supported, "allocated", "span");
	BOOLEAN(lmr_sync_req);
	BOOLEAN(dto_async_return_guaranteed);
	BOOLEAN(rdma_write_for_rdma_read_req);
	BOOLEAN(rdma_read_lmr_rmr_context_exposure);
	BOOLEAN(supports_multipath);
	BOOLEAN(ha_supported);
	CHOICE(ha_loadbalancing, "none", "intercomm", "intracomm");
	report_end_section(report);
	show_named(report, "provider_specific_attr", "Provider's own", attr->provider_specific_attr,
		   attr->num_provider_specific_attr);
}

bool show_attributes(struct report *report, DAT_IA_HANDLE ia)
{
	/* The providers of dapl 2.1 leave some members unwritten. */
	DAT_PROVIDER_ATTR provider_attr = {};
	DAT_IA_ATTR ia_attr = {};
	DAT_EVD_HANDLE async_evd;
	DAT_RETURN status = dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, &ia_attr,
					 DAT_PROVIDER_FIELD_ALL, &provider_attr);

	if (status != DAT_SUCCESS) {
		error(0, 0, "dat_ia_query: %s", status_name(status).text);
		return false;
	}
	show_ia(report, &ia_attr);
	show_provider(report, &provider_attr);
	return true;
}
