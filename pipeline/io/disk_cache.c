/* Entries are FOLDER/feedline-1/xx/HASH: their bytes, and then a checksum. FOLDER/feedline-1/used
 * counts their bytes, and its lock is held to change that. It may count too many, as after a kill,
 * which the next sweep mends. */
#include "pipeline/io/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/random.h"
#include "pipeline/base/system.h"
#include "pipeline/base/url.h"
#include "pipeline/io/path.h"

#define LOCK_PATIENCE (2 * FEED_SECOND)
#define AFTER_A_SWEEP 0.9 /* of the limit */

enum { DISK_BLOCK = 4096, NAME_ROOM = 96 };

struct feed_disk_cache {
    char folder[PATH_MAX - NAME_ROOM];
    int64_t limit;
    struct timespec opened;
    atomic_bool checked, full;
};

typedef struct {
    char text[PATH_MAX];
    uint64_t seed; /* of its checksum, so that no other entry passes for it */
} entry_path;

static entry_path path_of(const feed_disk_cache *cache, feed_cache_key key)
{
    uint64_t seed = feed_mix(feed_mix(key.size, key.version), key.part);
    XXH128_hash_t hash = XXH3_128bits_withSeed(key.path, feed_url_lasting_size(key.path), seed);
    entry_path path = {.seed = hash.low64};
    snprintf(path.text, sizeof path.text, "%s/%02x/%016" PRIx64 "%016" PRIx64, cache->folder,
             (unsigned)(hash.high64 & 0xff), hash.high64, hash.low64);
    return path;
}

int feed_disk_cache_open(const char *folder, int64_t limit, feed_disk_cache **out)
{
    if (feed_url_scheme_size(folder))
        return feed_fail(FEED_ERR_INVALID, "cache_dir is a folder on this machine, not %s", folder);
    char *whole;
    int status = feed_path_absolute(folder, &whole);
    if (status)
        return status;
    feed_disk_cache *cache = *out = calloc(1, sizeof *cache);
    if (!cache)
        status = feed_fail_nomem();
    else if (snprintf(cache->folder, sizeof cache->folder, "%s/feedline-1", whole) >=
             (int)sizeof cache->folder)
        status = feed_fail(FEED_ERR_INVALID, "cache_dir is too long");
    free(whole);
    if (status)
        return status;
    cache->limit = limit;
    clock_gettime(CLOCK_REALTIME_COARSE, &cache->opened); /* the clock of files' times */
    return FEED_OK;
}

void feed_disk_cache_close(feed_disk_cache *cache)
{
    free(cache);
}

/* The last is the user's alone, since the data may be private. */
int feed_disk_cache_check(feed_disk_cache *cache)
{
    if (cache->checked)
        return FEED_OK;
    char path[sizeof cache->folder];
    memcpy(path, cache->folder, sizeof path);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    bool usable = (!mkdir(path, 0700) || errno == EEXIST) && !access(path, W_OK | X_OK);
    cache->checked = usable || errno == ENOSPC || errno == EDQUOT;
    if (cache->checked)
        return FEED_OK;
    feed_fail_errno(errno, "cache_dir: cannot write in %s", path);
    feed_error_set_fault(FEED_FAULT_FATAL);
    return FEED_ERR_IO;
}

int64_t feed_disk_cache_size(const feed_disk_cache *cache, feed_cache_key key)
{
    struct stat facts;
    if (stat(path_of(cache, key).text, &facts) || facts.st_size < (off_t)sizeof(uint64_t))
        return -1;
    return facts.st_size - (off_t)sizeof(uint64_t);
}

bool feed_disk_cache_get(const feed_disk_cache *cache, feed_cache_key key, void *data, size_t size)
{
    entry_path path = path_of(cache, key);
    int entry = open(path.text, O_RDONLY | O_CLOEXEC);
    if (entry < 0)
        return false;
    uint64_t checksum[2];
    struct iovec parts[] = {{data, size}, {checksum, sizeof checksum}};
    bool sound = readv(entry, parts, 2) == (ssize_t)(size + sizeof *checksum) &&
                 *checksum == XXH3_64bits_withSeed(data, size, path.seed);
    if (sound)
        futimens(entry, NULL);
    close(entry);
    return sound;
}

