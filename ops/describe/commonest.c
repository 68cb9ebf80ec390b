#include "ops/describe/commonest.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

static int ascending(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static int find_median_credit(const feed_commonest *commonest, int64_t *median)
{
    size_t count = commonest->table.count, ones = 0;
    for (size_t i = 0; i < count; i++)
        ones += commonest->values[i].credit == 1;
    *median = 1;
    if (2 * ones >= count) /* as in any column of ids or prose, which this spares the sort */
        return FEED_OK;
    int64_t *credits = malloc(count * sizeof *credits);
    if (!credits)
        return feed_fail_nomem();
    for (size_t i = 0; i < count; i++)
        credits[i] = commonest->values[i].credit;
    qsort(credits, count, sizeof *credits, ascending);
    *median = credits[count / 2];
    free(credits);
    return FEED_OK;
}

static int forget_rarer_half(feed_commonest *commonest)
{
    int64_t median;
    int status = find_median_credit(commonest, &median);
    feed_table kept = {0};
    for (const feed_table_entry *entry = NULL;
         !status && (entry = feed_table_next(&commonest->table, entry));) {
        feed_common_value value = commonest->values[entry->value];
        if ((value.credit -= median) <= 0)
            continue;
        commonest->values[kept.count] = value;
        status = feed_table_set(&kept, entry->key, entry->size, (uint32_t)kept.count);
    }
    feed_table_destroy(&commonest->table);
    commonest->table = kept;
    commonest->has_forgotten = true;
    return status;
}

int feed_commonest_add(feed_commonest *commonest, const char *key, size_t size)
{
    feed_table_entry *entry;
    int status = feed_table_enter(&commonest->table, key, size, &entry);
    if (status)
        return status;
    size_t count = commonest->table.count;
    if (entry->value == FEED_ABSENT) {
        if (FEED_RESERVE(commonest->values, commonest->capacity, count))
            return FEED_ERR_NOMEM;
        entry->value = (uint32_t)count - 1;
        commonest->values[entry->value] = (feed_common_value){0};
    }
    commonest->values[entry->value].count++;
    commonest->values[entry->value].credit++;
    return count > FEED_COMMONEST_KEPT ? forget_rarer_half(commonest) : FEED_OK;
}

static int commonest_first(const void *first, const void *second)
{
    const feed_common_value *a = first, *b = second;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->entry->value > b->entry->value) - (a->entry->value < b->entry->value);
}

void feed_commonest_rank(feed_commonest *commonest)
{
    const feed_table *table = &commonest->table;
    for (const feed_table_entry *entry = NULL; (entry = feed_table_next(table, entry));)
        commonest->values[entry->value].entry = entry;
    if (table->count)
        qsort(commonest->values, table->count, sizeof *commonest->values, commonest_first);
}

void feed_commonest_destroy(feed_commonest *commonest)
{
    feed_table_destroy(&commonest->table);
    free(commonest->values);
}
