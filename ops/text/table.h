/* A hash table from strings of bytes to numbers: a vocabulary. It starts as zeros, only grows, and
 * may be read by many threads once it is built. */
#ifndef FEED_OPS_TEXT_TABLE_H
#define FEED_OPS_TEXT_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define FEED_ABSENT UINT32_MAX

/* Stands for empty text in a vocabulary, since an empty line is lost too easily. */
#define FEED_EMPTY_ENTRY "<empty>"

typedef struct {
    uint32_t value, size;
    char key[];
} feed_table_entry;

typedef struct {
    struct feed_table_slot {
        uint32_t hash;
        uint32_t entry; /* 1 + its place in `entries`; 0 for an empty slot */
    } * slots;
    size_t slot_count; /* a power of two, and at least twice `count` */
    uint32_t *entries; /* end to end, each rounded up to whole words */
    size_t used, capacity;
    size_t count, longest;
} feed_table;

/* The value of a key, or FEED_ABSENT. */
uint32_t feed_table_find(const feed_table *table, const char *key, size_t size);

/* Finds a key's entry, or adds one with the value FEED_ABSENT. It lasts until the next call. */
int feed_table_enter(feed_table *table, const char *key, size_t size, feed_table_entry **entry);

/* Gives a key its value, in place of any other. */
int feed_table_set(feed_table *table, const char *key, size_t size, uint32_t value);

/* The entries in the order in which they came: the first after NULL, and NULL after the last. */
feed_table_entry *feed_table_next(const feed_table *table, const feed_table_entry *entry);

void feed_table_destroy(feed_table *table);

/* For any table that is read at random: memory on pages that spare the TLB. It needs free(). NULL,
 * with the message set, when out of memory. */
void *feed_scattered_alloc(size_t size);

#endif
