#include "pipeline/graph/classes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool names_column(const feed_config *config, const char *column)
{
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(config->entry, i)); i++) {
        void *field = (char *)config->values + option->offset;
        feed_texts texts = {0};
        if (option->type == FEED_OPT_TEXTS)
            texts = *(const feed_texts *)field;
        else if (option->type == FEED_OPT_TEXT && *(char **)field)
            texts = (feed_texts){field, 1};
        if (feed_texts_have(&texts, column))
            return true;
    }
    return false;
}

const feed_transform *feed_transforms_touching(feed_transform *const *ops, size_t count,
                                               const char *column)
{
    const feed_transform *found = NULL;
    for (size_t i = 0; !found && i < count; i++) {
        const feed_transform *op = ops[i];
        found = op->def->entry.takes == FEED_TAKES_PROGRAM || names_column(&op->config, column)
                    ? op
                    : feed_transforms_touching(op->ops, op->op_count, column);
    }
    return found;
}

void feed_classes_follow(feed_classes *classes, feed_transform *const *ops, size_t count)
{
    if (!classes->column || classes->changed_by)
        return;
    const feed_transform *op = feed_transforms_touching(ops, count, classes->column);
    classes->changed_by = op ? op->name : NULL;
}

bool feed_class_names_equal(const feed_texts *a, const feed_texts *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

typedef struct {
    char *name;
    size_t place;
} placed_name;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const placed_name *)a)->name, ((const placed_name *)b)->name);
}

static int by_place(const void *a, const void *b)
{
    size_t first = ((const placed_name *)a)->place, second = ((const placed_name *)b)->place;
    return (first > second) - (first < second);
}

static int by_name_and_place(const void *a, const void *b)
{
    int order = by_name(a, b);
    return order ? order : by_place(a, b);
}

/* Each name of the lists, sorted, with the place where it first comes. NULL when out of memory. */
static placed_name *sort_names(const feed_texts *lists, size_t list_count, size_t *count)
{
    size_t all = 0;
    for (size_t i = 0; i < list_count; i++)
        all += lists[i].count;
    placed_name *names = calloc(all + 1, sizeof *names);
    if (!names)
        return NULL;
    all = 0;
    for (size_t i = 0; i < list_count; i++) {
        if (i && feed_class_names_equal(&lists[i], &lists[i - 1]))
            continue;
        for (size_t k = 0; k < lists[i].count; k++, all++)
            names[all] = (placed_name){lists[i].items[k], all};
    }
    qsort(names, all, sizeof *names, by_name_and_place);
    *count = 0;
    for (size_t i = 0; i < all; i++)
        if (!*count || by_name(&names[i], &names[*count - 1]))
            names[(*count)++] = names[i];
    return names;
}

static bool all_sorted(const feed_texts *lists, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 1; k < lists[i].count; k++)
            if (strcmp(lists[i].items[k - 1], lists[i].items[k]) > 0)
                return false;
    return true;
}

int feed_class_names_merge(const feed_texts *lists, size_t count, feed_texts *merged)
{
    size_t found = 0;
    placed_name *names = sort_names(lists, count, &found);
    *merged = (feed_texts){0};
    if (!names)
        return feed_fail_nomem();
    merged->items = calloc(found + 1, sizeof *merged->items);
    if (merged->items && !all_sorted(lists, count))
        qsort(names, found, sizeof *names, by_place);
    for (; merged->items && merged->count < found; merged->count++)
        merged->items[merged->count] = names[merged->count].name;
    free(names);
    return merged->items ? FEED_OK : feed_fail_nomem();
}

int feed_class_names_match(const feed_texts *from, const feed_texts *to, int64_t **labels)
{
    *labels = NULL;
    if (from->count <= to->count &&
        feed_class_names_equal(from, &(feed_texts){to->items, from->count}))
        return FEED_OK;
    size_t count = 0;
    placed_name *sorted = sort_names(to, 1, &count);
    *labels = sorted ? calloc(from->count + 1, sizeof **labels) : NULL;
    for (size_t i = 0; *labels && i < from->count; i++) {
        const placed_name *found =
            bsearch(&(placed_name){from->items[i]}, sorted, count, sizeof *sorted, by_name);
        (*labels)[i] = found ? (int64_t)found->place : -1;
    }
    free(sorted);
    return *labels ? FEED_OK : feed_fail_nomem();
}

int feed_row_relabel(feed_row *row, const feed_classes *classes, const int64_t *labels,
                     feed_work *work)
{
    feed_column *column = labels && classes->column ? feed_row_column(row, classes->column) : NULL;
    if (!column)
        return FEED_OK;
    if (column->value.type != FEED_INT64)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, where int64 labels were expected",
                         column->name, feed_value_describe(&column->value).text);
    feed_value matched = column->value;
    int status = feed_work_allocate(work, &matched);
    if (status)
        return status;
    for (size_t i = 0; i < matched.size / sizeof(int64_t); i++) {
        int64_t label;
        memcpy(&label, (const char *)column->value.data + i * sizeof label, sizeof label);
        if (label < 0 || (uint64_t)label >= classes->names.count) {
            feed_buffer_unref(matched.buffer);
            return feed_fail(FEED_ERR_DATA, "column '%s' has label %" PRId64 ", of %zu classes",
                             column->name, label, classes->names.count);
        }
        ((int64_t *)matched.data)[i] = labels[label];
    }
    return feed_row_put(row, column->name, &matched);
}
