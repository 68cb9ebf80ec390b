/* `index: true`: one scan notes where each record lies, and workers then read any of them. */
#include <string.h>

#include "pipeline/array.h"
#include "sources/scanner.h"

/* The size in the entry that stands for the damaged end of a file. */
#define DAMAGED UINT32_MAX

static uint16_t check_of(const feed_value *record)
{
    return (uint16_t)feed_hash(0, record->data, record->size);
}

static int scan(feed_framed *framed, size_t file, feed_scanner *scanner, uint64_t *count)
{
    if (!feed_input_is_plain(scanner->input))
        return feed_fail(FEED_ERR_INVALID,
                         "`index: true` needs a file that is %s; %s, or leave `index` out and add "
                         "a `shuffle` operator",
                         framed->settings.encoding ? "in UTF-8" : "not compressed",
                         framed->settings.encoding ? "convert it" : "unpack it");
    for (;;) {
        feed_record record;
        int status = feed_scanner_next(scanner, &record);
        bool damaged = status == FEED_ERR_BAD_ROW;
        if (status && !damaged)
            return status == FEED_END ? FEED_OK : status;
        size_t index = framed->shelf.records + (*count)++;
        if ((damaged && !(framed->parts[file].damage = strdup(feed_error_message()))) ||
            FEED_RESERVE(framed->entries, framed->entry_capacity, index + 1))
            return feed_fail_nomem();
        framed->entries[index] = (feed_index_entry){
            .offset = record.place.offset,
            .check = damaged ? 0 : check_of(&record.bytes),
            .size = damaged ? DAMAGED : (uint32_t)record.bytes.size,
            .line = record.place.lines < UINT32_MAX ? (uint32_t)record.place.lines + 1 : 0,
        };
        if (damaged) {
            double usual = file ? (double)framed->shelf.records / (double)file : 0;
            framed->parts[file].lost = feed_scanner_loss(scanner, *count - 1, usual);
            return FEED_OK;
        }
    }
}

static int add_file(feed_dataset *source, size_t file, feed_pool *pool)
{
    feed_framed *framed = source->state;
    const feed_path *path = &framed->paths.items[file];
    feed_scanner scanner;
    uint64_t count = 0;
    int status = feed_scanner_open(&scanner, source, file, framed->parts[file].body, pool, NULL);
    if (!status && (status = scan(framed, file, &scanner, &count)))
        feed_error_place("%s", path->shown);
    feed_scanner_close(&scanner);
    return status ? status : feed_shelf_add(&framed->shelf, path, count, NULL);
}

int feed_index_build(feed_dataset *source)
{
    const feed_framed *framed = source->state;
    feed_pool *pool;
    int status = feed_pool_create(SIZE_MAX, &pool);
    if (status)
        return status;
    for (size_t i = 0; !status && i < framed->paths.count; i++)
        status = add_file(source, i, pool);
    feed_pool_close(pool);
    source->records = (int64_t)framed->shelf.records;
    return status;
}

int feed_index_fetch(const feed_framed *framed, uint64_t index, size_t *file, feed_value *record,
                     feed_work *work)
{
    const feed_shelved *shelved = feed_shelf_find(&framed->shelf, index);
    const feed_index_entry *entry = &framed->entries[index];
    *file = (size_t)(shelved - framed->shelf.files);
    if (entry->size == DAMAGED) {
        work->rows_lost = framed->parts[*file].lost;
        return feed_fail(FEED_ERR_BAD_ROW, "%s", framed->parts[*file].damage);
    }
    int status = feed_work_string(work, FEED_BYTES, entry->size, record);
    if (status || (status = feed_shelf_read(shelved, record->data, entry->size, entry->offset)))
        return status;
    return check_of(record) == entry->check ? FEED_OK : feed_kept_file_fail_changed(&shelved->file);
}