static int64_t room_for(int64_t size)
{
    return FEED_DIVIDE_UP(size, DISK_BLOCK) * DISK_BLOCK;
}

typedef struct {
    char *path;
    int64_t size;
    double used_at;
} old_entry;

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int by_age(const void *first, const void *second)
{
    const old_entry *a = first, *b = second;
    return (a->used_at > b->used_at) - (a->used_at < b->used_at);
}

/* With the lock: removes old entries, and returns what is left, or -1 if it cannot tell. */
static int64_t sweep(const feed_disk_cache *cache, int64_t wanted)
{
    FTS *walk = fts_open((char *[]){(char *)cache->folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    old_entry *old = NULL;
    size_t count = 0, capacity = 0;
    int64_t used = walk ? 0 : -1;
    for (const FTSENT *at; used >= 0 && (at = fts_read(walk));
         used = feed_cancelled() ? -1 : used) {
        if (at->fts_info != FTS_F || at->fts_level != 2)
            continue;
        old_entry entry = {NULL, room_for(at->fts_statp->st_size),
                           seconds_of(at->fts_statp->st_mtim)};
        used += entry.size;
        if (entry.used_at < seconds_of(cache->opened) && !FEED_RESERVE(old, capacity, count + 1) &&
            (entry.path = strdup(at->fts_path)))
            old[count++] = entry;
    }
    if (walk)
        fts_close(walk);
    if (old)
        qsort(old, count, sizeof *old, by_age);
    for (size_t i = 0; i < count; i++) {
        if (used > wanted && !unlink(old[i].path))
            used -= old[i].size;
        free(old[i].path);
    }
    free(old);
    return used;
}

/* A process that is stopped may hold the lock for ever. */
static bool take_lock(int ledger)
{
    for (int64_t deadline = feed_now() + LOCK_PATIENCE; flock(ledger, LOCK_EX | LOCK_NB);)
        if (errno != EWOULDBLOCK || feed_now() > deadline ||
            feed_cancellable_sleep(FEED_MILLISECOND / 4))
            return false;
    return true;
}

/* Makes the entry's draft at its full size while the lock is held, so that a sweep counts it. */
static int open_draft(feed_disk_cache *cache, const char *draft, int64_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/used", cache->folder);
    int ledger = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), entry = -1;
    if (ledger >= 0 && take_lock(ledger)) {
        int64_t used, room = room_for(size);
        if (pread(ledger, &used, sizeof used, 0) != sizeof used || used < 0 ||
            used > cache->limit - room)
            used = cache->full
                       ? -1
                       : sweep(cache, (int64_t)(AFTER_A_SWEEP * (double)cache->limit) - room);
        bool fits = used >= 0 && used <= cache->limit - room;
        cache->full |= used >= 0 && !fits;
        used += fits ? room : 0;
        if (used >= 0 && pwrite(ledger, &used, sizeof used, 0) == sizeof used && fits)
            entry = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (entry >= 0 && ftruncate(entry, size))
            cache->full = true;
        flock(ledger, LOCK_UN); /* a fork may have a copy of the descriptor */
    }
    if (ledger >= 0)
        close(ledger);
    return entry;
}

void feed_disk_cache_put(feed_disk_cache *cache, feed_cache_key key, const void *data, size_t size)
{
    uint64_t checksum;
    int64_t whole = (int64_t)(size + sizeof checksum);
    if (cache->full || room_for(whole) > cache->limit)
        return;
    entry_path path = path_of(cache, key);
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%.*s", (int)(strrchr(path.text, '/') - path.text), path.text);
    mkdir(draft, 0700);
    snprintf(draft, sizeof draft, "%s.%x-%" PRIx64, path.text, (unsigned)gettid(),
             (uint64_t)feed_now());
    int entry = open_draft(cache, draft, whole);
    if (entry < 0)
        return;
    checksum = XXH3_64bits_withSeed(data, size, path.seed);
    struct iovec parts[] = {{(void *)data, size}, {&checksum, sizeof checksum}};
    bool written = writev(entry, parts, 2) == whole;
    if (close(entry) || !written || rename(draft, path.text)) {
        cache->full = true;
        unlink(draft);
    }
}
