#include "sources/formats/csv_layout.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

#define DELIMITERS "\t,;|"
#define TITLE_ADVICE "if a title stands above the table, pass over it with `skip_lines`"

enum { SAMPLED_ROWS = 16, LONGEST_SHOWN = 60 };

/* A place in the first bytes of the file. */
typedef struct {
    feed_window window;
    uint64_t lines;
} head;

static void pass(head *at, const feed_frame *frame)
{
    feed_window_pass(&at->window, frame->size);
    at->lines += frame->lines;
}

/* Comes to the next record, and does not pass it. */
static int find_record(head *at, feed_csv_dialect dialect, feed_frame *frame,
                       feed_csv_reader *reader)
{
    int status;
    while ((status = feed_csv_frame(dialect, &at->window, frame)) == FEED_FRAME_FILLER)
        pass(at, frame);
    if (!status)
        *reader = (feed_csv_reader){dialect, at->window.data + frame->start,
                                    at->window.data + frame->end};
    return status;
}

/* A table typed by hand, as in "a, b, c", has a space after every delimiter of its first line. */
static feed_csv_dialect with_delimiter(feed_csv_dialect dialect, char delimiter,
                                       const feed_csv_reader *line)
{
    dialect.delimiter = delimiter;
    for (const char *at = line->at; at < line->end; at++) {
        if (*at != delimiter)
            continue;
        dialect.padded = delimiter != ' ' && at + 1 < line->end && at[1] == ' ';
        if (!dialect.padded)
            break;
    }
    return dialect;
}

/* How one delimiter divides the first rows. */
typedef struct {
    size_t first;       /* fields in the first row */
    bool even, tabular; /* all rows have as many; most rows below it agree on several */
} division;

static int try_delimiter(head at, feed_csv_dialect dialect, division *result)
{
    size_t counts[SAMPLED_ROWS] = {0}, rows = 0;
    int status = FEED_OK;
    for (; rows < SAMPLED_ROWS; rows++) {
        feed_frame frame;
        feed_csv_reader reader;
        if ((status = find_record(&at, dialect, &frame, &reader)))
            break;
        counts[rows] = feed_csv_count(reader);
        pass(&at, &frame);
    }
    *result = (division){.first = counts[0], .even = true};
    size_t like_last = 0;
    for (size_t i = 1; i < rows; i++) {
        result->even &= counts[i] == counts[0];
        like_last += counts[i] == counts[rows - 1];
    }
    result->tabular = rows > 1 && counts[rows - 1] > 1 && 2 * like_last >= rows;
    return status == FEED_FRAME_MORE && rows < 2 ? status : FEED_OK;
}

static int find_delimiter(head at, const feed_csv_reader *line, feed_csv_dialect *dialect)
{
    char present[sizeof DELIMITERS] = "", even[sizeof DELIMITERS] = "";
    bool tabular = false;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        division result;
        int status = try_delimiter(at, with_delimiter(*dialect, *delimiter, line), &result);
        if (status)
            return status;
        if (result.first > 1)
            present[strlen(present)] = *delimiter;
        if (result.first > 1 && result.even)
            even[strlen(even)] = *delimiter;
        tabular |= result.tabular;
    }
    int shown = (int)FEED_MIN(line->end - line->at, LONGEST_SHOWN);
    if (!*present && tabular)
        return feed_fail(FEED_ERR_DATA,
                         "line %" PRIu64 " ('%.*s') is one field, and the rows below it seem to "
                         "have more; " TITLE_ADVICE ", or else set `delimiter`",
                         at.lines + 1, shown, line->at);
    const char *choices = *even ? even : *present ? present : ",";
    if (choices[1] && *even != '\t') /* a tab is hardly ever part of every row's text */
        return feed_fail(FEED_ERR_DATA,
                         "line %" PRIu64 " ('%.*s') could be divided at '%c' or at '%c'; set "
                         "`delimiter`",
                         at.lines + 1, shown, line->at, choices[0], choices[1]);
    *dialect = with_delimiter(*dialect, *choices, line);
    return FEED_OK;
}

