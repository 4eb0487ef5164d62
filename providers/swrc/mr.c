/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory regions, which are entries in the table of keys. */
#include "providers/swrc/swrc.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

struct swrc_mr {
	struct dapl_mr base;
	uint32_t key;
	struct swrc_mr *next_spare;
};

/* The index is random too, and the search goes on from there. Returns 0 if the table is full. */
static uint32_t random_key(const struct swrc_device *device, uint32_t key)
{
	if (device->keys_used == SWRC_KEYS - 1)
		return 0;
	while (key % SWRC_KEYS == 0 || device->keys[key % SWRC_KEYS].pd)
		key++;
	return key;
}

/* Entries are reused, which keeps the table small. The serial number tells a stale key. */
static uint32_t serial_key(struct swrc_device *device, struct swrc_mr **reused)
{
	uint32_t index = device->keys_used + 1;

	*reused = device->spare_mrs;
	if (*reused) {
		device->spare_mrs = (*reused)->next_spare;
		index = (*reused)->key % SWRC_KEYS;
	}
	return index < device->keys_max ? ++device->key_serial << SWRC_KEY_INDEX_BITS | index : 0;
}

static void fill_entry(struct swrc_key *entry, const struct dapl_mr_spec *spec, uint32_t key)
{
	atomic_store_explicit(&entry->access, spec->access, memory_order_relaxed);
	entry->pd = container_of(spec->pd, struct swrc_pd, base)->number;
	entry->qp = spec->qp ? swrc_qp(spec->qp)->scope.qp : 0;
	entry->base = (uintptr_t)spec->base;
	entry->address = spec->zero_based ? 0 : entry->base;
	entry->length = spec->length;
	/* Orders the fields before the key; pairs with swrc_lookup(). */
	atomic_store_explicit(&entry->key, key, memory_order_release);
}

int swrc_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result, struct dapl_keys *keys)
{
	struct swrc_device *device = swrc_device(spec->pd->device);
	struct swrc_mr *mr, *reused = NULL;
	uint32_t key = 0;

	if (!swrc_pages_are_usable(spec->base, spec->length,
				   spec->access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG))
		return EFAULT;
	if (device->random_keys && getentropy(&key, sizeof(key)))
		return errno;
	mr = malloc(sizeof(*mr));
	if (!mr)
		return ENOMEM;

	pthread_mutex_lock(&device->mutex);
	key = device->random_keys ? random_key(device, key) : serial_key(device, &reused);
	if (key) {
		device->keys_used++;
		fill_entry(&device->keys[key % SWRC_KEYS], spec, key);
	}
	pthread_mutex_unlock(&device->mutex);
	free(key ? reused : mr);
	if (!key)
		return ENOMEM;

	*mr = (struct swrc_mr){ .base.pd = spec->pd, .key = key };
	*keys = (struct dapl_keys){ .local = key, .remote = key };
	*result = &mr->base;
	return 0;
}

/* A receive in the MR would now refuse its message, so no send may complete on a credit alone. */
static void revoke_credits(struct swrc_device *device, struct swrc_pd *pd)
{
	pthread_mutex_lock(&device->mutex);
	list_for_each(&pd->qps, struct swrc_qp, qp, pd_node) {
		if (atomic_load(qp->eager_limit))
			atomic_store(qp->eager_limit, 0);
	}
	pthread_mutex_unlock(&device->mutex);
}

void swrc_mr_destroy(struct dapl_mr *base)
{
	struct swrc_mr *mr = container_of(base, struct swrc_mr, base);
	struct swrc_device *device = swrc_device(base->pd->device);
	struct swrc_key *entry = &device->keys[mr->key % SWRC_KEYS];

	if (atomic_load(&entry->access) & SWRC_ACCESS_RECEIVE)
		revoke_credits(device, container_of(base->pd, struct swrc_pd, base));
	atomic_store_explicit(&entry->key, 0, memory_order_relaxed);
	dapl_rcu_synchronize();
	device->revoke(device, mr->key);

	pthread_mutex_lock(&device->mutex);
	entry->pd = 0;
	device->keys_used--;
	if (!device->random_keys) {
		mr->next_spare = device->spare_mrs;
		device->spare_mrs = mr;
	}
	pthread_mutex_unlock(&device->mutex);
	if (device->random_keys)
		free(mr);
}

void swrc_spare_mrs_free(struct swrc_device *device)
{
	while (device->spare_mrs) {
		struct swrc_mr *mr = device->spare_mrs;

		device->spare_mrs = mr->next_spare;
		free(mr);
	}
}
