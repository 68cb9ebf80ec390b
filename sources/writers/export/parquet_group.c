#include "sources/writers/export/parquet_group.h"

#include <inttypes.h>
#include <stdlib.h>

#include <libdeflate.h>

#include "sources/writers/export/json_cells.h"
#include "sources/writers/export/thrift.h"

enum { PAGE_SIZE = 512 << 10, ZSTD_LEVEL = 1 };

/* Repetition or definition levels, as runs. No level needs more than a byte. */
typedef struct {
    feed_text runs;
    uint64_t count; /* in the run that is open */
    uint8_t level;
} levels;

typedef struct {
    const feed_table_column *column;
    feed_compression compression;
    uint64_t rows; /* so far in the group */

    /* The page that is open. It holds whole rows, and a byte for each bool. */
    levels repeated, defined;
    feed_text values;
    uint64_t count;

    feed_text pages;
    feed_written_chunk chunk;
} leaf;

/* One worker's. */
typedef struct {
    leaf *leaves;
    size_t *first_leaves; /* of each column */
    size_t leaf_count, leaf_capacity, column_capacity;
    feed_text plain, packed;
} group_maker;

static void end_run(levels *list)
{
    if (!list->count)
        return;
    feed_put_varint(&list->runs, list->count << 1);
    feed_text_append(&list->runs, (const char *)&list->level, 1);
    list->count = 0;
}

static void add_run(levels *list, int level, uint64_t count)
{
    if (level != list->level)
        end_run(list);
    list->level = (uint8_t)level;
    list->count += count;
}

/* Only the first of them has the level `repeated`; the others go on with the innermost list. */
static void add_levels(leaf *to, int repeated, int defined, uint64_t count)
{
    if (to->column->rank) {
        add_run(&to->repeated, repeated, 1);
        if (count > 1)
            add_run(&to->repeated, to->column->rank, count - 1);
    }
    add_run(&to->defined, defined, count);
    to->count += count;
}

static void add_nulls_up_to(leaf *to, uint64_t rows)
{
    if (rows == to->rows)
        return;
    if (to->column->rank)
        add_run(&to->repeated, 0, rows - to->rows);
    add_run(&to->defined, 0, rows - to->rows);
    to->count += rows - to->rows;
    to->rows = rows;
}

static void add_sized(feed_text *out, const char *bytes, size_t size)
{
    uint32_t length = htole32((uint32_t)size);
    feed_text_append(out, (const char *)&length, sizeof length);
    feed_text_append(out, bytes, size);
}

static void move_levels(levels *list, feed_text *page)
{
    end_run(list);
    add_sized(page, feed_text_get(&list->runs), list->runs.size);
    page->failed |= list->runs.failed;
    list->runs.size = 0;
}

static void pack_bits(feed_text *bools)
{
    for (size_t i = 0; i < bools->size; i++) {
        int bit = (bools->data[i] != 0) << i % 8;
        bools->data[i / 8] = (char)(i % 8 ? bools->data[i / 8] | bit : bit);
    }
    bools->size = FEED_DIVIDE_UP(bools->size, 8);
}

static void add_page_header(leaf *to, const feed_text *plain, const feed_text *packed)
{
    feed_thrift_out header = {&to->pages};
    feed_thrift_put_i32(&header, 1, FEED_PQ_DATA_PAGE);
    feed_thrift_put_i32(&header, 2, (int64_t)plain->size);
    feed_thrift_put_i32(&header, 3, (int64_t)packed->size);
    feed_thrift_put_i32(&header, 4, (int32_t)libdeflate_crc32(0, packed->data, packed->size));
    feed_thrift_out data = feed_thrift_put_struct(&header, 5);
    feed_thrift_put_i32(&data, 1, (int64_t)to->count);
    feed_thrift_put_i32(&data, 2, FEED_PQ_PLAIN);
    feed_thrift_put_i32(&data, 3, FEED_PQ_RLE);
    feed_thrift_put_i32(&data, 4, FEED_PQ_RLE);
    feed_thrift_put_end(&data);
    feed_thrift_put_end(&header);
}