/* Passes what stands above the table, Excel's line "sep=;" too, and settles the dialect. */
static int find_table(const feed_csv_wishes *wishes, head *at, feed_csv_dialect *dialect)
{
    *dialect = wishes->dialect;
    for (;;) {
        feed_frame frame;
        int status = feed_frame_line(&at->window, dialect->quote, &frame);
        if (status)
            return status;
        feed_csv_reader line = {.at = at->window.data + frame.start,
                                .end = at->window.data + frame.end};
        bool skipped = at->lines < wishes->skip_lines;
        if (!skipped && line.end - line.at == sizeof "sep=" && !strncasecmp(line.at, "sep=", 4)) {
            if (!dialect->delimiter)
                dialect->delimiter = line.end[-1];
        } else if (!skipped && !feed_frame_is_blank(&at->window, &frame, ' ')) {
            if (!dialect->delimiter)
                return find_delimiter(*at, &line, dialect);
            *dialect = with_delimiter(*dialect, dialect->delimiter, &line);
            return FEED_OK;
        }
        pass(at, &frame);
    }
}

/* Takes the fields of the first row as names, without the spaces around them. */
static int read_names(feed_csv_layout *layout, feed_csv_reader reader)
{
    int status = feed_line_check(reader.at, (size_t)(reader.end - reader.at));
    size_t width = status ? 0 : feed_csv_count(reader);
    if (!width)
        return FEED_ERR_DATA;
    if (width > FEED_CSV_MAX_COLUMNS)
        return feed_fail(FEED_ERR_DATA, "it has %zu fields, and the limit is %d", width,
                         FEED_CSV_MAX_COLUMNS);
    layout->columns = calloc(width, sizeof *layout->columns);
    if (!layout->columns)
        return feed_fail_nomem();
    layout->count = layout->width = width;
    for (size_t i = 0; i < width; i++) {
        feed_csv_field field;
        feed_csv_read(&reader, &field);
        for (; field.size && *field.text == ' '; field.size--)
            field.text++;
        while (field.size && field.text[field.size - 1] == ' ')
            field.size--;
        if (!(layout->columns[i].name = calloc(field.size + 1, 1)))
            return feed_fail_nomem();
        feed_csv_copy(&field, reader.dialect.quote, layout->columns[i].name);
    }
    return FEED_OK;
}

static bool is_number(const char *text)
{
    return text[strspn(text, "0123456789+-.,eE")] == '\0' && *text &&
           isdigit((unsigned char)text[strlen(text) - 1]) && *text != 'e' && *text != 'E';
}

/* The first row is the header if it is `names`, and data if it has none of them. */
static int compare_with_names(const feed_texts *names, const feed_csv_layout *layout, bool *header)
{
    for (size_t i = 0; i < FEED_MIN(names->count, layout->width); i++)
        *header &= !strcasecmp(layout->columns[i].name, names->items[i]);
    for (size_t i = 0; !*header && i < layout->width; i++) {
        const char *field = layout->columns[i].name;
        for (size_t j = 0; !is_number(field) && j < names->count; j++)
            if (!strcasecmp(field, names->items[j]))
                return feed_fail(
                    FEED_ERR_DATA,
                    "it holds '%.60s', which is one of `names`, so it may be a header; "
                    "set `header: true` to replace it, or `header: false`",
                    field);
    }
    return FEED_OK;
}

static int decide_header(const feed_csv_wishes *wishes, const feed_csv_layout *layout, bool *header)
{
    *header = wishes->header != false;
    if (wishes->header != FEED_UNSET)
        return FEED_OK;
    if (wishes->names->count)
        return compare_with_names(wishes->names, layout, header);
    for (size_t i = 0; i < layout->width; i++)
        if (is_number(layout->columns[i].name))
            return feed_fail(FEED_ERR_DATA,
                             "it holds the number %.60s, so it may be data and not names; set "
                             "`header: true`, or `header: false`, or give `names`",
                             layout->columns[i].name);
    return FEED_OK;
}

