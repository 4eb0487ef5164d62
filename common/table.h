/* SPDX-License-Identifier: BSD-2-Clause */
/* An intrusive hash table that grows with its contents. Callers compare the keys. */
#ifndef COMMON_TABLE_H
#define COMMON_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_node {
	struct table_node *next;
	uint64_t key;
};

/* Zero it before its first use, and do not move it afterwards. */
struct table {
	struct table_node **buckets;
	struct table_node *only_bucket; /* until it first grows, so that insertion cannot fail */
	unsigned int bits;
	size_t count;
};

void table_insert(struct table *table, struct table_node *node, uint64_t key);
void table_remove(struct table *table, struct table_node *node);
/* The first node that has @key, and the next one that has the key of @node; or NULL. */
struct table_node *table_find(const struct table *table, uint64_t key);
struct table_node *table_find_next(const struct table_node *node);
void table_release(struct table *table);

/*
 * The steps of table_insert(), for a table whose lock must not be held across the allocator. Link
 * the node. If more bits are wanted, create the buckets, rehash, and free what that returns.
 */
void table_link(struct table *table, struct table_node *node, uint64_t key);
unsigned int table_bits_wanted(const struct table *table);
struct table_node **table_buckets_create(unsigned int bits);
struct table_node **table_rehash(struct table *table, struct table_node **buckets,
				 unsigned int bits);

/* Folds bytes into a key. */
uint64_t table_mix(uint64_t key, const void *bytes, size_t size);

#endif
