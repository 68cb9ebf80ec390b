#include "sources/storage/zip_archive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <zip.h>

#include "pipeline/base/array.h"

/* An archive that unpacks to more than both is refused. Real data comes nowhere near deflate's
 * 1,032 to 1, and members that overlap go far past it. */
#define HARMLESS_SIZE (UINT64_C(1) << 30)
#define MOST_RATIO 200

enum { READ_AT_ONCE = 256 << 10 };

/* The file, as libzip's source. */
typedef struct {
    const feed_file *file;
    zip_error_t error;
    feed_failure failure;
    uint64_t position;
    char *block;
    uint64_t block_offset, block_end;

    /* libzip does not tell where a member lies. So it is asked to open each, and stopped at the
     * first place that it goes to, which is the member's header. */
    bool probing;
} source;

static zip_int64_t read_source(source *own, char *data, uint64_t size)
{
    size = FEED_MIN(size, own->file->size - own->position);
    for (uint64_t done = 0, count; done < size; done += count, own->position += count) {
        if (own->position < own->block_offset || own->position >= own->block_end) {
            own->block_offset = own->position;
            own->block_end = FEED_MIN(own->position + READ_AT_ONCE, own->file->size);
            int status = feed_file_read(own->file, own->block, own->block_end - own->position,
                                        own->position);
            if (status) {
                feed_failure_catch(&own->failure, status);
                own->block_end = 0;
                return -1;
            }
        }
        count = FEED_MIN(size - done, own->block_end - own->position);
        memcpy(data + done, own->block + (own->position - own->block_offset), count);
    }
    return (zip_int64_t)size;
}

static zip_int64_t serve(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    source *own = user;
    zip_int64_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return own->probing ? -1 : read_source(own, data, size);
    case ZIP_SOURCE_SEEK:
        position =
            zip_source_seek_compute_offset(own->position, own->file->size, data, size, &own->error);
        own->position = position < 0 ? own->position : (uint64_t)position;
        return position < 0 || own->probing ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)own->position;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = own->file->size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&own->error, data, size);
    default:
        return 0;
    }
}

static feed_zip_kind kind_of(zip_t *zip, const zip_stat_t *facts)
{
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    zip_file_get_external_attributes(zip, facts->index, 0, &system, &attributes);
    return system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16) ? FEED_ZIP_LINK
           : facts->encryption_method != ZIP_EM_NONE             ? FEED_ZIP_ENCRYPTED
           : facts->comp_method == ZIP_CM_STORE                  ? FEED_ZIP_STORED
           : facts->comp_method == ZIP_CM_DEFLATE                ? FEED_ZIP_DEFLATED
                                                                 : FEED_ZIP_OTHER_METHOD;
}

/* Windows has written \ between folders, and other programs begin a name with / or ./ */
static void add_name(feed_text *names, const char *name)
{
    size_t start = names->size;
    while (strspn(name, "/\\") || (*name == '.' && strspn(name + 1, "/\\")))
        name++;
    feed_text_append(names, name, strlen(name) + 1);
    for (char *at = names->failed ? NULL : names->data + start; at && (at = strchr(at, '\\'));)
        *at = '/';
}

static int read_entries(feed_zip_archive *archive, zip_t *zip, source *own)
{
    size_t count = (size_t)zip_get_num_entries(zip, 0);
    uint64_t unpacked = 0, limit = FEED_MAX(HARMLESS_SIZE, MOST_RATIO * archive->file.size);
    if (!(archive->entries = calloc(count + 1, sizeof *archive->entries)))
        return feed_fail_nomem();
    own->probing = true;
    for (size_t i = 0; i < count; i++) {
        zip_stat_t facts;
        if (zip_stat_index(zip, i, 0, &facts))
            return feed_fail(FEED_ERR_DATA, "%s: %s", archive->file.path, zip_strerror(zip));
        if (facts.size > limit || (unpacked += facts.size) > limit)
            return feed_fail(
                FEED_ERR_DATA,
                "%s would unpack to more than the limit of 1 GiB or %d times its size; "
                "if you trust it, unpack it yourself",
                archive->file.path, MOST_RATIO);
        own->position = archive->file.size;
        zip_file_t *member = zip_fopen_index(zip, i, ZIP_FL_COMPRESSED);
        if (member)
            zip_fclose(member);
        archive->entries[archive->count++] = (feed_zip_entry){
            NULL, own->position, facts.size, facts.comp_size, facts.crc, kind_of(zip, &facts)};
        add_name(&archive->names, facts.name);
    }
    return archive->names.failed ? feed_fail_nomem() : FEED_OK;
}

/* Of two with one name, the later comes first. */
static int by_name(const void *first, const void *second)
{
    const feed_zip_entry *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->name < b->name) - (a->name > b->name);
}

static void sort_entries(feed_zip_archive *archive)
{
    feed_zip_entry *entries = archive->entries;
    const char *name = archive->names.data;
    for (size_t i = 0; i < archive->count; i++, name += strlen(name) + 1)
        entries[i].name = name;
    qsort(entries, archive->count, sizeof *entries, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < archive->count; i++)
        if (!kept || strcmp(entries[i].name, entries[kept - 1].name) != 0)
            entries[kept++] = entries[i];
    archive->count = kept;
}

int feed_zip_archive_open(feed_zip_archive *archive, feed_store *store, const char *path)
{
    int status = feed_file_open(&archive->file, store, path);
    if (status || (status = feed_file_keep(&archive->file)))
        return status;
    source own = {&archive->file, .block = malloc(READ_AT_ONCE)};
    zip_error_t error = {0};
    zip_source_t *bytes = own.block ? zip_source_function_create(serve, &own, &error) : NULL;
    zip_t *zip = bytes ? zip_open_from_source(bytes, ZIP_RDONLY, &error) : NULL;
    if (own.failure.status)
        status = feed_failure_raise(&own.failure);
    else if (!bytes || zip_error_code_zip(&error) == ZIP_ER_MEMORY)
        status = feed_fail_nomem();
    else if (!zip || !archive->file.size)
        status = feed_fail(FEED_ERR_DATA, "%s is no whole zip archive (%s); fetch it again", path,
                           zip ? "it is empty" : zip_error_strerror(&error));
    else if (!(status = read_entries(archive, zip, &own)))
        sort_entries(archive);
    if (zip)
        zip_discard(zip);
    else
        zip_source_free(bytes);
    zip_error_fini(&error);
    free(own.block);
    return status;
}

void feed_zip_archive_close(feed_zip_archive *archive)
{
    feed_file_close(&archive->file);
    free(archive->entries);
    feed_text_free(&archive->names);
}

const feed_zip_entry *feed_zip_seek(const feed_zip_archive *archive, const char *name)
{
    size_t low = 0;
    for (size_t high = archive->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(archive->entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &archive->entries[low];
}
