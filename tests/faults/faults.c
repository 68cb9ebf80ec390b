#include "tests/faults/faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <jansson.h>

#include "pipeline/base/random.h"

/* Declares the real function, and begins the one that takes its calls. meson.build finds the names
 * by this macro. */
#define WRAP(type, name, parameters) \
    type __real_##name parameters;   \
    type __wrap_##name parameters;   \
    type __wrap_##name parameters

static atomic_int armed = FAULT_KINDS;
static atomic_long calls, first_failure, threads;
static atomic_bool failure_lasts;

static bool fails(fault_kind kind, int error)
{
    if (armed != (int)kind)
        return false;
    long call = ++calls;
    if (!first_failure || call < first_failure || (call > first_failure && !failure_lasts))
        return false;
    errno = error;
    return true;
}

/* The addresses that are in use. A count would not do, since free() also sees what the C library
 * allocated inside, as in getcwd(). They are kept inverted, which hides them from LeakSanitizer. */
enum { SLOTS = 1 << 18 };
static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER; /* guards the two below */
static uintptr_t live[SLOTS];
static long live_count;

static size_t slot_of(uintptr_t key)
{
    size_t slot = feed_scramble(key) % SLOTS;
    while (live[slot] && live[slot] != key)
        slot = (slot + 1) % SLOTS;
    return slot;
}

static void *note(void *memory)
{
    if (!memory)
        return NULL;
    pthread_mutex_lock(&live_lock);
    if (live_count == SLOTS - 1)
        abort();
    size_t slot = slot_of(~(uintptr_t)memory);
    live_count += !live[slot];
    live[slot] = ~(uintptr_t)memory;
    pthread_mutex_unlock(&live_lock);
    return memory;
}

static void forget(void *memory)
{
    pthread_mutex_lock(&live_lock);
    size_t slot = slot_of(~(uintptr_t)memory);
    if (live[slot]) {
        live[slot] = 0;
        live_count--;
        /* The keys after it may have been put there to pass this slot. */
        for (uintptr_t key; (key = live[slot = (slot + 1) % SLOTS]); live[slot_of(key)] = key)
            live[slot] = 0;
    }
    pthread_mutex_unlock(&live_lock);
}

#define ALLOCATE(call) (fails(FAULT_ALLOCATE, ENOMEM) ? NULL : note(call))

// clang-format off
WRAP(void *, malloc, (size_t size)) { return ALLOCATE(__real_malloc(size)); }
WRAP(void *, calloc, (size_t count, size_t size)) { return ALLOCATE(__real_calloc(count, size)); }
WRAP(void *, aligned_alloc, (size_t to, size_t n)) { return ALLOCATE(__real_aligned_alloc(to, n)); }
WRAP(char *, strdup, (const char *text)) { return ALLOCATE(__real_strdup(text)); }
WRAP(char *, strndup, (const char *text, size_t n)) { return ALLOCATE(__real_strndup(text, n)); }
// clang-format on

WRAP(void *, realloc, (void *old, size_t size))
{
    if (fails(FAULT_ALLOCATE, ENOMEM))
        return NULL;
    forget(old);
    return note(__real_realloc(old, size));
}

WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t size))
{
    int error =
        fails(FAULT_ALLOCATE, ENOMEM) ? ENOMEM : __real_posix_memalign(memory, alignment, size);
    if (!error)
        note(*memory);
    return error;
}

WRAP(void, free, (void *memory))
{
    forget(memory);
    __real_free(memory);
}

WRAP(void *, mmap64, (void *at, size_t size, int protection, int flags, int file, off_t offset))
{
    void *memory = fails(FAULT_ALLOCATE, ENOMEM)
                       ? MAP_FAILED
                       : __real_mmap64(at, size, protection, flags, file, offset);
    return memory == MAP_FAILED ? memory : note(memory);
}

WRAP(int, munmap, (void *memory, size_t size))
{
    forget(memory);
    return __real_munmap(memory, size);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *argument))
{
    int error =
        fails(FAULT_THREAD, EAGAIN) ? EAGAIN : __real_pthread_create(thread, how, run, argument);
    threads += !error;
    return error;
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    int error = __real_pthread_join(thread, result);
    threads -= !error;
    return error;
}

WRAP(int, open64, (const char *path, int flags, ...))
{
    va_list more;
    va_start(more, flags);
    mode_t mode = flags & O_CREAT ? va_arg(more, mode_t) : 0;
    va_end(more);
    return fails(flags & O_ACCMODE ? FAULT_WRITE : FAULT_READ, EIO)
               ? -1
               : __real_open64(path, flags, mode);
}

WRAP(ssize_t, read, (int file, void *data, size_t size))
{
    return fails(FAULT_READ, EIO) ? -1 : __real_read(file, data, size);
}

WRAP(ssize_t, pread64, (int file, void *data, size_t size, off_t offset))
{
    return fails(FAULT_READ, EIO) ? -1 : __real_pread64(file, data, size, offset);
}

WRAP(DIR *, opendir, (const char *path))
{
    return fails(FAULT_READ, EIO) ? NULL : __real_opendir(path);
}

WRAP(struct dirent *, readdir64, (DIR * folder))
{
    return fails(FAULT_READ, EIO) ? NULL : __real_readdir64(folder);
}

WRAP(ssize_t, write, (int file, const void *data, size_t size))
{
    return fails(FAULT_WRITE, ENOSPC) ? -1 : __real_write(file, data, size);
}

/* No test cuts the power, so thousands of runs need not wait for the disk. */
WRAP(int, fsync, (int file))
{
    return fails(FAULT_WRITE, EIO) ? -1 : 0;
}

WRAP(int, rename, (const char *from, const char *to))
{
    return fails(FAULT_WRITE, EIO) ? -1 : __real_rename(from, to);
}

static atomic_bool tokens_spared;

void fault_spare_json_tokens(void)
{
    tokens_spared = true;
}

static void *allocate_for_json(size_t size)
{
    bool may_be_token = size >= 32 && !(size & (size - 1)); /* that buffer doubles from 16 */
    return tokens_spared && may_be_token ? note(__real_malloc(size)) : __wrap_malloc(size);
}

__attribute__((constructor)) static void catch_json_allocations(void)
{
    json_set_alloc_funcs(allocate_for_json, __wrap_free);
}

void fault_arm(fault_kind kind, long n, bool lasting)
{
    calls = 0;
    first_failure = n;
    failure_lasts = lasting;
    armed = kind;
}

long fault_disarm(void)
{
    armed = FAULT_KINDS;
    return calls;
}

fault_holdings fault_held(void)
{
    enum { DESCRIPTORS_SEEN = 64 }; /* the lowest free one is always taken, so a leak lies low */
    fault_holdings held = {.threads = threads};
    for (int file = 0; file < DESCRIPTORS_SEEN; file++)
        held.files += fcntl(file, F_GETFD) >= 0;
    pthread_mutex_lock(&live_lock);
    held.allocations = live_count;
    pthread_mutex_unlock(&live_lock);
    return held;
}
