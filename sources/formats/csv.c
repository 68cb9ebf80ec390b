/* CSV and its relatives. Each file has a layout of its own, so their columns may be in any order.
 */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "sources/formats/csv_layout.h"

enum { FIRST_HEAD_SIZE = 32 << 10 };

typedef struct {
    feed_framed_opts framed;
    feed_field_opts fields;
    bool header;
    feed_texts names;
    const char *delimiter, *quote;
    int64_t skip_lines;
    int decimal;
} csv_opts;

static const char *const decimal_names[] = {"point", "comma", NULL};

static const feed_option csv_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    {FEED_OPTION(csv_opts, header, BOOL,
                 "the first row names the columns; by default it does, unless `names` are others")},
    {FEED_OPTION(csv_opts, names, TEXTS,
                 "the columns' names, in order; with no header and no names: column_0, ...")},
    {FEED_OPTION(csv_opts, delimiter, TEXT,
                 "one character, or tab; by default, whichever of , ; | and tab the file has")},
    FEED_FIELD_OPTIONS(csv_opts),
    {FEED_OPTION(csv_opts, decimal, CHOICE,
                 "the decimal mark; by default a point, and a number that may mean two things is a "
                 "bad row"),
     .choices = decimal_names},
    {FEED_OPTION(
        csv_opts, quote, TEXT,
        "the character around a field that needs it, or none; by default, the double quote")},
    {FEED_OPTION(csv_opts, skip_lines, INT, "lines above the table in each file, such as a title"),
     .def = "0", .max = FEED_MANY},
    FEED_ENCODING_OPTION,
    FEED_FRAMED_OPTIONS,
    {0},
};

typedef struct {
    feed_framed framed;
    feed_fields fields;
    feed_csv_layout *layouts;
} csv_state;

static int csv_frame(const feed_dataset *source, const void *file_layout, const feed_window *window,
                     feed_frame *frame)
{
    const feed_csv_layout *layout = file_layout;
    if (!layout) /* it has no row before its end, or before its damage */
        return window->last ? FEED_END : FEED_FRAME_MORE;
    int status = feed_csv_frame(layout->dialect, window, frame);
    return status ? status
                  : feed_csv_layout_classify(layout, window->data + frame->start,
                                             frame->end - frame->start);
}

static int add_column(const feed_csv_column *column, feed_csv_field *field, char quote,
                      feed_decimal decimal, feed_row *row, feed_work *work)
{
    const feed_field *wanted = column->field;
    bool number = feed_field_is_number(wanted);
    if (!number && !field->size && wanted->fill)
        *field = (feed_csv_field){wanted->fill, strlen(wanted->fill)};

    /* The layout's names are distinct, and a search for each would be quadratic in a wide table. */
    feed_column *made = &row->columns[row->count];
    made->name = column->name;
    made->exclusive = true;
    made->value.type = wanted->type == FEED_UNSET ? FEED_TEXT : (feed_type)wanted->type;
    made->value.rank = 0;
    made->value.size = number ? feed_type_size(made->value.type) : field->size;
    int status = feed_work_allocate(work, &made->value);
    if (status)
        return status;
    row->count++;
    if (!number)
        made->value.size = feed_csv_copy(field, quote, made->value.data);
    else if ((status =
                  feed_field_read(wanted, field->text, field->size, decimal, made->value.data)))
        feed_error_place("%s", column->name);
    return status;
}

static int fail_width(const feed_csv_layout *layout, size_t count)
{
    return feed_fail(FEED_ERR_BAD_ROW,
                     "the row has %zu field%s, and the table has %zu (the first is '%s'); a value "
                     "that holds '%c' needs quotes, and a title above the table needs `skip_lines`",
                     count, count == 1 ? "" : "s", layout->count, layout->columns[0].name,
                     layout->dialect.delimiter);
}

static int csv_parse(const feed_dataset *source, const void *file_layout, const feed_value *record,
                     feed_row *row, feed_work *work)
{
    const feed_csv_layout *layout = file_layout;
    int decimal = ((const csv_opts *)feed_dataset_opts(source))->decimal;
    if (decimal == FEED_UNSET) /* semicolons are for where the comma is the decimal mark */
        decimal =
            layout->dialect.delimiter == ';' ? FEED_DECIMAL_UNKNOWN : FEED_DECIMAL_LIKELY_POINT;
    int status = feed_line_check(record->data, record->size);
    if (status || (status = FEED_RESERVE(row->columns, row->capacity, layout->count)))
        return status;

    const char *text = record->data;
    const feed_csv_reader whole = {layout->dialect, text, text + record->size};
    feed_csv_reader reader = whole;
    bool fits = true;
    for (size_t i = 0; !status && fits && reader.at; i++) {
        feed_csv_field field = {0};
        status = feed_csv_read(&reader, &field);
        if (!status && i < layout->count)
            status = add_column(&layout->columns[i], &field, layout->dialect.quote,
                                (feed_decimal)decimal, row, work);
        else if (!status)
            fits = i < layout->width + layout->trailing && !field.size;
        if (layout->trailing && !reader.at && !field.size && i < layout->count)
            return fail_width(layout, i);
    }
    if (status != FEED_ERR_BAD_ROW && (status || (fits && row->count == layout->count)))
        return status;

    /* A value that is no number is more likely the effect of a wrong count than its cause. */
    size_t count = feed_csv_count(whole);
    bool miscounted = count && (count < layout->count || count > layout->width + layout->trailing);
    return status && !miscounted ? status : fail_width(layout, count);
}

