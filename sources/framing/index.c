/* `index: true`: one scan notes where each record lies, and workers then read any of them. */
#include <string.h>

#include "pipeline/base/array.h"
#include "sources/framing/scanner.h"

/* The size in the entry that stands for the damaged end of a file. */
#define DAMAGED UINT32_MAX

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
        size_t index = framed->files.records + (*count)++;
        if ((damaged && !(framed->parts[file].damage = strdup(feed_error_message()))) ||
            FEED_RESERVE(framed->entries, framed->entry_capacity, index + 1))
            return feed_fail_nomem();
        framed->entries[index] = (feed_index_entry){
            .offset = record.place.offset,
            .check = damaged ? 0 : feed_record_check(&record.bytes),
            .size = damaged ? DAMAGED : (uint32_t)record.bytes.size,
            .line = record.place.lines < UINT32_MAX ? (uint32_t)record.place.lines + 1 : 0,
        };
        if (damaged) {
            double usual = file ? (double)framed->files.records / (double)file : 0;
            framed->parts[file].lost = feed_scanner_loss(scanner, *count - 1, usual);
            return FEED_OK;
        }
    }
}

static int add_file(feed_dataset *source, size_t file, feed_buffer_pool *pool)
{
    feed_framed *framed = source->state;
    const feed_path *path = &framed->paths.items[file];
    feed_scanner scanner;
    uint64_t count = 0;
    int status = feed_scanner_open(&scanner, source, file, framed->parts[file].body, pool);
    if (!status && (status = scan(framed, file, &scanner, &count)))
        feed_error_place("%s", path->shown);
    feed_scanner_close(&scanner);
    if (!status)
        status = feed_file_set_add(&framed->files, path, NULL);
    framed->files.records += count;
    return status;
}

int feed_index_build(feed_dataset *source)
{
    const feed_framed *framed = source->state;
    feed_buffer_pool *pool;
    int status = feed_buffer_pool_create(SIZE_MAX, &pool);
    if (status)
        return status;
    for (size_t i = 0; !status && i < framed->paths.count; i++)
        status = add_file(source, i, pool);
    feed_buffer_pool_close(pool);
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