static int name_columns(const feed_csv_wishes *wishes, feed_csv_layout *layout, bool header)
{
    const feed_texts *names = wishes->names;
    while (layout->count > FEED_MAX(names->count, 1) && (header || names->count) &&
           !*layout->columns[layout->count - 1].name)
        layout->count--;
    if (names->count && names->count != layout->count)
        return feed_fail(FEED_ERR_DATA, "it has %zu fields, and `names` has %zu; " TITLE_ADVICE,
                         layout->count, names->count);
    for (size_t i = 0; i < layout->count; i++) {
        feed_csv_column *column = &layout->columns[i];
        if (names->count || !header || !*column->name) {
            feed_text name = {0};
            if (names->count)
                feed_text_add(&name, "%s", names->items[i]);
            else
                feed_text_add(&name, "column_%zu", i);
            free(column->name);
            column->name = NULL;
            if (feed_text_finish(&name, &column->name))
                return FEED_ERR_NOMEM;
        }
        column->field = feed_fields_find(wishes->fields, column->name);
    }
    return FEED_OK;
}

/* A header in another letter case than `types` takes its spelling, unless both are columns. */
static void follow_spelling(feed_csv_layout *layout, const feed_field *field)
{
    feed_csv_column *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (!strcasecmp(layout->columns[i].name, field->name)) {
            found = &layout->columns[i];
            matches++;
        }
    }
    if (matches == 1 && !found->field->name) {
        memcpy(found->name, field->name, strlen(found->name));
        found->field = field;
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const feed_csv_column *)a)->name, ((const feed_csv_column *)b)->name);
}

static int fail_unknown(const feed_csv_layout *layout, const char *name)
{
    feed_nearest nearest = {.typed = name};
    for (size_t i = 0; i < layout->count; i++)
        feed_nearest_offer(&nearest, layout->columns[i].name);
    if (nearest.best)
        return feed_fail(
            FEED_ERR_DATA,
            "`types` names '%s', which is no column; did you mean '%s'? Or, " TITLE_ADVICE, name,
            nearest.best);
    return feed_fail(FEED_ERR_DATA,
                     "`types` names '%s', which is no column (the first is '%s'); " TITLE_ADVICE,
                     name, layout->columns[0].name);
}

static int check_names(const feed_csv_layout *layout, const feed_fields *fields)
{
    size_t count = layout->count;
    feed_csv_column *sorted = malloc(count * sizeof *sorted);
    if (!sorted)
        return feed_fail_nomem();
    qsort(memcpy(sorted, layout->columns, count * sizeof *sorted), count, sizeof *sorted,
          compare_names);
    int status = FEED_OK;
    for (size_t i = 1; !status && i < count; i++)
        if (!compare_names(&sorted[i - 1], &sorted[i]))
            status = feed_fail(FEED_ERR_DATA,
                               "two columns are named '%s'; give `names`, with `header: true` if "
                               "they replace this line",
                               sorted[i].name);
    for (size_t i = 0; !status && i < fields->count; i++) {
        feed_csv_column wanted = {(char *)fields->named[i].name};
        if (!bsearch(&wanted, sorted, count, sizeof *sorted, compare_names))
            status = fail_unknown(layout, wanted.name);
    }
    free(sorted);
    return status;
}

static feed_csv_digest digest_of(feed_csv_reader reader)
{
    feed_csv_digest digest = {0};
    for (feed_csv_field field; reader.at;) {
        if (feed_csv_read(&reader, &field))
            return (feed_csv_digest){0};
        uint64_t hash = feed_hash(0, field.text, field.size);
        digest.in_order = feed_mix(digest.in_order, hash);
        digest.in_any_order += feed_mix(0, hash);
    }
    return digest;
}

int feed_csv_layout_classify(const feed_csv_layout *layout, const char *record, size_t size)
{
    /* Nearly all rows differ from the header by more than quotes in length, or in the first byte.
     */
    size_t slack = 2 * layout->width;
    if (!layout->distinctive || size > layout->header_size + slack ||
        size + slack < layout->header_size ||
        !memchr(layout->header, record[size > 1 && *record == layout->dialect.quote],
                layout->header_size))
        return FEED_FRAME_RECORD;
    feed_csv_digest digest = digest_of((feed_csv_reader){layout->dialect, record, record + size});
    if (digest.in_any_order != layout->digest.in_any_order)
        return FEED_FRAME_RECORD;
    if (digest.in_order == layout->digest.in_order)
        return FEED_FRAME_FILLER;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "this is the header in another order; keep such tables in separate files, or "
                     "if it is data, give `names` and `skip_lines` with `header: false`");
}