static int parse_character(const char *option, const char *text, char *out)
{
    bool tab = !strcmp(text, "tab") || !strcmp(text, "\\t");
    *out = (char)(tab ? '\t' : *text);
    if (tab || (strlen(text) == 1 && !(*text & 0x80) && *text != '\n' && *text != '\r'))
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID, "%s: expected one ASCII character, not '%.20s'", option,
                     text);
}

static int read_wishes(const feed_dataset *source, feed_csv_wishes *wishes)
{
    const csv_opts *opts = feed_dataset_opts(source);
    *wishes = (feed_csv_wishes){
        .header = feed_config_given(&source->config, "header") ? opts->header : FEED_UNSET,
        .skip_lines = (uint64_t)opts->skip_lines,
        .names = &opts->names,
        .fields = &((const csv_state *)source->state)->fields,
    };
    feed_csv_dialect *dialect = &wishes->dialect;
    int status = FEED_OK;
    if (opts->delimiter)
        status = parse_character("delimiter", opts->delimiter, &dialect->delimiter);
    if (!opts->quote)
        dialect->quote = '"';
    else if (!status && strcmp(opts->quote, "none") != 0)
        status = parse_character("quote", opts->quote, &dialect->quote);
    if (!status && dialect->quote && dialect->quote == dialect->delimiter)
        status = feed_fail(FEED_ERR_INVALID, "the quote and the delimiter must differ");
    return status;
}

/* Reads ever more of a file's start until that gives its layout. Damage is left for its readers to
 * meet, where `on_error` applies. */
static int read_layout(const feed_csv_wishes *wishes, feed_input *input, feed_csv_layout **layout,
                       feed_place *body)
{
    char *data = NULL;
    size_t capacity = 0;
    feed_window window = {0};
    int status = FEED_FRAME_MORE, reading = FEED_OK;
    for (size_t size = FIRST_HEAD_SIZE; status == FEED_FRAME_MORE && !reading; size *= 2) {
        reading =
            size > FEED_LINE_LIMIT
                ? feed_fail(FEED_ERR_DATA, "its first rows are longer than the limit of %d MiB",
                            FEED_LINE_LIMIT >> 20)
                : FEED_RESERVE(data, capacity, size);
        if (!reading)
            reading = feed_input_fill(input, data, size, &window.size, &window.last);
        window.data = data;
        if (!reading || reading == FEED_ERR_BAD_ROW)
            status = feed_csv_layout_read(wishes, window, layout, body);
        else
            status = reading;
    }
    free(data);
    return status > 0 ? FEED_OK : status;
}

typedef struct {
    feed_framed *framed;
    const feed_csv_wishes *wishes;
    feed_csv_layout **layouts; /* of each file, or NULL */
} headers;

static int read_header(size_t file, void *user)
{
    const headers *all = user;
    const feed_path *path = &all->framed->paths.items[file];
    feed_input *input;
    int status = feed_input_open(path->store, path->full, all->framed->settings, &input);
    if (status)
        return status;
    status = read_layout(all->wishes, input, &all->layouts[file], &all->framed->parts[file].body);
    feed_input_close(input);
    return status ? feed_fail_at(status, "%s", path->shown) : FEED_OK;
}

/* Neighbours that are alike share one. */
static int add_layouts(csv_state *state, const feed_csv_wishes *wishes)
{
    feed_framed *framed = &state->framed;
    headers all = {framed, wishes, calloc(framed->paths.count, sizeof *all.layouts)};
    int status = all.layouts ? feed_paths_each(&framed->paths, "reading headers", read_header, &all)
                             : feed_fail_nomem();
    for (size_t i = 0; all.layouts && i < framed->paths.count; i++) {
        feed_csv_layout *layout = all.layouts[i];
        if (!layout)
            continue;
        if (status || (state->layouts && feed_csv_layouts_equal(layout, state->layouts))) {
            feed_csv_layouts_free(layout);
        } else {
            layout->next = state->layouts;
            state->layouts = layout;
        }
        framed->parts[i].layout = state->layouts;
    }
    free(all.layouts);
    return status;
}

static int csv_init(feed_dataset *source)
{
    static const feed_format format = {csv_frame, csv_parse, .is_text = true,
                                       .record_limit = FEED_LINE_LIMIT};
    const csv_opts *opts = feed_dataset_opts(source);
    csv_state *state = source->state;
    feed_csv_wishes wishes;
    int status = read_wishes(source, &wishes);
    if (!status)
        status = feed_fields_init(&state->fields, &opts->fields);
    if (!status)
        status = feed_framed_open(source, &format);
    if (!status)
        status = add_layouts(state, &wishes);
    return status ? status : feed_framed_finish(source);
}

static void csv_deinit(feed_dataset *source)
{
    csv_state *state = source->state;
    feed_csv_layouts_free(state->layouts);
    feed_fields_free(&state->fields);
    feed_framed_deinit(source);
}

const feed_dataset_def feed_source_csv = {
    .entry = {FEED_KIND_SOURCE, "csv",
              "CSV or TSV files: a column for each of theirs, which is text unless it has a type.",
              .options = csv_options, .options_size = sizeof(csv_opts)},
    .state_size = sizeof(csv_state),
    .init = csv_init,
    .deinit = csv_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
