#include "check_summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Keys past so many are counted together, so that memory stays bounded. */
enum { MOST_KEYS = 100000, LONGEST_KEY = 200 };
enum { SHAPES_SHOWN = 3, CLASSES_SHOWN = 20 };

static bool is_counted(const char *column)
{
    return !strcmp(column, "label") || !strcmp(column, "cls");
}

json_t *summary_new(feed_class_list classes)
{
    json_t *names = json_array();
    for (size_t i = 0; i < classes.count && !classes.may_differ && is_counted(classes.column);
         i++) {
        if (json_array_append_new(names, json_string(cli_printable(classes.names[i])))) {
            json_decref(names);
            return NULL;
        }
    }
    return json_pack("{si s{} s{} so}", "rows", 0, "columns", "classes", "class_names", names);
}

int64_t summary_rows(const json_t *summary)
{
    return json_integer_value(json_object_get(summary, "rows"));
}

static bool count(json_t *counts, const char *key, int64_t rows)
{
    json_t *number = json_object_get(counts, key);
    if (!number && json_object_size(counts) >= MOST_KEYS)
        number = json_object_get(counts, key = "(others)");
    return number ? !json_integer_set(number, json_integer_value(number) + rows)
                  : !json_object_set_new(counts, key, json_integer(rows));
}

static bool add_shape(json_t *columns, const char *name, const feed_value *value, int first_axis,
                      int64_t rows)
{
    char shape[16 + 22 * FEED_MAX_RANK], *at = stpcpy(shape, feed_type_name(value->type));
    for (int i = first_axis; i < value->rank; i++)
        at += sprintf(at, "%s%" PRId64 "%s", i == first_axis ? "[" : ", ", value->shape[i],
                      i + 1 == value->rank ? "]" : "");
    name = cli_printable(name);
    if (!json_object_get(columns, name) && json_object_set_new(columns, name, json_object()))
        return false;
    return count(json_object_get(columns, name), shape, rows);
}

static bool add_classes(json_t *classes, const feed_value *labels, int64_t rows)
{
    bool is_whole = labels->type <= FEED_INT64, counted = true;
    if ((!is_whole && labels->type != FEED_TEXT) || feed_value_count(labels) != (size_t)rows)
        return true;
    for (size_t i = 0; counted && i < (size_t)rows; i++) {
        char class[LONGEST_KEY + 1];
        size_t size = 0;
        const char *text = is_whole ? NULL : feed_value_string(labels, i, &size);
        if (is_whole)
            sprintf(class, "%" PRId64, feed_value_int(labels, i));
        else
            snprintf(class, sizeof class, "%.*s", size < LONGEST_KEY ? (int)size : LONGEST_KEY,
                     text);
        counted = count(classes, is_whole ? class : cli_printable(class), 1);
    }
    return counted;
}

static bool add_entries(json_t *columns, const char *name, const feed_value *ragged)
{
    bool added = true;
    for (size_t i = 0; added && i < feed_value_count(ragged); i++) {
        feed_value entry = feed_value_entry(ragged, i);
        added = add_shape(columns, name, &entry, 0, 1);
    }
    return added;
}

bool summary_add(json_t *summary, const feed_row *batch)
{
    int64_t size = feed_row_batch_size(batch), rows = size ? size : 1;
    for (size_t i = 0; i < feed_row_columns(batch); i++) {
        const feed_value *value = feed_row_value(batch, i);
        bool stacked = size && value->rank && value->shape[0] == size;
        json_t *columns = json_object_get(summary, "columns");
        if (feed_row_form(batch, i) == FEED_FORM_RAGGED
                ? !add_entries(columns, feed_row_name(batch, i), value)
                : !add_shape(columns, feed_row_name(batch, i), value, stacked, rows))
            return false;
    }
    const feed_value *labels = feed_row_find(batch, "label");
    if (!labels)
        labels = feed_row_find(batch, "cls");
    return count(summary, "rows", rows) &&
           (!labels || add_classes(json_object_get(summary, "classes"), labels, rows));
}

/* The place of a key when the counts are listed: the largest first, and equal ones by name. */
typedef struct {
    const char *key;
    int64_t rows;
} ranked;

static bool comes_before(ranked a, ranked b)
{
    return a.rows != b.rows ? a.rows > b.rows : strverscmp(a.key, b.key) < 0;
}

/* A label's class, where `names` has it. */
static const char *name_of(const char *key, const json_t *names)
{
    char *end;
    const char *name = json_string_value(json_array_get(names, strtoull(key, &end, 10)));
    return name && end > key && !*end ? name : key;
}

static void print_commonest(json_t *counts, size_t most, const json_t *names)
{
    ranked last = {"", INT64_MAX}, rarest = last;
    for (size_t shown = 0; shown < most && shown < json_object_size(counts); shown++) {
        ranked best = {"", -1}, own;
        json_t *number;
        json_object_foreach (counts, own.key, number) {
            own.rows = json_integer_value(number);
            if (comes_before(last, own) && comes_before(own, best))
                best = own;
            if (comes_before(rarest, own))
                rarest = own;
        }
        printf("%s%s (%" PRId64 ")", shown ? ", " : "", name_of(best.key, names), best.rows);
        last = best;
    }
    if (json_object_size(counts) > most)
        printf(", and %zu more, down to %s (%" PRId64 ")", json_object_size(counts) - most,
               name_of(rarest.key, names), rarest.rows);
    putchar('\n');
}

void summary_print(const json_t *summary)
{
    const char *name;
    json_t *shapes, *classes = json_object_get(summary, "classes");
    json_object_foreach (json_object_get(summary, "columns"), name, shapes) {
        printf("  %-12s ", name);
        print_commonest(shapes, SHAPES_SHOWN, NULL);
    }
    if (json_object_size(classes)) {
        printf("  %zu class%s: ", json_object_size(classes),
               json_object_size(classes) == 1 ? "" : "es");
        print_commonest(classes, CLASSES_SHOWN, json_object_get(summary, "class_names"));
    }
}