static int end_page(leaf *to, group_maker *maker, feed_compressor *compressor)
{
    if (!to->count)
        return FEED_OK;
    feed_text *plain = &maker->plain, *packed = to->compression.method ? &maker->packed : plain;
    plain->size = packed->size = 0;
    if (to->column->rank)
        move_levels(&to->repeated, plain);
    move_levels(&to->defined, plain);
    if (to->column->type == FEED_BOOL)
        pack_bits(&to->values);
    feed_text_append(plain, feed_text_get(&to->values), to->values.size);
    int status = plain->failed || to->values.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && packed != plain)
        status = feed_compress(compressor, to->compression, plain, packed);
    if (!status && FEED_MAX(FEED_MAX(plain->size, packed->size), to->count) > INT32_MAX)
        status = feed_fail(FEED_ERR_DATA, "it is larger than a page can be, which is 2 GiB");
    if (status)
        return status;
    size_t start = to->pages.size;
    add_page_header(to, plain, packed);
    to->chunk.plain_size += to->pages.size - start + plain->size;
    to->chunk.values += to->count;
    feed_text_append(&to->pages, packed->data, packed->size);
    to->count = to->values.size = 0;
    return to->pages.failed ? feed_fail_nomem() : FEED_OK;
}

static int end_chunk(leaf *to, uint64_t rows, group_maker *maker, feed_compressor *compressor,
                     feed_text *out)
{
    add_nulls_up_to(to, rows);
    int status = end_page(to, maker, compressor);
    to->chunk.offset = out->size;
    to->chunk.size = to->pages.size;
    to->chunk.codec = to->compression.method ? FEED_PQ_ZSTD : FEED_PQ_UNCOMPRESSED;
    feed_text_append(out, feed_text_get(&to->pages), to->pages.size);
    return status;
}

/* Integers of under 32 bits are stored in 32, once their own type is known to hold them. */
static int add_numbers(leaf *to, const feed_value *value, feed_text *spare)
{
    feed_type type = feed_common_type(to->column->type);
    size_t count = feed_value_count(value);
    if (type == FEED_BOOL || type > FEED_INT16)
        return feed_cell_convert(value, 0, count, type, &to->values);
    spare->size = 0;
    int status = feed_cell_convert(value, 0, count, type, spare);
    feed_text *out = &to->values;
    if (status || spare->failed ||
        FEED_RESERVE(out->data, out->capacity, out->size + count * sizeof(int32_t) + 1))
        return status ? status : feed_fail_nomem();
    const feed_value narrow = {type, .data = spare->data};
    int32_t *wide = (int32_t *)(out->data + out->size);
    for (size_t i = 0; i < count; i++)
        wide[i] = (int32_t)feed_value_int(&narrow, i);
    out->size += count * sizeof *wide;
    return FEED_OK;
}

/* Each list takes two definition levels: that it is there, and that it has an element. */
static void add_list_levels(leaf *to, const feed_value *value, int axis, int repeated)
{
    uint64_t count = (uint64_t)value->shape[axis];
    if (!count)
        add_levels(to, repeated, 2 * axis + 1, 1);
    else if (axis + 1 == value->rank)
        add_levels(to, repeated, 2 * value->rank + 1, count);
    else
        for (uint64_t i = 0; i < count; i++)
            add_list_levels(to, value, axis + 1, i ? axis + 1 : repeated);
}

static int add_json(leaf *to, const feed_cell *cell, feed_encoder *encoder)
{
    add_levels(to, 0, 1, 1);
    encoder->spare.size = 0;
    int status = feed_json_add_cell(&encoder->spare, cell, encoder->job->opts->bytes);
    add_sized(&to->values, feed_text_get(&encoder->spare), encoder->spare.size);
    return status;
}

static int add_value(leaf *to, const feed_cell *cell, feed_encoder *encoder)
{
    const feed_value *value = &cell->value;
    if (to->column->holds == FEED_HOLDS_JSON)
        return add_json(to, cell, encoder);
    if (value->rank)
        add_list_levels(to, value, 0, 0);
    else
        add_levels(to, 0, to->column->holds == FEED_HOLDS_IMAGES ? 2 : 1, 1);
    size_t count = feed_value_count(value);
    if (count && !feed_type_is_string(value->type))
        return add_numbers(to, value, &encoder->spare);
    for (size_t i = 0, size; i < count; i++) {
        const char *string = feed_value_string(value, i, &size);
        add_sized(&to->values, string, size);
    }
    return FEED_OK;
}

