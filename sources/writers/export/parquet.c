/* A Parquet file around its row groups. The schema is in the footer, so a column can join until the
 * first file ends. The numbers of the fields are those of parquet.thrift. */
#include <stdlib.h>

#include <feedline/version.h>

#include "pipeline/base/utf8.h"
#include "sources/writers/export/json_cells.h"
#include "sources/writers/export/parquet_group.h"
#include "sources/writers/export/thrift.h"

/* ConvertedType, for readers that know no LogicalType. */
enum {
    NONE = -1,
    UTF8 = 0,
    LIST = 3,
    UINT_8 = 11,
    UINT_16,
    UINT_32,
    UINT_64,
    INT_8,
    INT_16,
    JSON = 19
};

/* More than the footer spends on a leaf, beside its name and its lists; on a list; and on the rest.
 */
enum { LEAF_COST = 160, AXIS_COST = 48, FIXED_COST = 160 };

typedef struct {
    feed_pq_physical physical;
    feed_pq_logical logical;
    int converted;
} stored_type;

static const stored_type stored_types[] = {
    [FEED_BOOL] = {FEED_PQ_BOOLEAN, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_UINT8] = {FEED_PQ_INT32, FEED_PQ_INTEGER, UINT_8},
    [FEED_INT8] = {FEED_PQ_INT32, FEED_PQ_INTEGER, INT_8},
    [FEED_UINT16] = {FEED_PQ_INT32, FEED_PQ_INTEGER, UINT_16},
    [FEED_INT16] = {FEED_PQ_INT32, FEED_PQ_INTEGER, INT_16},
    [FEED_UINT32] = {FEED_PQ_INT32, FEED_PQ_INTEGER, UINT_32},
    [FEED_INT32] = {FEED_PQ_INT32, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_UINT64] = {FEED_PQ_INT64, FEED_PQ_INTEGER, UINT_64},
    [FEED_INT64] = {FEED_PQ_INT64, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_FLOAT16] = {FEED_PQ_FIXED_BYTES, FEED_PQ_FLOAT16, NONE},
    [FEED_BFLOAT16] = {FEED_PQ_FLOAT, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_FLOAT32] = {FEED_PQ_FLOAT, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_FLOAT64] = {FEED_PQ_DOUBLE, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_BYTES] = {FEED_PQ_BYTE_ARRAY, FEED_PQ_NO_LOGICAL, NONE},
    [FEED_TEXT] = {FEED_PQ_BYTE_ARRAY, FEED_PQ_STRING, UTF8},
};
static const stored_type stored_json = {FEED_PQ_BYTE_ARRAY, FEED_PQ_JSON, JSON};

static const char *const image_members[] = {"bytes", "path"};

typedef struct {
    uint64_t rows;
    size_t first_chunk, chunk_count; /* it lacks those of the columns that had no value yet */
} written_group;

/* Of the last file. */
typedef struct {
    written_group *groups;
    size_t group_count, group_capacity;
    feed_written_chunk *chunks;
    size_t chunk_count, chunk_capacity;
    feed_text classes; /* as a list in JSON */
} parquet_state;

static int open_parquet(feed_export *job)
{
    feed_text *list = &((parquet_state *)job->state)->classes;
    feed_texts names = feed_export_classes(job).names;
    for (size_t i = 0; i < names.count; i++) {
        char printable[FEED_MESSAGE_MAX];
        const char *name = names.items[i];
        if (feed_utf8_valid_prefix(name, strlen(name)) < strlen(name)) {
            feed_utf8_printable(printable, sizeof printable, name);
            name = printable;
        }
        feed_text_append(list, ",", i > 0);
        feed_json_add_string(list, name, strlen(name));
    }
    return list->failed ? feed_fail_nomem() : FEED_OK;
}

static void close_parquet(feed_export *job)
{
    parquet_state *state = job->state;
    free(state->groups);
    free(state->chunks);
    feed_text_free(&state->classes);
}

