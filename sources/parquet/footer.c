#include "sources/parquet/footer.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/parquet/codecs.h"
#include "sources/parquet/schema.h"
#include "sources/tables/durations.h"

#define MOST_VALUES (UINT64_C(1) << 44) /* and bytes, of a chunk, so that sums cannot overflow */
#define LARGEST_USUAL_PAGE (UINT64_C(100) << 20)

enum {
    MAGIC_SIZE = 4,
    TAIL_SIZE = 8,
    USUAL_FOOTER = 8 << 10,
    BYTES_OF_A_VALUE = 8,     /* beside its own, once it is decoded */
    BYTES_OF_A_LOCATION = 16, /* in an OffsetIndex, or fewer */
};

static int fail_footer(void)
{
    return feed_fail(FEED_ERR_DATA, "its footer is damaged");
}

static int fail_encrypted(void)
{
    return feed_fail(FEED_ERR_DATA, "encrypted Parquet is not supported; write a plain copy");
}

static uint64_t count_data_pages(feed_thrift *in, size_t kinds)
{
    uint64_t pages = 0;
    while (kinds--) {
        int64_t type = 0;
        for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
            if (field.id == 1)
                type = feed_thrift_int(in, &field);
            else if (field.id == 3 && type != FEED_PQ_DICTIONARY_PAGE)
                pages += feed_thrift_size(in, &field);
        }
    }
    return pages;
}

/* Reads a ColumnMetaData, and returns the number of data pages, or 0 if it does not say. */
static uint64_t read_chunk_data(feed_thrift *in, feed_pq_chunk *chunk, int64_t *physical)
{
    uint64_t pages = 0, dictionary = 0;
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1)
            *physical = feed_thrift_int(in, &field);
        else if (field.id == 4)
            chunk->codec = (feed_pq_codec)feed_thrift_size(in, &field);
        else if (field.id == 5)
            chunk->values = feed_thrift_size(in, &field);
        else if (field.id == 6)
            chunk->unpacked_size = feed_thrift_size(in, &field);
        else if (field.id == 7)
            chunk->size = feed_thrift_size(in, &field);
        else if (field.id == 9)
            chunk->start = feed_thrift_size(in, &field);
        else if (field.id == 11)
            dictionary = feed_thrift_size(in, &field);
        else if (field.id == 13)
            pages = count_data_pages(in, feed_thrift_structs(in, &field));
    }
    if (dictionary && dictionary < chunk->start)
        chunk->start = dictionary;
    return pages;
}

static int read_chunk(feed_thrift *in, feed_pq_group *group, size_t leaf)
{
    feed_pq_chunk *chunk = &group->chunks[leaf];
    int64_t physical = FEED_UNSET;
    uint64_t pages = 0, size = group->file->member->file.size;
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1 && feed_slice_size(feed_thrift_binary(in, &field)))
            return feed_fail(FEED_ERR_DATA, "it only sums up other files; name those");
        if (field.id == 3 && feed_thrift_enter(in, &field))
            pages = read_chunk_data(in, chunk, &physical);
        else if (field.id == 4)
            chunk->index_start = feed_thrift_size(in, &field);
        else if (field.id == 5)
            chunk->index_size = (uint32_t)feed_thrift_size(in, &field);
        else if (field.id == 8)
            return fail_encrypted();
    }
    if (physical != group->file->leaves[leaf]->layout || chunk->start + chunk->size > size ||
        chunk->index_start + chunk->index_size > size || chunk->values > MOST_VALUES ||
        chunk->unpacked_size > MOST_VALUES)
        return fail_footer();
    uint64_t weight = chunk->unpacked_size + BYTES_OF_A_VALUE * chunk->values;
    pages = pages ? pages : chunk->index_size / BYTES_OF_A_LOCATION;
    group->weight += weight;
    group->page_weight += pages ? weight / pages : FEED_MIN(weight, LARGEST_USUAL_PAGE);
    return FEED_OK;
}

static int read_group(feed_thrift *in, feed_pq_file *file)
{
    if (FEED_RESERVE(file->groups, file->group_capacity, file->group_count + 1))
        return FEED_ERR_NOMEM;
    feed_pq_group *group = &file->groups[file->group_count++];
    *group = (feed_pq_group){file, file->rows};
    size_t leaves = file->schema.leaf_count;
    int status = FEED_OK;
    for (feed_thrift_field field = {0}; !status && feed_thrift_next(in, &field);) {
        if (field.id == 3)
            group->rows = feed_thrift_size(in, &field);
        if (field.id != 1)
            continue;
        if (group->chunks || feed_thrift_structs(in, &field) != leaves)
            return fail_footer();
        if (!(group->chunks = calloc(leaves + 1, sizeof *group->chunks)))
            return feed_fail_nomem();
        for (size_t i = 0; !status && i < leaves; i++)
            status = read_chunk(in, group, i);
    }
    if (!status && (!group->chunks || group->rows > MOST_VALUES || file->rows > MOST_VALUES))
        status = fail_footer();
    for (size_t i = 0; !status && group->rows && i < leaves; i++)
        if (file->leaves[i]->repeated ? group->chunks[i].values < group->rows
                                      : group->chunks[i].values != group->rows)
            status = fail_footer();
    file->rows += group->rows;
    if (!status && !group->rows)
        free(file->groups[--file->group_count].chunks);
    return status;
}

