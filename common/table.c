/* SPDX-License-Identifier: BSD-2-Clause */
/* An intrusive hash table that grows with its contents. */
#include "common/table.h"

#include <stdlib.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static size_t slot_of(uint64_t key, unsigned int bits)
{
	return (size_t)(key * GOLDEN_RATIO >> (64 - bits));
}

static struct table_node **bucket_of(struct table *table, uint64_t key)
{
	return table->bits ? &table->buckets[slot_of(key, table->bits)] : &table->only_bucket;
}

static void push(struct table *table, struct table_node *node)
{
	struct table_node **bucket = bucket_of(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

static void push_chain(struct table *table, struct table_node *chain)
{
	while (chain) {
		struct table_node *node = chain;

		chain = chain->next;
		push(table, node);
	}
}

unsigned int table_bits_wanted(const struct table *table)
{
	return table->count > (size_t)1 << table->bits ? table->bits + 2 : 0;
}

struct table_node **table_buckets_create(unsigned int bits)
{
	return bits ? calloc((size_t)1 << bits, sizeof(struct table_node *)) : NULL;
}

/* Without memory the chains only get longer. */
struct table_node **table_rehash(struct table *table, struct table_node **buckets,
				 unsigned int bits)
{
	const struct table old = *table;

	if (!buckets || bits <= old.bits)
		return buckets;
	*table = (struct table){ .buckets = buckets, .bits = bits, .count = old.count };
	push_chain(table, old.only_bucket);
	for (size_t i = 0; old.buckets && i < (size_t)1 << old.bits; i++)
		push_chain(table, old.buckets[i]);
	return old.buckets;
}

void table_link(struct table *table, struct table_node *node, uint64_t key)
{
	table->count++;
	node->key = key;
	push(table, node);
}

void table_insert(struct table *table, struct table_node *node, uint64_t key)
{
	unsigned int bits;

	table_link(table, node, key);
	bits = table_bits_wanted(table);
	if (bits)
		free(table_rehash(table, table_buckets_create(bits), bits));
}

void table_remove(struct table *table, struct table_node *node)
{
	struct table_node **place = bucket_of(table, node->key);

	while (*place != node)
		place = &(*place)->next;
	*place = node->next;
	table->count--;
}

static struct table_node *search(struct table_node *node, uint64_t key)
{
	while (node && node->key != key)
		node = node->next;
	return node;
}

struct table_node *table_find(const struct table *table, uint64_t key)
{
	return search(table->bits ? table->buckets[slot_of(key, table->bits)] : table->only_bucket,
		      key);
}

struct table_node *table_find_next(const struct table_node *node)
{
	return search(node->next, node->key);
}

void table_release(struct table *table)
{
	free(table->buckets);
}

uint64_t table_mix(uint64_t key, const void *bytes, size_t size)
{
	const uint8_t *byte = bytes;

	while (size--)
		key = ((key << 5 | key >> 59) ^ *byte++) * GOLDEN_RATIO;
	return key;
}