/* Readers take the first file's schema for all, and pass over what it lacks without a word. */
static int accept_columns(feed_export *job, feed_table_columns columns)
{
    feed_table_columns known = feed_stored_columns(job);
    for (size_t i = 0; job->writer.drafts.count > 1 && i < columns.count; i++) {
        const feed_table_column *column = &columns.items[i];
        if (i < known.count && column->type == known.items[i].type &&
            column->rank == known.items[i].rank && column->holds == known.items[i].holds)
            continue;
        static const char *const holdings[] = {NULL, "json", "image"};
        return feed_fail(
            FEED_ERR_DATA,
            "column '%s' has its first value after the first shard was written, and "
            "shards must be alike; name it in advance with types: {%s: \"%s%.*s\"}, or "
            "leave it out with select",
            column->name, column->name,
            column->holds ? holdings[column->holds] : feed_type_name(column->type),
            2 * column->rank, "[][][][][][][][]");
    }
    return FEED_OK;
}

static int begin_file(feed_shards *shards)
{
    parquet_state *state = feed_export_of(shards)->state;
    state->group_count = state->chunk_count = 0;
    return feed_shards_put(shards, &(feed_text){FEED_PARQUET_MAGIC, strlen(FEED_PARQUET_MAGIC)});
}

static int note_group(feed_shards *shards, const feed_blocks *blocks, size_t index)
{
    parquet_state *state = feed_export_of(shards)->state;
    const feed_written_chunk *chunks = (const void *)blocks->notes.at;
    size_t count = feed_slice_size(blocks->notes) / sizeof *chunks;
    if (FEED_RESERVE(state->groups, state->group_capacity, state->group_count + 1) ||
        FEED_RESERVE(state->chunks, state->chunk_capacity, state->chunk_count + count))
        return FEED_ERR_NOMEM;
    state->groups[state->group_count++] =
        (written_group){blocks->facts[index].rows, state->chunk_count, count};
    for (size_t i = 0; i < count; i++) {
        state->chunks[state->chunk_count] = chunks[i];
        state->chunks[state->chunk_count++].offset += shards->size;
    }
    return FEED_OK;
}

/* The schema and the features each cost no more than another group. */
static uint64_t closing_size(const feed_shards *shards)
{
    const feed_export *job = feed_export_of(shards);
    const parquet_state *state = job->state;
    feed_table_columns columns = feed_stored_columns(job);
    uint64_t group = 0;
    for (const feed_table_column *column = columns.items; column < columns.items + columns.count;
         column++)
        group += feed_leaves_of(column) *
                 (LEAF_COST + strlen(column->name) + AXIS_COST * (size_t)column->rank);
    return (state->group_count + 3) * group + state->classes.size + FIXED_COST;
}

static void put_logical_type(feed_thrift_out *element, feed_pq_logical logical, feed_type type)
{
    feed_thrift_out choice = feed_thrift_put_struct(element, 10);
    feed_thrift_out member = feed_thrift_put_struct(&choice, (int)logical);
    if (logical == FEED_PQ_INTEGER) {
        feed_thrift_put_field(&member, 1, FEED_THRIFT_BYTE);
        feed_put_varint(member.out, 8 * feed_type_size(type));
        bool is_signed = type == FEED_INT8 || type == FEED_INT16;
        feed_thrift_put_field(&member, 2, is_signed ? FEED_THRIFT_TRUE : FEED_THRIFT_FALSE);
    }
    feed_thrift_put_end(&member);
    feed_thrift_put_end(&choice);
}

static void put_leaf_element(feed_text *out, const char *name, feed_type type, bool is_json)
{
    const stored_type *stored = is_json ? &stored_json : &stored_types[type];
    feed_thrift_out element = {out};
    feed_thrift_put_i32(&element, 1, stored->physical);
    if (stored->physical == FEED_PQ_FIXED_BYTES)
        feed_thrift_put_i32(&element, 2, (int64_t)feed_type_size(type));
    feed_thrift_put_i32(&element, 3, FEED_PQ_OPTIONAL);
    feed_thrift_put_text(&element, 4, name);
    if (stored->converted != NONE)
        feed_thrift_put_i32(&element, 6, stored->converted);
    if (stored->logical)
        put_logical_type(&element, stored->logical, type);
    feed_thrift_put_end(&element);
}