static int read_columns(const feed_csv_wishes *wishes, feed_csv_reader first,
                        feed_csv_layout *layout)
{
    bool header = false;
    int status = read_names(layout, first);
    if (!status)
        status = decide_header(wishes, layout, &header);
    for (size_t i = 0; !status && header && i < layout->width; i++)
        layout->distinctive |= !is_number(layout->columns[i].name);
    if (!status)
        status = name_columns(wishes, layout, header);
    if (status)
        return status;
    layout->distinctive &= layout->count > 1;
    layout->digest = digest_of(first);
    layout->header_size = header ? (size_t)(first.end - first.at) : 0;
    if (!(layout->header = malloc(layout->header_size + 1)))
        return feed_fail_nomem();
    memcpy(layout->header, first.at, layout->header_size);
    for (size_t i = 0; i < wishes->fields->count; i++)
        follow_spelling(layout, &wishes->fields->named[i]);
    return check_names(layout, wishes->fields);
}

/* One row that ends with a delimiter may have a value too many, so the first rows must all agree.
 */
static int find_trailing(head at, feed_csv_layout *layout)
{
    for (size_t rows = 0; rows < SAMPLED_ROWS; rows++) {
        feed_frame frame;
        feed_csv_reader reader;
        int status = find_record(&at, layout->dialect, &frame, &reader);
        if (status)
            return status == FEED_FRAME_MORE && rows < 2 ? status : FEED_OK;
        pass(&at, &frame);
        if (feed_csv_layout_classify(layout, reader.at, frame.end - frame.start))
            continue;
        size_t count = 0;
        feed_csv_field last = {0};
        while (reader.at && !feed_csv_read(&reader, &last))
            count++;
        layout->trailing = !reader.at && count == layout->width + 1 && !last.size;
        if (!layout->trailing)
            break;
    }
    return FEED_OK;
}

int feed_csv_layout_read(const feed_csv_wishes *wishes, feed_window window,
                         feed_csv_layout **layout, feed_place *body)
{
    head at = {.window = window};
    feed_csv_dialect dialect;
    feed_frame frame;
    feed_csv_reader first;
    int status = find_table(wishes, &at, &dialect);
    if (!status)
        status = find_record(&at, dialect, &frame, &first);
    if (status)
        return status;
    feed_csv_layout *made = calloc(1, sizeof *made);
    if (!made)
        return feed_fail_nomem();
    made->dialect = dialect;
    if ((status = read_columns(wishes, first, made))) {
        feed_csv_layouts_free(made);
        return feed_fail_at(status, "line %" PRIu64, at.lines + 1);
    }
    if (made->header_size)
        pass(&at, &frame);
    feed_csv_layouts_free(*layout);
    *layout = made;
    *body = (feed_place){at.window.offset, at.lines, feed_seal(window.data, at.window.offset)};
    return find_trailing(at, made);
}

/* Under the same wishes, the names follow from what is compared here. */
bool feed_csv_layouts_equal(const feed_csv_layout *a, const feed_csv_layout *b)
{
    return a->dialect.delimiter == b->dialect.delimiter && a->dialect.padded == b->dialect.padded &&
           a->width == b->width && a->count == b->count && a->trailing == b->trailing &&
           a->header_size == b->header_size && !memcmp(a->header, b->header, a->header_size);
}

void feed_csv_layouts_free(feed_csv_layout *layouts)
{
    for (feed_csv_layout *layout; (layout = layouts);) {
        layouts = layout->next;
        for (size_t i = 0; i < layout->width; i++)
            free(layout->columns[i].name);
        free(layout->columns);
        free(layout->header);
        free(layout);
    }
}
