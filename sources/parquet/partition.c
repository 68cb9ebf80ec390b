#include "sources/parquet/partition.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"

static const char null_value[] = "__HIVE_DEFAULT_PARTITION__";

/* Undoes percent-encoding in place; false if the result is no text. */
static bool decode(char *text)
{
    size_t size = 0;
    for (const char *at = text; *at; size++) {
        bool escaped =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        text[size] = (char)(escaped ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += escaped ? 3 : 1;
    }
    text[size] = '\0';
    return strlen(text) == size && feed_utf8_valid_prefix(text, size) == size;
}

/* Where the run of folders begins, or else the file's own name. */
static const char *find_run(const char *path)
{
    const char *run = path;
    for (const char *at = path, *end; (end = strchr(at, '/')); at = end + 1)
        if (end > at && (*at == '=' || !memchr(at, '=', (size_t)(end - at))))
            run = end + 1;
    return run;
}

int feed_pq_partition_read(feed_pq_partition *partition, const char *path)
{
    feed_table_constants *constants = &partition->constants;
    if (!(partition->text = strdup(find_run(path))))
        return feed_fail_nomem();
    for (char *name = partition->text, *end; (end = strchr(name, '/')); name = end + 1) {
        *end = '\0';
        char *value = strchr(name, '=');
        if (!value) /* a doubled slash */
            continue;
        *value++ = '\0';
        if (!decode(name) || !decode(value))
            return feed_fail(FEED_ERR_DATA,
                             "a folder named NAME=VALUE is a column, and one of them is not UTF-8 "
                             "text; rename it");
        if (FEED_RESERVE(constants->items, constants->capacity, constants->count + 1))
            return FEED_ERR_NOMEM;
        constants->items[constants->count++] =
            (feed_table_constant){name, strcmp(value, null_value) ? value : NULL};
    }
    return FEED_OK;
}

void feed_pq_partition_free(feed_pq_partition *partition)
{
    free(partition->constants.items);
    free(partition->text);
}