/* What writers leave among the file's pairs of a key and a value. */
typedef struct {
    feed_slice features, arrow_schema;
} writer_notes;

static void find_notes(feed_thrift *in, size_t pairs, writer_notes *notes)
{
    while (pairs--) {
        feed_slice key = {0};
        for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
            feed_slice text = feed_thrift_binary(in, &field);
            if (field.id == 1)
                key = text;
            else if (feed_slice_is(key, FEED_FEATURES_KEY))
                notes->features = text;
            else if (feed_slice_is(key, FEED_ARROW_SCHEMA_KEY))
                notes->arrow_schema = text;
        }
    }
}

static int read_schema(feed_thrift *in, size_t count, feed_pq_file *file)
{
    int status = file->leaves ? fail_footer() : feed_pq_schema_read(in, count, &file->schema);
    if (status)
        return status;
    if (!(file->leaves = calloc(file->schema.leaf_count + 1, sizeof *file->leaves)))
        return feed_fail_nomem();
    feed_pq_schema_leaves(&file->schema, file->leaves);
    return FEED_OK;
}

static int read_metadata(feed_thrift *in, feed_pq_file *file, writer_notes *notes)
{
    int status = FEED_OK;
    bool has_groups = false;
    for (feed_thrift_field field = {0}; !status && feed_thrift_next(in, &field);) {
        if (field.id == 2) {
            status = read_schema(in, feed_thrift_structs(in, &field), file);
        } else if (field.id == 4 && file->leaves) {
            has_groups = true;
            for (size_t count = feed_thrift_structs(in, &field); !status && count; count--)
                status = read_group(in, file);
        } else if (field.id == 5) {
            find_notes(in, feed_thrift_structs(in, &field), notes);
        } else if (field.id == 8) {
            status = fail_encrypted();
        }
    }
    return !status && (in->failed || !has_groups) ? fail_footer() : status;
}

static int check_codecs(const feed_pq_file *file)
{
    for (size_t i = 0; i < file->columns.count; i++) {
        const feed_node *node = file->columns.items[i].node;
        for (size_t g = 0; node && g < file->group_count; g++)
            for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++)
                if (feed_pq_codec_check(file->groups[g].chunks[leaf].codec))
                    return feed_fail_at(FEED_ERR_DATA, "%s", file->columns.items[i].name);
    }
    return FEED_OK;
}

/* Reads the end of the file into *tail, in one request if the footer is of the usual size. */
static int load_footer(const feed_file *file, char **tail, feed_slice *footer)
{
    char last[USUAL_FOOTER];
    size_t known = FEED_MIN(file->size, sizeof last);
    int status = feed_file_read(file, last, known, file->size - known);
    if (status)
        return status;
    if (known >= MAGIC_SIZE && !memcmp(last + known - MAGIC_SIZE, "PARE", MAGIC_SIZE))
        return fail_encrypted();
    if (known < MAGIC_SIZE + TAIL_SIZE ||
        memcmp(last + known - MAGIC_SIZE, FEED_PARQUET_MAGIC, MAGIC_SIZE) != 0)
        return feed_fail(FEED_ERR_DATA,
                         "it does not end as Parquet does; if it is cut short, copy it again, and "
                         "if it is of another format, use that format's source");
    known -= TAIL_SIZE;
    size_t size = feed_little_endian(last + known, 4);
    if (size > file->size - TAIL_SIZE)
        return fail_footer();
    if (size > FEED_PQ_MAX_FOOTER)
        return feed_fail(FEED_ERR_DATA, "its footer is larger than the limit of %d MiB",
                         FEED_PQ_MAX_FOOTER >> 20);
    if (!(*tail = malloc(size + 1)))
        return feed_fail_nomem();
    size_t at_hand = FEED_MIN(known, size);
    memcpy(*tail + size - at_hand, last + known - at_hand, at_hand);
    *footer = feed_slice_of(*tail, size);
    return feed_file_read(file, *tail, size - at_hand, file->size - TAIL_SIZE - size);
}

int feed_pq_footer_read(feed_pq_file *file, const feed_texts *wanted, const feed_fields *fields)
{
    char *tail = NULL;
    feed_thrift in = {0};
    writer_notes notes = {0};
    int status = load_footer(&file->member->file, &tail, &in.rest);
    if (!status)
        status = read_metadata(&in, file, &notes);
    if (!status)
        feed_mark_durations(&file->schema, notes.arrow_schema);
    if (!status)
        status = feed_pq_partition_read(&file->partition, file->member->path->shown);
    if (!status)
        status = feed_table_columns_choose(&file->columns, &file->schema,
                                           &file->partition.constants, wanted, fields);
    if (!status)
        status = check_codecs(file);
    if (!status)
        status = feed_features_read(&file->features, notes.features, &file->columns);
    free(tail);
    return status == FEED_ERR_DATA || status == FEED_ERR_INVALID
               ? feed_fail_at(status, "%s", file->member->path->shown)
               : status;
}

void feed_pq_file_free(feed_pq_file *file)
{
    for (size_t i = 0; i < file->group_count; i++)
        free(file->groups[i].chunks);
    free(file->groups);
    feed_features_free(&file->features);
    feed_table_columns_free(&file->columns);
    feed_pq_partition_free(&file->partition);
    free((void *)file->leaves);
    feed_node_free(&file->schema);
}
