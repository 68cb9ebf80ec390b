#include "sources/parquet/page.h"

#include <libdeflate.h>

#include "pipeline/base/array.h"
#include "sources/parquet/codecs.h"
#include "sources/parquet/encodings.h"
#include "sources/parquet/thrift.h"

/* A DataPageHeader, or a DictionaryPageHeader, whose first members are the same. */
static void read_first_version(feed_thrift *in, const feed_node *leaf, feed_pq_page_header *out)
{
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1)
            out->slots = feed_thrift_size(in, &field);
        else if (field.id == 2)
            out->encoding = (feed_pq_encoding)feed_thrift_size(in, &field);
        else if (out->type == FEED_PQ_DATA_PAGE &&
                 ((field.id == 3 && leaf->defined) || (field.id == 4 && leaf->repeated)))
            out->old_levels |= feed_thrift_int(in, &field) != FEED_PQ_RLE;
    }
    out->rows = out->type != FEED_PQ_DATA_PAGE ? 0
                : leaf->repeated               ? FEED_UNSET
                                               : (int64_t)out->slots;
}

static void read_second_version(feed_thrift *in, feed_pq_page_header *out)
{
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1)
            out->slots = feed_thrift_size(in, &field);
        else if (field.id == 3)
            out->rows = (int64_t)feed_thrift_size(in, &field);
        else if (field.id == 4)
            out->encoding = (feed_pq_encoding)feed_thrift_size(in, &field);
        else if (field.id == 5)
            out->definition_size = feed_thrift_size(in, &field);
        else if (field.id == 6)
            out->repetition_size = feed_thrift_size(in, &field);
        else if (field.id == 7)
            out->is_packed = feed_thrift_bool(in, &field);
    }
}

bool feed_pq_page_header_read(feed_slice bytes, const feed_node *leaf, feed_pq_page_header *out)
{
    static const int parts[] = {5, 6, 7, 8}; /* the member that each type of page has */
    feed_thrift in = {bytes};
    bool complete = false;
    *out = (feed_pq_page_header){.is_packed = true};
    for (feed_thrift_field field = {0}; feed_thrift_next(&in, &field);) {
        if (field.id == 1 && !complete) {
            out->type = (feed_pq_page_type)feed_thrift_size(&in, &field);
        } else if (field.id == 2) {
            out->unpacked_size = feed_thrift_size(&in, &field);
        } else if (field.id == 3) {
            out->size = feed_thrift_size(&in, &field);
        } else if (field.id == 4) {
            out->checksum = (uint32_t)feed_thrift_int(&in, &field);
            out->has_checksum = true;
        } else if ((size_t)out->type < FEED_COUNT(parts) && field.id == parts[out->type] &&
                   (complete = feed_thrift_enter(&in, &field))) {
            if (out->type == FEED_PQ_DATA_PAGE_V2)
                read_second_version(&in, out);
            else
                read_first_version(&in, leaf, out);
        }
    }
    out->own_size = (size_t)(in.rest.at - bytes.at);
    return complete && !in.failed && out->size <= INT32_MAX && out->unpacked_size <= INT32_MAX &&
           out->repetition_size + out->definition_size <= FEED_MIN(out->size, out->unpacked_size);
}

static int fail_levels(void)
{
    return feed_fail(FEED_ERR_BAD_ROW, "its levels are damaged or cut short");
}

static int read_levels(feed_slice in, unsigned highest, feed_pq_page *page, const uint8_t **out)
{
    uint8_t *levels = feed_pq_allocate(&page->memory, page->slots, 1), seen = 0;
    if (!(*out = levels))
        return FEED_ERR_NOMEM;
    if (!feed_pq_read_small(in, 32 - (unsigned)__builtin_clz(highest), levels, page->slots))
        return fail_levels();
    for (size_t i = 0; i < page->slots; i++)
        seen = FEED_MAX(seen, levels[i]);
    return seen > highest ? fail_levels() : FEED_OK;
}

static size_t count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += levels[i] == level;
    return found;
}