static int add_cell(group_maker *maker, feed_encoder *encoder, const feed_cell *cell, uint64_t row)
{
    leaf *to = &maker->leaves[maker->first_leaves[cell->column]];
    if (to->column->holds == FEED_HOLDS_IMAGES) {
        add_nulls_up_to(to + 1, row);
        add_levels(to + 1, 0, 1, 1);
        to[1].rows++;
    }
    add_nulls_up_to(to, row);
    to->rows++;
    int status = add_value(to, cell, encoder);
    if (!status && to->values.size >= PAGE_SIZE)
        status = end_page(to, maker, &encoder->compressor);
    return feed_encoder_blame(encoder, cell, status);
}

static void destroy_leaf(leaf *old)
{
    feed_text_free(&old->repeated.runs);
    feed_text_free(&old->defined.runs);
    feed_text_free(&old->values);
    feed_text_free(&old->pages);
}

static void destroy_maker(void *pointer)
{
    group_maker *maker = pointer;
    for (size_t i = 0; i < maker->leaf_capacity; i++)
        destroy_leaf(&maker->leaves[i]);
    free(maker->leaves);
    free(maker->first_leaves);
    feed_text_free(&maker->plain);
    feed_text_free(&maker->packed);
}

/* Leaves keep their memory from group to group. Images are compressed already. */
static int begin_group(group_maker *maker, feed_table_columns columns, int64_t level)
{
    if (FEED_RESERVE(maker->leaves, maker->leaf_capacity, 2 * columns.count) ||
        FEED_RESERVE(maker->first_leaves, maker->column_capacity, columns.count))
        return FEED_ERR_NOMEM;
    maker->leaf_count = 0;
    for (size_t i = 0; i < columns.count; i++) {
        const feed_table_column *column = &columns.items[i];
        bool packs = level && column->holds != FEED_HOLDS_IMAGES;
        maker->first_leaves[i] = maker->leaf_count;
        for (size_t part = 0; !column->blank && part < feed_leaves_of(column); part++) {
            leaf *next = &maker->leaves[maker->leaf_count++];
            next->column = column;
            next->compression = (feed_compression){packs ? FEED_ZSTD : FEED_STORED,
                                                   level == FEED_UNSET ? ZSTD_LEVEL : (int)level};
            next->rows = next->pages.size = 0;
            next->chunk = (feed_written_chunk){.column = i};
        }
    }
    return FEED_OK;
}

int feed_parquet_encode_group(feed_encoder *encoder)
{
    const feed_load *load = encoder->load;
    group_maker *maker = feed_work_scratch(encoder->work, encoder, sizeof *maker, destroy_maker);
    if (!maker || begin_group(maker, encoder->columns, encoder->job->opts->level))
        return FEED_ERR_NOMEM;
    int status = FEED_OK;
    for (size_t i = 0; i < load->rows.count; i++) {
        feed_slice row = feed_load_row(load, i);
        for (feed_cell cell; !status && feed_cell_next(&row, &cell);)
            status = add_cell(maker, encoder, &cell, i);
        if (status)
            return feed_fail_at(status, "cannot write row %" PRId64, load->first_row + (int64_t)i);
    }
    encoder->row_bytes = 0;
    for (size_t i = 0; !status && i < maker->leaf_count; i++) {
        leaf *own = &maker->leaves[i];
        status = end_chunk(own, load->rows.count, maker, &encoder->compressor, &encoder->out);
        feed_text_append(&encoder->notes, (const char *)&own->chunk, sizeof own->chunk);
        encoder->row_bytes += own->chunk.plain_size;
    }
    return status;
}

int feed_parquet_add_nulls(feed_text *out, const feed_table_column *column, uint64_t rows,
                           feed_written_chunk *chunk)
{
    group_maker maker = {0};
    leaf nulls = {column};
    int status = end_chunk(&nulls, rows, &maker, NULL, out);
    *chunk = nulls.chunk;
    destroy_leaf(&nulls);
    destroy_maker(&maker);
    return status;
}
