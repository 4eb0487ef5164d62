/* SPDX-License-Identifier: BSD-2-Clause */
/* An adapter's table of keys. */
#include "dapl/objects/key.h"

#include "dapl/objects/ep.h"

#include <stdlib.h>

static uint64_t hash_key(enum dapl_key_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

void dapl_key_insert(struct dapl_key_table *table, struct dapl_key_entry *entry,
		     enum dapl_key_kind kind)
{
	struct table_node **buckets;
	unsigned int bits;

	pthread_mutex_lock(&table->mutex);
	table_link(&table->entries, &entry->nodes[kind],
		   hash_key(kind, kind == DAPL_RKEY ? entry->key.rkey : entry->key.lkey));
	entry->listed[kind] = true;
	bits = table_bits_wanted(&table->entries);
	pthread_mutex_unlock(&table->mutex);
	if (!bits)
		return;

	buckets = table_buckets_create(bits);
	pthread_mutex_lock(&table->mutex);
	buckets = table_rehash(&table->entries, buckets, bits);
	pthread_mutex_unlock(&table->mutex);
	free(buckets);
}

void dapl_key_remove(struct dapl_key_table *table, struct dapl_key_entry *entry)
{
	if (!entry->listed[DAPL_RKEY] && !entry->listed[DAPL_LKEY])
		return;
	pthread_mutex_lock(&table->mutex);
	if (entry->listed[DAPL_LKEY])
		atomic_fetch_add(&table->lkeys_removed, 1);
	for (size_t kind = 0; kind < DAPL_KEY_KINDS; kind++) {
		if (entry->listed[kind])
			table_remove(&table->entries, &entry->nodes[kind]);
		entry->listed[kind] = false;
	}
	pthread_mutex_unlock(&table->mutex);
}

bool dapl_key_find(struct dapl_key_table *table, const struct dapl_pz *pz, enum dapl_key_kind kind,
		   uint32_t number, struct dapl_key *key)
{
	struct table_node *node;

	pthread_mutex_lock(&table->mutex);
	node = table_find(&table->entries, hash_key(kind, number));
	if (node)
		*key = container_of(node - kind, struct dapl_key_entry, nodes)->key;
	pthread_mutex_unlock(&table->mutex);
	return node && key->pz == pz;
}

bool dapl_segment_is_registered(const struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment,
				struct dapl_lkey_cache *cache)
{
	struct dapl_key_table *table = &qp->ep->object.adapter->keys;
	const uint64_t generation = atomic_load(&table->lkeys_removed) + 1;

	if (cache->generation != generation || cache->lkey != segment->lmr_context) {
		struct dapl_key key;

		if (!dapl_key_find(table, qp->ep->setup.pz, DAPL_LKEY, segment->lmr_context, &key))
			return false;
		*cache = (struct dapl_lkey_cache){ generation, key.address, key.length, key.lkey };
	}
	return dapl_range_covers(cache->address, cache->length, segment->virtual_address,
				 segment->segment_length);
}