static void put_group_element(feed_text *out, const char *name, feed_pq_repetition repetition,
                              size_t children, bool is_list)
{
    feed_thrift_out element = {out};
    feed_thrift_put_i32(&element, 3, repetition);
    feed_thrift_put_text(&element, 4, name);
    feed_thrift_put_i32(&element, 5, (int64_t)children);
    if (is_list) {
        feed_thrift_put_i32(&element, 6, LIST);
        put_logical_type(&element, FEED_PQ_LIST, FEED_BYTES);
    }
    feed_thrift_put_end(&element);
}

static void put_column_elements(feed_text *out, const feed_table_column *column)
{
    const char *name = column->name;
    if (column->holds == FEED_HOLDS_IMAGES) {
        put_group_element(out, name, FEED_PQ_OPTIONAL, FEED_COUNT(image_members), false);
        put_leaf_element(out, image_members[0], FEED_BYTES, false);
        put_leaf_element(out, image_members[1], FEED_TEXT, false);
        return;
    }
    for (int axis = 0; axis < column->rank; axis++, name = "element") {
        put_group_element(out, name, FEED_PQ_OPTIONAL, 1, true);
        put_group_element(out, "list", FEED_PQ_REPEATED, 1, false);
    }
    put_leaf_element(out, name, column->type, column->holds == FEED_HOLDS_JSON);
}

static void put_schema(feed_thrift_out *footer, feed_table_columns columns)
{
    size_t count = 1;
    for (size_t i = 0; i < columns.count; i++)
        count += 2 * (feed_leaves_of(&columns.items[i]) + (size_t)columns.items[i].rank) - 1;
    feed_thrift_put_list(footer, 2, FEED_THRIFT_STRUCT, count);
    put_group_element(footer->out, "schema", FEED_PQ_REQUIRED, columns.count, false);
    for (size_t i = 0; i < columns.count; i++)
        put_column_elements(footer->out, &columns.items[i]);
}

static void put_chunk(feed_text *out, const feed_table_column *column, size_t leaf,
                      const feed_written_chunk *written)
{
    bool is_image = column->holds == FEED_HOLDS_IMAGES;
    feed_thrift_out chunk = {out};
    feed_thrift_put_i64(&chunk, 2, 0);
    feed_thrift_out facts = feed_thrift_put_struct(&chunk, 3);
    feed_thrift_put_i32(&facts, 1, stored_types[column->type].physical);
    feed_thrift_put_list(&facts, 2, FEED_THRIFT_I32, 2);
    feed_thrift_put_integer(out, FEED_PQ_PLAIN);
    feed_thrift_put_integer(out, FEED_PQ_RLE);
    feed_thrift_put_list(&facts, 3, FEED_THRIFT_BINARY, 1 + is_image + 2 * (size_t)column->rank);
    feed_thrift_put_string(out, column->name);
    if (is_image)
        feed_thrift_put_string(out, image_members[leaf]);
    for (int axis = 0; axis < column->rank; axis++) {
        feed_thrift_put_string(out, "list");
        feed_thrift_put_string(out, "element");
    }
    feed_thrift_put_i32(&facts, 4, written->codec);
    feed_thrift_put_i64(&facts, 5, (int64_t)written->values);
    feed_thrift_put_i64(&facts, 6, (int64_t)written->plain_size);
    feed_thrift_put_i64(&facts, 7, (int64_t)written->size);
    feed_thrift_put_i64(&facts, 9, (int64_t)written->offset);
    feed_thrift_put_end(&facts);
    feed_thrift_put_end(&chunk);
}

/* The chunks that the group lacks are added to `nulls`, which will lie before the footer. */
static int put_group(const feed_export *job, const written_group *written, feed_text *out,
                     feed_text *nulls)
{
    const parquet_state *state = job->state;
    feed_table_columns columns = feed_stored_columns(job);
    size_t leaves = 0, done = 0;
    for (size_t i = 0; i < columns.count; i++)
        leaves += feed_leaves_of(&columns.items[i]);
    feed_thrift_out group = {out};
    feed_thrift_put_list(&group, 1, FEED_THRIFT_STRUCT, leaves);
    uint64_t plain_size = 0;
    for (size_t i = 0; i < columns.count; i++)
        for (size_t leaf = 0; leaf < feed_leaves_of(&columns.items[i]); leaf++) {
            feed_written_chunk chunk;
            if (done < written->chunk_count &&
                state->chunks[written->first_chunk + done].column == i)
                chunk = state->chunks[written->first_chunk + done++];
            else if (feed_parquet_add_nulls(nulls, &columns.items[i], written->rows, &chunk))
                return FEED_ERR_NOMEM;
            else
                chunk.offset += job->shards.size;
            put_chunk(out, &columns.items[i], leaf, &chunk);
            plain_size += chunk.plain_size;
        }
    feed_thrift_put_i64(&group, 2, (int64_t)plain_size);
    feed_thrift_put_i64(&group, 3, (int64_t)written->rows);
    feed_thrift_put_end(&group);
    return FEED_OK;
}

