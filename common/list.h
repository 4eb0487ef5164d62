/* SPDX-License-Identifier: BSD-2-Clause */
/* Circular, intrusive lists. A node that is on no list points to itself. */
#ifndef COMMON_LIST_H
#define COMMON_LIST_H

#include "common/util.h"

struct list {
	struct list *next;
	struct list *prev;
};

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
	return list->next == list;
}

static inline void list_append(struct list *list, struct list *node)
{
	node->next = list;
	node->prev = list->prev;
	list->prev->next = node;
	list->prev = node;
}

static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

/* Moves @node, which may be on no list, to the end of @list. */
static inline void list_move(struct list *list, struct list *node)
{
	list_remove(node);
	list_append(list, node);
}

/* Moves all of @from to the end of @list. */
static inline void list_splice(struct list *list, struct list *from)
{
	if (list_empty(from))
		return;
	from->next->prev = list->prev;
	list->prev->next = from->next;
	from->prev->next = list;
	list->prev = from->prev;
	list_init(from);
}

/* The entry that holds @node, or NULL if @node is the list's head. */
#define list_entry(list, node, type, member) \
	((node) == (list) ? NULL : container_of(node, type, member))

#define list_first(list, type, member) list_entry(list, (list)->next, type, member)

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be parenthesised */
#define list_for_each(list, type, entry, member)                  \
	for (type *entry = list_first(list, type, member); entry; \
	     entry = list_entry(list, entry->member.next, type, member))

/* The body may remove the current entry, and no other. */
#define list_for_each_safe(list, type, entry, member)                                         \
	for (type *entry = list_first(list, type, member), *entry##_next;                     \
	     entry && (entry##_next = list_entry(list, entry->member.next, type, member), 1); \
	     entry = entry##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
