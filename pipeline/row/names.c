#include "pipeline/row/names.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/error.h"
#include "pipeline/base/utf8.h"

void feed_names_init(feed_names *names)
{
    memset(names, 0, sizeof *names);
    pthread_mutex_init(&names->lock, NULL);
}

void feed_names_destroy(feed_names *names)
{
    for (size_t i = 0; i < FEED_NAME_BUCKETS; i++) {
        for (feed_name *name = names->buckets[i], *next; name; name = next) {
            next = name->next;
            free(name);
        }
    }
    pthread_mutex_destroy(&names->lock);
}

static int add(feed_names *names, feed_name **bucket, const char *text, size_t size)
{
    if (size > FEED_MAX_NAME_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "a column's name has %zu bytes, and the limit is %d",
                         size, FEED_MAX_NAME_BYTES);
    if (memchr(text, '\0', size) || feed_utf8_valid_prefix(text, size) < size)
        return feed_fail(FEED_ERR_BAD_ROW, "the column name '%.*s' is not UTF-8 text", (int)size,
                         text);
    if (names->count == FEED_MAX_NAMES)
        return feed_fail(FEED_ERR_DATA, "the data has more than %d different column names",
                         FEED_MAX_NAMES);
    feed_name *name = calloc(1, sizeof *name + size + 1);
    if (!name)
        return feed_fail_nomem();
    name->next = *bucket;
    name->size = size;
    memcpy(name->text, text, size);
    *bucket = name;
    names->count++;
    return FEED_OK;
}

int feed_names_keep(feed_names *names, const char *text, size_t size, uint64_t hash,
                    const feed_name **name)
{
    feed_name **bucket = &names->buckets[hash % FEED_NAME_BUCKETS];
    pthread_mutex_lock(&names->lock);
    const feed_name *found = *bucket;
    while (found && (found->size != size || memcmp(found->text, text, size) != 0))
        found = found->next;
    int status = found ? FEED_OK : add(names, bucket, text, size);
    *name = found ? found : *bucket;
    pthread_mutex_unlock(&names->lock);
    return status;
}