/* Hugging Face's `datasets` reads what the schema cannot say from here, and infers the rest. */
static void put_features(feed_thrift_out *footer, const feed_export *job)
{
    const feed_text *classes = &((const parquet_state *)job->state)->classes;
    feed_table_columns columns = feed_stored_columns(job);
    feed_text json = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const feed_table_column *column = &columns.items[i];
        bool is_label = classes->size && column->type == FEED_INT64 && !column->rank &&
                        !strcmp(column->name, feed_export_classes(job).column);
        if (!is_label && column->holds != FEED_HOLDS_IMAGES)
            continue;
        feed_text_add(&json, json.size ? "," : "{\"info\":{\"features\":{");
        feed_json_add_string(&json, column->name, strlen(column->name));
        if (is_label)
            feed_text_add(&json, ":{\"names\":[%s],\"_type\":\"ClassLabel\"}", classes->data);
        else
            feed_text_add(&json, ":{\"_type\":\"Image\"}");
    }
    if (json.size) {
        feed_text_add(&json, "}}}");
        feed_thrift_put_list(footer, 5, FEED_THRIFT_STRUCT, 1);
        feed_thrift_out pair = {footer->out};
        feed_thrift_put_text(&pair, 1, "huggingface");
        feed_thrift_put_text(&pair, 2, json.data);
        feed_thrift_put_end(&pair);
    }
    footer->out->failed |= json.failed;
    feed_text_free(&json);
}

static int finish_file(feed_shards *shards, bool last)
{
    const feed_export *job = feed_export_of(shards);
    const parquet_state *state = job->state;
    if (!feed_stored_columns(job).count)
        return feed_fail(FEED_ERR_DATA,
                         "%s, so no column is known, and a Parquet file needs one; to write it all "
                         "the same, name the columns in types, as in {text: text, label: int64}",
                         shards->rows ? "no row has a value" : "there are no rows");
    feed_text nulls = {0}, end = {0};
    feed_thrift_out footer = {&end};
    feed_thrift_put_i32(&footer, 1, 1);
    put_schema(&footer, feed_stored_columns(job));
    feed_thrift_put_i64(&footer, 3, (int64_t)shards->rows);
    feed_thrift_put_list(&footer, 4, FEED_THRIFT_STRUCT, state->group_count);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < state->group_count; i++)
        status = put_group(job, &state->groups[i], &end, &nulls);
    put_features(&footer, job);
    feed_thrift_put_text(&footer, 6, "feedline version " FEED_VERSION);
    feed_thrift_put_end(&footer);
    if (!status && end.size > INT32_MAX)
        status = feed_fail(FEED_ERR_DATA, "the footer would be over 2 GiB; write shards");
    uint32_t size = htole32((uint32_t)end.size);
    feed_text_append(&end, (const char *)&size, sizeof size);
    feed_text_add(&end, FEED_PARQUET_MAGIC);
    if (!status && !(status = feed_shards_put(shards, &nulls)))
        status = feed_shards_put(shards, &end);
    feed_text_free(&nulls);
    feed_text_free(&end);
    return status;
}

const feed_export_format feed_export_parquet = {
    .suffix = ".parquet",
    .kind = {"a Parquet file", FEED_PARQUET_MAGIC},
    .typed = true,
    .widens = true,
    .has_header = true,
    .state_size = sizeof(parquet_state),
    .open = open_parquet,
    .close = close_parquet,
    .encode_load = feed_parquet_encode_group,
    .accept = accept_columns,
    .container = {begin_file, note_group, closing_size, finish_file},
};
