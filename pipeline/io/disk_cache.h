/* A folder of entries that any number of processes share. Each entry has a checksum and appears
 * whole or not at all. Nothing that goes wrong with an entry is a failure: it is just not there.
 *
 * When the folder is full, entries go that nobody has used since this cache was opened. If that
 * frees too little, no more are added: with more data than fits, keeping the same part hits in
 * every epoch, and replacing the oldest never would. */
#ifndef FEED_PIPELINE_IO_DISK_CACHE_H
#define FEED_PIPELINE_IO_DISK_CACHE_H

#include "pipeline/base/error.h"

typedef struct feed_disk_cache feed_disk_cache;

/* Names a part of one version of a file. It is only ever hashed. */
typedef struct {
    const char *path;
    uint64_t size, version, part;
} feed_cache_key;

/* Nothing is made on the disk until an entry is. Closing allows NULL. */
int feed_disk_cache_open(const char *folder, int64_t limit, feed_disk_cache **out);
void feed_disk_cache_close(feed_disk_cache *cache);

/* Fails unless entries can be written there, or the disk is full. */
int feed_disk_cache_check(feed_disk_cache *cache);

/* The size of an entry, or -1. */
int64_t feed_disk_cache_size(const feed_disk_cache *cache, feed_cache_key key);

/* True if the entry is sound and has just that size. */
bool feed_disk_cache_get(const feed_disk_cache *cache, feed_cache_key key, void *data, size_t size);
void feed_disk_cache_put(feed_disk_cache *cache, feed_cache_key key, const void *data, size_t size);

#endif
