#include "sources/writers/export/json_cells.h"

static void add_word(feed_text *out, const char *word)
{
    feed_text_append(out, word, strlen(word));
}

/* In JSON a line can end only between tokens. */
static void add_on_one_line(feed_text *out, const char *json, size_t size)
{
    size_t start = out->size;
    feed_text_append(out, json, size);
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)(out->data[i] == '\n' || out->data[i] == '\r' ? ' ' : out->data[i]);
}

static void add_element(feed_text *out, const feed_cell *cell, size_t index)
{
    if (!feed_type_is_string(cell->value.type)) {
        feed_json_add_number(out, &cell->value, index);
        return;
    }
    size_t size;
    const char *string = feed_value_string(&cell->value, index, &size);
    if (cell->is_json)
        add_on_one_line(out, string, size);
    else if (cell->value.type == FEED_BYTES)
        feed_json_add_base64(out, string, size);
    else
        feed_json_add_string(out, string, size);
}

static void add_axis(feed_text *out, const feed_cell *cell, int axis, size_t *index)
{
    if (axis == cell->value.rank) {
        add_element(out, cell, (*index)++);
        return;
    }
    add_word(out, "[");
    for (int64_t i = 0; i < cell->value.shape[axis] && !out->failed; i++) {
        if (i)
            add_word(out, ",");
        add_axis(out, cell, axis + 1, index);
    }
    add_word(out, "]");
}

int feed_json_add_cell(feed_text *out, const feed_cell *cell, bool base64)
{
    if (cell->value.type == FEED_BYTES && !base64)
        return feed_fail(FEED_ERR_DATA,
                         "it holds bytes, which text cannot; write .parquet%s, leave it out "
                         "with select, or set bytes: base64",
                         cell->value.rank ? "" : " or .tar");
    add_axis(out, cell, 0, &(size_t){0});
    return out->failed ? feed_fail_nomem() : FEED_OK;
}

int feed_json_add_member(feed_text *out, const char *name, const feed_cell *cell, bool base64)
{
    if (!out->failed && out->data[out->size - 1] != '{')
        add_word(out, ",");
    feed_json_add_string(out, name, strlen(name));
    add_word(out, ":");
    int status = feed_json_add_cell(out, cell, base64);
    return status ? feed_fail_at(status, "column '%s'", name) : FEED_OK;
}
