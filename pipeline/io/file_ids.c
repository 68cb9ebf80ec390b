#include "pipeline/io/file_ids.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "pipeline/base/url.h"

bool feed_file_identify(const char *path, feed_file_id *id)
{
    struct stat facts;
    if (feed_url_scheme_size(path)) {
        *id = (feed_file_id){UINT64_MAX, feed_hash_string(0, path)};
        return true;
    }
    if (stat(path, &facts) || !S_ISREG(facts.st_mode))
        return false;
    *id = (feed_file_id){facts.st_dev, facts.st_ino};
    return true;
}

static int compare(const void *first, const void *second)
{
    const feed_file_id *a = first, *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static int insert(feed_file_ids *set, feed_file_id id)
{
    if (FEED_RESERVE(set->items, set->capacity, set->count + 1))
        return FEED_ERR_NOMEM;
    size_t at = set->count++;
    for (; at && compare(&set->items[at - 1], &id) > 0; at--)
        set->items[at] = set->items[at - 1];
    set->items[at] = id;
    return FEED_OK;
}

int feed_file_ids_add(feed_file_ids *set, const char *path)
{
    feed_file_id id;
    return feed_file_identify(path, &id) ? insert(set, id) : FEED_OK;
}

int feed_file_ids_add_all(feed_file_ids *set, const feed_file_ids *others)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < others->count; i++)
        status = insert(set, others->items[i]);
    return status;
}

bool feed_file_ids_has(const feed_file_ids *set, feed_file_id id)
{
    return set->count && bsearch(&id, set->items, set->count, sizeof id, compare);
}

void feed_file_ids_free(feed_file_ids *set)
{
    free(set->items);
    *set = (feed_file_ids){0};
}
