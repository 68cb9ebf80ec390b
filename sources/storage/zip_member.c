#include "sources/storage/zip_member.h"

#include <stdlib.h>
#include <string.h>

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/slice.h"
#include "pipeline/io/spill.h"

enum {
    HEADER_SIZE = 30,
    USUAL_EXTRA = 128, /* bytes after a header's name: with that guess, a photo is one read */
    READ_AT_ONCE = 1 << 20,
};

/* Until it is kept, one thread at a time reads it. */
typedef struct {
    const feed_file *archive;
    const feed_zip_entry *entry;
    uint64_t start; /* of its packed bytes in the archive, or 0 until that is known */
    bool kept;

    uint64_t position; /* the bytes before it are in `crc` */
    uint32_t crc;
    struct inflate_state *inflater;

    uint8_t *buffer; /* holds the archive's bytes from `held` to `held_end` */
    size_t capacity;
    uint64_t held, held_end, next; /* `next` is for the inflater */
} member;

static int fail_damaged(const feed_file *file, const char *how)
{
    const member *own = file->own.handle;
    int status = feed_fail_by(FEED_FAULT_FILE, FEED_ERR_BAD_ROW,
                              "%s is damaged in its archive (%s)", file->path, how);
    return feed_file_explain(own->archive, status);
}

static int hold(member *own, uint64_t offset, uint64_t size)
{
    size = FEED_MIN(FEED_MIN(size, own->capacity), own->archive->size - offset);
    own->held = own->held_end = offset;
    int status = feed_file_read(own->archive, own->buffer, size, offset);
    own->held_end += status ? 0 : size;
    return status;
}

/* It reads `ahead` bytes of the member along with its header. */
static int find_start(const feed_file *file, uint64_t ahead)
{
    member *own = file->own.handle;
    const feed_zip_entry *entry = own->entry;
    if (own->start)
        return FEED_OK;
    if (entry->header + HEADER_SIZE > own->archive->size)
        return fail_damaged(file, "it lies past the end");
    size_t header = HEADER_SIZE + strlen(entry->name) + USUAL_EXTRA;
    own->capacity = header + FEED_MIN(entry->packed_size, READ_AT_ONCE);
    if (!own->buffer && !(own->buffer = malloc(own->capacity)))
        return feed_fail_nomem();
    int status = hold(own, entry->header, header + ahead);
    if (status)
        return status;
    uint64_t start = entry->header + HEADER_SIZE + feed_little_endian(own->buffer + 26, 2) +
                     feed_little_endian(own->buffer + 28, 2);
    if (memcmp(own->buffer, "PK\3\4", 4) != 0 || start > own->archive->size ||
        entry->packed_size > own->archive->size - start ||
        (entry->kind == FEED_ZIP_STORED && entry->size != entry->packed_size))
        return fail_damaged(file, "its header is wrong");
    own->start = start;
    return FEED_OK;
}

static int note_read(const feed_file *file, const uint8_t *data, size_t size)
{
    member *own = file->own.handle;
    own->crc = crc32_gzip_refl(own->crc, data, size);
    own->position += size;
    return own->position == file->size && own->crc != own->entry->crc
               ? fail_damaged(file, "its checksum is wrong")
               : FEED_OK;
}

static int read_stored(const feed_file *file, uint8_t *data, size_t size, uint64_t offset)
{
    member *own = file->own.handle;
    uint64_t at = own->start + offset;
    size_t held = at < own->held_end ? FEED_MIN(size, own->held_end - at) : 0;
    if (held)
        memcpy(data, own->buffer + (at - own->held), held);
    int status = feed_file_read(own->archive, data + held, size - held, at + held);
    if (!offset)
        own->position = own->crc = 0;
    return status || offset != own->position ? status : note_read(file, data, size);
}

