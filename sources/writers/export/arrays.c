/* One column, end to end: bare in .bin, and as one array with a row for each row in .npy. */
#include "sources/writers/export/arrays.h"

#include <inttypes.h>

#include "sources/writers/export/format.h"

#define NPY_MAGIC "\x93NUMPY"

enum { NPY_ALIGNMENT = 64, NPY_PREFIX = 10, NO_ROWS = -1 };

/* Its size does not depend on `rows`, which stands before the axes of `row` unless it is NO_ROWS.
 */
static void add_header(feed_text *out, feed_type type, int64_t rows, const feed_value *row)
{
    static const char kinds[] = "buiuiuiuiffff";
    size_t start = out->size;
    feed_text_append(out, NPY_MAGIC "\1\0\0\0", NPY_PREFIX);
    feed_text_add(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                  feed_type_size(type) == 1 ? '|' : '<', kinds[type], feed_type_size(type));
    size_t before = out->size;
    if (rows != NO_ROWS)
        feed_text_add(out, "%" PRId64 ", ", rows);
    size_t spare = rows == NO_ROWS ? 0 : sizeof "9223372036854775807, " - (out->size - before);
    for (int i = 0; i < row->rank; i++)
        feed_text_add(out, "%" PRId64 ", ", row->shape[i]);
    feed_text_add(out, "), }");
    size_t used = out->size - start + 1, size = FEED_ROUND_UP(used + spare, NPY_ALIGNMENT);
    feed_text_add(out, "%*s\n", (int)(size - used), "");
    uint16_t length = htole16((uint16_t)(size - NPY_PREFIX));
    if (!out->failed)
        memcpy(out->data + start + NPY_PREFIX - sizeof length, &length, sizeof length);
}

int feed_npy_add(feed_text *out, const feed_value *tensor)
{
    feed_type type = feed_common_type(tensor->type);
    add_header(out, type, NO_ROWS, tensor);
    return feed_cell_convert(tensor, 0, feed_value_count(tensor), type, out);
}

static int take_only_cell(const feed_export *job, feed_slice row, feed_cell *cell)
{
    const feed_table *table = &job->table;
    if (table->count > 1)
        return feed_fail(
            FEED_ERR_DATA,
            "%s holds one column, and there are '%s' and '%s'%s; choose one with column",
            job->format->suffix, table->columns[0].name, table->columns[1].name,
            table->count > 2 ? " and more" : "");
    if (feed_cell_next(&row, cell))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "it has no value, and %s has no way to say so; put a filter "
                     "before this, or fill it",
                     job->format->suffix);
}

static int refuse_kind(const feed_export *job, const feed_cell *cell)
{
    return feed_fail(FEED_ERR_DATA,
                     "column '%s' is %s, which %s does not hold; tokenize or decode it, or write "
                     ".parquet",
                     job->table.columns[0].name, feed_value_describe(&cell->value).text,
                     job->format->suffix);
}

static int inspect_bin(feed_export *job, feed_slice row)
{
    feed_cell cell;
    int status = take_only_cell(job, row, &cell);
    if (!status && (cell.value.type == FEED_TEXT || job->table.columns[0].type == FEED_TEXT ||
                    (cell.value.type == FEED_BYTES && cell.value.rank)))
        return refuse_kind(job, &cell);
    return status;
}

static int encode_elements(feed_encoder *encoder, feed_slice row)
{
    feed_cell cell;
    feed_cell_next(&row, &cell);
    feed_type type = encoder->columns.items[0].type;
    if (cell.value.type == FEED_BYTES) {
        feed_text_append(&encoder->out, cell.value.data, cell.value.size);
        return FEED_OK;
    }
    if (encoder->job->format == &feed_export_npy)
        type = feed_common_type(type);
    int status =
        feed_cell_convert(&cell.value, 0, feed_value_count(&cell.value), type, &encoder->out);
    return feed_encoder_blame(encoder, &cell, status);
}

const feed_export_format feed_export_bin = {
    .suffix = ".bin",
    .kind = {"a .bin file"},
    .typed = true,
    .one_column = true,
    .inspect = inspect_bin,
    .encode_row = encode_elements,
};

typedef struct {
    feed_value first; /* its shape, which is set before any load leaves the generator */
    bool has_first;
} npy_state;

static int inspect_npy(feed_export *job, feed_slice row)
{
    npy_state *state = job->state;
    feed_cell cell;
    int status = take_only_cell(job, row, &cell);
    if (status)
        return status;
    if (feed_type_is_string(cell.value.type) || feed_type_is_string(job->table.columns[0].type))
        return refuse_kind(job, &cell);
    if (!state->has_first)
        *state = (npy_state){cell.value, true};
    if (cell.value.rank == state->first.rank &&
        !memcmp(cell.value.shape, state->first.shape, sizeof cell.value.shape))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "it is %s and the first is %s, but .npy has one shape for all rows; resize or "
                     "pad them, or write .bin or .parquet",
                     feed_value_describe(&cell.value).text,
                     feed_value_describe(&state->first).text);
}

static int write_header(feed_shards *shards, int write(feed_shards *, const feed_text *))
{
    const feed_export *job = feed_export_of(shards);
    feed_table_columns columns = feed_stored_columns(job);
    feed_type type = columns.count ? columns.items[0].type : feed_table_usual_type(&job->table);
    feed_text header = {0};
    add_header(&header, feed_type_is_string(type) ? FEED_FLOAT64 : feed_common_type(type),
               (int64_t)shards->rows, &((const npy_state *)job->state)->first);
    int status = write(shards, &header);
    feed_text_free(&header);
    return status;
}

static int begin_npy(feed_shards *shards)
{
    return write_header(shards, feed_shards_put);
}

static int finish_npy(feed_shards *shards, bool last)
{
    return write_header(shards, feed_shards_amend);
}

const feed_export_format feed_export_npy = {
    .suffix = ".npy",
    .kind = {"a .npy file", NPY_MAGIC},
    .typed = true,
    .widens = true,
    .one_column = true,
    .state_size = sizeof(npy_state),
    .inspect = inspect_npy,
    .encode_row = encode_elements,
    .container = {.begin = begin_npy, .finish = finish_npy},
};
