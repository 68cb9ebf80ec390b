/* The schema is a FlatBuffer in base64, which is read in place. The numbers of the members are
 * those of Arrow's Message.fbs and Schema.fbs. Whatever lies beyond the end reads as 0. */
#include "sources/tables/durations.h"

enum { PREFIX = 8, MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1 };
enum { FIELD_KIND = 2, FIELD_TYPE = 3, FIELD_CHILDREN = 5 };
enum { DURATION = 18, DURATION_UNIT = 0, MILLISECONDS = 1 };

typedef struct {
    feed_slice text;
    feed_node *root;
    size_t leaves, fields; /* so far */
} reader;

static unsigned sextet(const reader *self, uint64_t at)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *digit = at < feed_slice_size(self->text)
                            ? memchr(digits, self->text.at[at], sizeof digits - 1)
                            : NULL;
    return digit ? (unsigned)(digit - digits) : 0;
}

static uint32_t number_at(const reader *self, uint32_t at, unsigned size)
{
    uint32_t number = 0;
    while (size--) {
        uint64_t bit = 8 * ((uint64_t)at + size);
        unsigned pair = sextet(self, bit / 6) << 6 | sextet(self, bit / 6 + 1);
        number = number << 8 | (pair >> (4 - bit % 6) & 0xff);
    }
    return number;
}

static uint32_t follow(const reader *self, uint32_t at)
{
    return at ? at + number_at(self, at, 4) : 0;
}

/* Where a table has a member, or 0 if it has its default. */
static uint32_t member(const reader *self, uint32_t table, unsigned index)
{
    uint32_t offsets = table - number_at(self, table, 4), place = 4 + 2 * index;
    uint32_t offset =
        table && place < number_at(self, offsets, 2) ? number_at(self, offsets + place, 2) : 0;
    return offset ? table + offset : 0;
}

static feed_node *find_leaf(feed_node *node, size_t leaf)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (leaf - node->children[i].first_leaf < node->children[i].leaf_count)
            return find_leaf(&node->children[i], leaf);
    return node;
}

static void mark_leaf(reader *self, uint32_t field)
{
    size_t index = self->leaves++;
    uint32_t kind = member(self, field, FIELD_KIND);
    if (!kind || number_at(self, kind, 1) != DURATION)
        return;
    feed_node *leaf = find_leaf(self->root, index);
    uint32_t unit = member(self, follow(self, member(self, field, FIELD_TYPE)), DURATION_UNIT);
    if (leaf->kind == FEED_NODE_NUMBER && !leaf->clock) {
        leaf->clock = FEED_DURATION;
        leaf->scale = 3 * (int)(unit ? number_at(self, unit, 1) : MILLISECONDS);
    }
}

/* Arrow's fields without children are Parquet's leaves, in the same order. Returns their count. */
static uint32_t mark_fields(reader *self, uint32_t list, int depth)
{
    uint32_t count = list && depth < FEED_SCHEMA_MAX_DEPTH ? number_at(self, list, 4) : 0;
    for (uint32_t i = 0; i < count && self->fields++ < FEED_SCHEMA_MAX_NODES; i++) {
        uint32_t field = follow(self, list + 4 + 4 * i);
        if (!mark_fields(self, follow(self, member(self, field, FIELD_CHILDREN)), depth + 1))
            mark_leaf(self, field);
    }
    return count;
}

void feed_mark_durations(feed_node *root, feed_slice base64)
{
    reader self = {base64, root};
    uint32_t schema = follow(&self, member(&self, follow(&self, PREFIX), MESSAGE_HEADER));
    mark_fields(&self, follow(&self, member(&self, schema, SCHEMA_FIELDS)), 0);
}
