/* A JSON file that is one object with long lists, of which only one item is in memory at a time. */
#ifndef FEED_SOURCES_COCO_DOCUMENT_H
#define FEED_SOURCES_COCO_DOCUMENT_H

#include "pipeline/base/json_scan.h"
#include "pipeline/io/store.h"

/* A member of the document whose items are wanted. `item` is not checked yet, and lasts for the
 * call. A failure gets the item's place in front. */
typedef struct {
    const char *name;
    int (*visit)(void *user, feed_json *item);
} feed_json_list;

/* `lists` ends with a NULL name. Other members are passed over. Damage is FEED_ERR_DATA. */
int feed_json_document_read(feed_store *store, const char *path, const char *encoding,
                            const feed_json_list *lists, void *user);

/* Checks an object, and gives the members of these names, which end with NULL. One that is absent
 * or null has no text.
 */
int feed_json_members(feed_json *json, const char *const *names, feed_json_value *values);

/* True for a number of rank 0, or for even lists of them of a higher rank. */
static inline bool feed_json_is_numbers(const feed_json_value *value, int rank)
{
    return value->text && value->rank == rank &&
           !(value->kinds & ~(unsigned)(FEED_JSON_INTEGER | FEED_JSON_REAL));
}

/* The next number in a value for which that is true. */
int feed_json_next_number(feed_json *json, feed_type type, void *number);

#endif
