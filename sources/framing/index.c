/* `index: true`: one scan notes where each record lies, and workers then read any of them. */
#include <stdlib.h>
#include <string.h>

#include <feedline/version.h>

#include "pipeline/base/array.h"
#include "pipeline/base/parallel.h"
#include "pipeline/base/system.h"
#include "sources/framing/scanner.h"

/* The size in the entry that stands for the damaged end of a file. */
#define DAMAGED UINT32_MAX

enum { RECORDS_BETWEEN_REPORTS = 256 };

typedef struct {
    feed_index_entry *entries;
    size_t count, capacity;
} file_index;

typedef struct {
    const feed_dataset *source;
    feed_buffer_pool *pool;
    file_index *files;
    uint64_t key;       /* a hash of all but the file that decides its entries */
    atomic_llong bytes; /* scanned so far */
} indexing;

static int scan(indexing *job, size_t file, feed_scanner *scanner)
{
    const feed_framed *framed = job->source->state;
    file_index *index = &job->files[file];
    if (!feed_input_is_plain(feed_reader_input(scanner->reader)))
        return feed_fail(FEED_ERR_INVALID,
                         "`index: true` needs a file that is %s; %s, or leave `index` out and add "
                         "a `shuffle` operator",
                         framed->settings.encoding ? "in UTF-8" : "not compressed",
                         framed->settings.encoding ? "convert it" : "unpack it");
    for (uint64_t reported = 0;;) {
        feed_record record;
        int status = feed_scanner_next(scanner, &record);
        bool damaged = status == FEED_ERR_BAD_ROW;
        if (status || index->count % RECORDS_BETWEEN_REPORTS == 0) {
            job->bytes += (int64_t)(scanner->window.offset - reported);
            reported = scanner->window.offset;
        }
        if (status && !damaged)
            return status == FEED_END ? FEED_OK : status;
        if ((damaged && !(framed->parts[file].damage = strdup(feed_error_message()))) ||
            FEED_RESERVE(index->entries, index->capacity, index->count + 1))
            return feed_fail_nomem();
        index->entries[index->count++] = (feed_index_entry){
            .offset = record.place.offset,
            .check = damaged ? 0 : feed_record_check(&record.bytes),
            .size = damaged ? DAMAGED : (uint32_t)record.bytes.size,
            .line = record.place.lines < UINT32_MAX ? (uint32_t)record.place.lines + 1 : 0,
        };
        if (damaged) {
            framed->parts[file].lost = feed_scanner_loss(scanner, index->count - 1, 0);
            return FEED_OK;
        }
    }
}

static int scan_file(indexing *job, size_t file)
{
    const feed_framed *framed = job->source->state;
    feed_place body = framed->parts[file].body;
    feed_reader *reader;
    int status = feed_scanner_make_reader(job->source, file, body, NULL, &reader);
    if (status)
        return status;
    feed_scanner scanner;
    status = feed_scanner_open(&scanner, job->source, file, body, reader, job->pool);
    if (!status && (status = scan(job, file, &scanner)))
        feed_error_place("%s", framed->paths.items[file].shown);
    feed_scanner_close(&scanner);
    return status;
}

/* The disk cache keeps the entries of a file that had no damage. */
static int index_file(size_t number, void *user)
{
    indexing *job = user;
    const feed_framed *framed = job->source->state;
    feed_store *store = job->source->store;
    const feed_file *file = &framed->files.files[number].file;
    file_index *index = &job->files[number];
    int status = feed_set_file_open(&framed->files.files[number]);
    bool cached = !status && store->cache && file->version;
    if (status || (cached && (status = feed_disk_cache_check(store->cache))))
        return status;
    feed_cache_key key = {file->path, file->size, file->version, job->key};
    int64_t size = cached ? feed_disk_cache_size(store->cache, key) : -1;
    size_t count = size > 0 ? (size_t)size / sizeof *index->entries : 0;
    if (count && !FEED_RESERVE(index->entries, index->capacity, count) &&
        feed_disk_cache_get(store->cache, key, index->entries, count * sizeof *index->entries)) {
        index->count = count;
        store->cache_hits++;
        job->bytes += (int64_t)file->size;
        return FEED_OK;
    }
    if (!(status = scan_file(job, number)) && cached && index->count &&
        !framed->parts[number].damage)
        feed_disk_cache_put(store->cache, key, index->entries,
                            index->count * sizeof *index->entries);
    return status;
}

/* Moves a file's entries to the end of all. */
static int add_file(feed_framed *framed, size_t file, file_index *index)
{
    feed_file_set *set = &framed->files;
    feed_part *part = &framed->parts[file];
    if (part->damage && part->lost < 0 && file && set->records / file >= index->count)
        part->lost = (int64_t)(set->records / file - index->count); /* by the files before it */
    if (framed->entries && index->count) {
        if (FEED_RESERVE(framed->entries, framed->entry_capacity, set->records + index->count))
            return FEED_ERR_NOMEM;
        memcpy(framed->entries + set->records, index->entries,
               index->count * sizeof *index->entries);
    } else if (index->count) {
        framed->entries = index->entries;
        framed->entry_capacity = index->capacity;
        index->entries = NULL;
    }
    feed_file_set_count(set, file, index->count);
    return FEED_OK;
}

static int64_t total_size(const feed_paths *paths)
{
    int64_t size = 0;
    feed_path_info info;
    for (size_t i = 0; i < paths->count; i++)
        size += feed_path_look(paths->items[i].store, paths->items[i].full, &info)
                    ? 0
                    : (int64_t)info.size;
    return size;
}

int feed_index_build(feed_dataset *source)
{
    feed_framed *framed = source->state;
    size_t count = framed->paths.count;
    indexing job = {source, .files = calloc(count, sizeof *job.files)};
    int status = job.files ? feed_buffer_pool_create(SIZE_MAX, &job.pool) : feed_fail_nomem();
    job.key = feed_hash_string(0, "index " FEED_VERSION);
    if (!status && !(status = feed_config_hash(&source->config, &job.key)))
        status = feed_file_set_make(&framed->files, &framed->paths);
    if (!status)
        status = feed_run_in_parallel(&(feed_tasks){
            index_file, &job, count, feed_store_threads(source->store, feed_system_cores()),
            "indexing bytes", total_size(&framed->paths), &job.bytes});
    for (size_t i = 0; job.files && i < count; i++) {
        if (!status)
            status = add_file(framed, i, &job.files[i]);
        free(job.files[i].entries);
    }
    free(job.files);
    feed_buffer_pool_close(job.pool);
    source->records = (int64_t)framed->files.records;
    return status;
}

int feed_index_fetch(const feed_framed *framed, uint64_t index, size_t *file, feed_value *record,
                     feed_work *work)
{
    const feed_set_file *member = feed_file_set_find(&framed->files, index);
    const feed_index_entry *entry = &framed->entries[index];
    *file = (size_t)(member - framed->files.files);
    if (entry->size == DAMAGED) {
        work->rows_lost = framed->parts[*file].lost;
        return feed_fail(FEED_ERR_BAD_ROW, "%s", framed->parts[*file].damage);
    }
    int status = feed_work_string(work, FEED_BYTES, entry->size, record);
    if (status || (status = feed_set_file_read(member, record->data, entry->size, entry->offset)))
        return status;
    return feed_record_check(record) == entry->check ? FEED_OK : feed_fail_changed(&member->file);
}