static int find_rows(const feed_node *leaf, feed_pq_page *page)
{
    const uint8_t *definitions = page->definitions, *repetitions = page->repetitions;
    page->values.count =
        definitions ? count_level(definitions, page->slots, leaf->defined) : page->slots;
    page->rows = repetitions ? count_level(repetitions, page->slots, 0) : page->slots;
    if (page->values.count == page->slots)
        page->definitions = definitions = NULL;
    if (!definitions && !repetitions)
        return FEED_OK;
    feed_pq_place *start = feed_pq_allocate(&page->memory, page->rows, sizeof *start);
    if (!(page->starts = start))
        return FEED_ERR_NOMEM;
    for (feed_pq_place at = {0}; at.slot < page->slots; at.slot++) {
        if (!repetitions || !repetitions[at.slot])
            *start++ = at;
        at.value += !definitions || definitions[at.slot] == leaf->defined;
    }
    return FEED_OK;
}

/* In the first version, each list of levels comes after its size. */
static feed_slice take_sized(feed_thrift *in)
{
    feed_slice size = feed_thrift_take(in, 4);
    return feed_thrift_take(in, in->failed ? 0 : feed_little_endian(size.at, 4));
}

/* Leaves `body` at the values. */
static int read_all_levels(const feed_pq_stored_page *stored, feed_slice *body, feed_pq_page *page)
{
    const feed_pq_page_header *header = stored->header;
    const feed_node *leaf = stored->leaf;
    feed_slice repetitions = feed_slice_of(stored->data, header->repetition_size);
    feed_slice definitions = feed_slice_of(repetitions.end, header->definition_size);
    if (header->type == FEED_PQ_DATA_PAGE) {
        feed_thrift in = {*body};
        repetitions = leaf->repeated ? take_sized(&in) : repetitions;
        definitions = leaf->defined ? take_sized(&in) : definitions;
        *body = in.rest;
    }
    int status = leaf->repeated ? read_levels(repetitions, leaf->repeated, page, &page->repetitions)
                                : FEED_OK;
    if (!status && leaf->defined)
        status = read_levels(definitions, leaf->defined, page, &page->definitions);
    return status ? status : find_rows(leaf, page);
}

static int unpack(const feed_pq_stored_page *stored, feed_pq_page *page, feed_slice *body)
{
    const feed_pq_page_header *header = stored->header;
    size_t levels = header->repetition_size + header->definition_size;
    size_t size = header->unpacked_size - levels;
    feed_slice packed = {stored->data + levels, stored->data + header->size};
    feed_pq_codec codec = header->is_packed ? stored->chunk->codec : FEED_PQ_UNCOMPRESSED;
    if (!feed_pq_codec_can_give(codec, feed_slice_size(packed), size) ||
        (header->type != FEED_PQ_DICTIONARY_PAGE && header->slots > stored->chunk->values))
        return feed_fail(FEED_ERR_BAD_ROW, "its header claims more than the page can hold");
    char *data = feed_pq_allocate(&page->memory, size, 1);
    if (!data)
        return FEED_ERR_NOMEM;
    *body = feed_slice_of(data, size);
    return feed_pq_unpack(codec, packed, data, size);
}

int feed_pq_page_decode(const feed_pq_stored_page *stored, feed_pq_page *out)
{
    const feed_pq_page_header *header = stored->header;
    if (header->has_checksum && libdeflate_crc32(0, stored->data, header->size) != header->checksum)
        return feed_fail(FEED_ERR_BAD_ROW, "its checksum is wrong");
    if (header->slots > FEED_PQ_MAX_PAGE_VALUES)
        return feed_fail(FEED_ERR_BAD_ROW, "it has more than the limit of %d values",
                         FEED_PQ_MAX_PAGE_VALUES);
    if (header->old_levels)
        return feed_fail(FEED_ERR_DATA, "levels in the deprecated encoding BIT_PACKED are not "
                                        "supported; write the file again with pyarrow");
    feed_pq_decoding values = {stored->leaf, header->encoding, .dictionary = stored->dictionary,
                               .memory = &out->memory};
    int status = unpack(stored, out, &values.data);
    out->slots = out->values.count = header->slots;
    if (header->type == FEED_PQ_DICTIONARY_PAGE)
        values.encoding = FEED_PQ_PLAIN;
    else if (!status)
        status = read_all_levels(stored, &values.data, out);
    return status ? status : feed_pq_values_decode(&values, &out->values);
}
