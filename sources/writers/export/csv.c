/* CSV as RFC 4180 has it, with a header. A missing value is an empty field, empty text is "", and
 * a list is JSON. */
#include "pipeline/base/utf8.h"
#include "pipeline/parse/numeral.h"
#include "sources/writers/export/format.h"
#include "sources/writers/export/json_cells.h"

static bool needs_quotes(const char *text, size_t size)
{
    bool found = !size || text[0] == ' ' || text[0] == '\t' || text[size - 1] == ' ';
    found |= feed_utf8_mark_size(text, size) > 0; /* readers drop one that begins a line */
    /* Semicolons and tabs too: a spreadsheet may split there, and find a formula after one. */
    for (size_t i = 0; i < size && !found; i++)
        found = text[i] == ',' || text[i] == '"' || text[i] == ';' || (unsigned char)text[i] < ' ';
    return found;
}

static void add_field(feed_text *out, const char *text, size_t size, bool escaped)
{
    bool quoted = needs_quotes(text, size);
    feed_text_append(out, "\"", quoted);
    feed_text_append(out, "'", escaped);
    const char *end = text + size;
    for (const char *quote; quoted && (quote = memchr(text, '"', (size_t)(end - text)));) {
        feed_text_append(out, text, (size_t)(quote + 1 - text));
        feed_text_append(out, "\"", 1);
        text = quote + 1;
    }
    feed_text_append(out, text, (size_t)(end - text));
    feed_text_append(out, "\"", quoted);
}

static bool is_formula(const char *text, size_t size)
{
    if (size && (*text == '\t' || *text == '\r'))
        return true;
    for (; size && (*text == ' ' || *text == '\n'); size--) /* which some spreadsheets trim */
        text++;
    if (!size || !*text || !strchr("=+-@", *text))
        return false;
    return feed_numeral_read(FEED_FLOAT64, text, size, FEED_DECIMAL_POINT, &(double){0});
}

static int add_text(feed_text *out, const char *text, size_t size, int formulas)
{
    enum { SHOWN = 40 };
    bool formula = formulas != FEED_FORMULAS_KEEP && is_formula(text, size);
    if (formula && formulas == FEED_FORMULAS_ERROR)
        return feed_fail(FEED_ERR_DATA,
                         "a spreadsheet would run '%.*s' as a formula; set formulas to escape, "
                         "which puts ' in front, or to keep if only programs read the file",
                         (int)FEED_MIN(size, SHOWN), text);
    add_field(out, text, size, formula);
    return FEED_OK;
}

static int add_cell(feed_encoder *encoder, const feed_cell *cell)
{
    const feed_value *value = &cell->value;
    const feed_export_opts *opts = encoder->job->opts;
    if (!value->rank && !feed_type_is_string(value->type)) {
        feed_json_add_number(&encoder->out, value, 0);
        return FEED_OK;
    }
    if (!value->rank && value->type == FEED_TEXT)
        return add_text(&encoder->out, value->data, value->size, opts->formulas);
    feed_text *json = &encoder->spare;
    json->size = 0;
    int status = feed_json_add_cell(json, cell, opts->bytes);
    size_t quote = !value->rank; /* around base64 */
    return status ? status
                  : add_text(&encoder->out, json->data + quote, json->size - 2 * quote,
                             opts->formulas);
}

/* The search begins after the last find, since most rows have the order of the header. */
static bool find_cell(feed_slice row, feed_slice *rest, size_t column, feed_cell *cell)
{
    feed_slice ahead = *rest, behind = {row.at, rest->at};
    while (feed_cell_next(&ahead, cell))
        if (cell->column == column) {
            *rest = ahead;
            return true;
        }
    while (feed_cell_next(&behind, cell))
        if (cell->column == column)
            return true;
    return false;
}

/* Readers pass over an empty line, so a row with nothing in it has one empty text. */
static void end_line(feed_text *out, size_t start)
{
    if (out->size == start)
        feed_text_append(out, "\"\"", 2);
    feed_text_append(out, "\n", 1);
}

static int encode_line(feed_encoder *encoder, feed_slice row)
{
    size_t start = encoder->out.size;
    feed_slice rest = row;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < encoder->columns.count; i++) {
        feed_cell cell;
        feed_text_append(&encoder->out, ",", i > 0);
        if (find_cell(row, &rest, i, &cell))
            status = feed_encoder_blame(encoder, &cell, add_cell(encoder, &cell));
    }
    end_line(&encoder->out, start);
    return status;
}

static int accept_columns(feed_export *job, feed_table_columns columns)
{
    size_t known = feed_stored_columns(job).count;
    if (!job->shards.rows || columns.count == known)
        return FEED_OK;
    const char *name = columns.items[known].name;
    return feed_fail(FEED_ERR_DATA,
                     "column '%s' first appears after the header was written; name it in advance, "
                     "as in types: {%s: text}, or leave it out with select",
                     name, name);
}

static int write_header(feed_shards *shards)
{
    feed_export *job = feed_export_of(shards);
    feed_table_columns columns = feed_stored_columns(job);
    feed_text line = {0};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < columns.count; i++) {
        const char *name = columns.items[i].name;
        feed_text_append(&line, ",", i > 0);
        status = add_text(&line, name, strlen(name), job->opts->formulas);
    }
    end_line(&line, 0);
    status = status ? feed_fail_at(status, "the header") : feed_export_put(job, &line);
    feed_text_free(&line);
    return status;
}

static bool is_text(const char *path, const char *start, size_t size)
{
    return !memchr(start, '\0', size);
}

const feed_export_format feed_export_csv = {
    .suffix = ".csv",
    .kind = {"a CSV file", .recognise = is_text},
    .may_be_compressed = true,
    .has_header = true,
    .encode_row = encode_line,
    .accept = accept_columns,
    .container = {.begin = write_header},
};