static int inflate_next(const feed_file *file, uint8_t *data, size_t size)
{
    member *own = file->own.handle;
    struct inflate_state *inflater = own->inflater;
    uint64_t end = own->start + own->entry->packed_size;
    inflater->next_out = data;
    inflater->avail_out = (uint32_t)size;
    while (inflater->avail_out) {
        bool outside = own->next < own->held || own->next >= own->held_end;
        int status = outside && own->next < end ? hold(own, own->next, end - own->next) : FEED_OK;
        if (status)
            return status;
        uint32_t offered =
            own->next < end ? (uint32_t)(FEED_MIN(own->held_end, end) - own->next) : 0;
        uint32_t room = inflater->avail_out;
        inflater->next_in = offered ? own->buffer + (own->next - own->held) : own->buffer;
        inflater->avail_in = offered;
        if (isal_inflate(inflater) < 0 ||
            (inflater->avail_in == offered && inflater->avail_out == room))
            return fail_damaged(file, "it cannot be unpacked");
        own->next += offered - inflater->avail_in;
    }
    return note_read(file, data, size);
}

static int read_deflated(const feed_file *file, uint8_t *data, size_t size, uint64_t offset)
{
    member *own = file->own.handle;
    if (!own->inflater || offset < own->position) {
        if (!own->inflater && !(own->inflater = malloc(sizeof *own->inflater)))
            return feed_fail_nomem();
        isal_inflate_init(own->inflater);
        own->position = own->crc = 0;
        own->next = own->start;
    }
    uint8_t unwanted[16 << 10];
    int status = FEED_OK;
    while (!status && own->position < offset)
        status = feed_cancelled() ? feed_fail_cancelled()
                                  : inflate_next(file, unwanted,
                                                 FEED_MIN(sizeof unwanted, offset - own->position));
    for (size_t done = 0; !status && done < size; done += READ_AT_ONCE)
        status = inflate_next(file, data + done, FEED_MIN(size - done, READ_AT_ONCE));
    if (status)
        own->position = UINT64_MAX; /* so the next read begins anew */
    return status;
}

int feed_zip_member_read(const feed_file *file, void *data, size_t size, uint64_t offset)
{
    const member *own = file->own.handle;
    if (own->kept)
        return feed_file_read(own->archive, data, size, own->start + offset);
    int status = find_start(file, READ_AT_ONCE);
    if (status)
        return status;
    return (own->entry->kind == FEED_ZIP_STORED ? read_stored : read_deflated)(file, data, size,
                                                                               offset);
}

static int unpack(feed_file *file)
{
    feed_spill spill;
    int status = feed_spill_open(&spill);
    if (status)
        return status;
    uint8_t *block = malloc(READ_AT_ONCE);
    status = block ? FEED_OK : feed_fail_nomem();
    while (!status && spill.size < file->size) {
        size_t size = FEED_MIN(READ_AT_ONCE, file->size - spill.size);
        status = feed_cancelled() ? feed_fail_cancelled()
                                  : feed_zip_member_read(file, block, size, spill.size);
        if (!status)
            status = feed_spill_add(&spill, block, size);
    }
    free(block);
    return feed_spill_close(&spill, status, file);
}

int feed_zip_member_keep(feed_file *file)
{
    member *own = file->own.handle;
    int status = !file->size                           ? FEED_OK
                 : own->entry->kind == FEED_ZIP_STORED ? find_start(file, 0)
                                                       : unpack(file);
    free(own->buffer);
    free(own->inflater);
    *own = (member){own->archive, own->entry, own->start, .kept = true};
    file->in_turn = false;
    return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : status;
}

bool feed_zip_member_has_changed(const feed_file *file)
{
    const member *own = file->own.handle;
    return !file->contents && feed_file_explain(own->archive, FEED_OK);
}

int feed_zip_member_open(feed_file *file, const feed_zip_archive *archive,
                         const feed_zip_entry *entry)
{
    static const char *const refusals[] = {
        [FEED_ZIP_OTHER_METHOD] = "is compressed with another method than deflate",
        [FEED_ZIP_ENCRYPTED] = "is encrypted",
        [FEED_ZIP_LINK] = "is a link",
    };
    if (refusals[entry->kind])
        return feed_fail(FEED_ERR_UNSUPPORTED, "%s %s; unpack the archive first", file->path,
                         refusals[entry->kind]);
    member *own = file->own.handle = malloc(sizeof *own);
    if (!own)
        return feed_fail_nomem();
    *own = (member){&archive->file, entry};
    file->size = entry->size;
    file->version = (uint64_t)entry->crc << 1 | 1;
    file->in_turn = true;
    return FEED_OK;
}

void feed_zip_member_close(feed_file *file)
{
    member *own = file->own.handle;
    free(own->buffer);
    free(own->inflater);
    free(own);
}
