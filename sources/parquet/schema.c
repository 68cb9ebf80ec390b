#include "sources/parquet/schema.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

enum { JULIAN_WIDTH = 12, MILLISECONDS = 3, MICROSECONDS = 6, NANOSECONDS = 9 };

/* A LogicalType, with its parameters. */
typedef struct {
    feed_pq_logical kind;
    int scale, bits;
    bool flag; /* of an integer: it is signed; of a time: it is in UTC */
} annotation;

typedef struct {
    int physical, length, repetition, scale;
    size_t children;
    feed_slice name;
    annotation logical;
} element;

/* What each ConvertedType of older writers stands for. */
static const annotation converted_types[] = {
    {FEED_PQ_STRING},
    {FEED_PQ_MAP},
    {FEED_PQ_MAP},
    {FEED_PQ_LIST},
    {FEED_PQ_ENUM},
    {FEED_PQ_DECIMAL},
    {FEED_PQ_DATE},
    {FEED_PQ_TIME, MILLISECONDS, .flag = true},
    {FEED_PQ_TIME, MICROSECONDS, .flag = true},
    {FEED_PQ_TIMESTAMP, MILLISECONDS, .flag = true},
    {FEED_PQ_TIMESTAMP, MICROSECONDS, .flag = true},
    {FEED_PQ_INTEGER, .bits = 8},
    {FEED_PQ_INTEGER, .bits = 16},
    {FEED_PQ_INTEGER, .bits = 32},
    {FEED_PQ_INTEGER, .bits = 64},
    {FEED_PQ_INTEGER, .bits = 8, .flag = true},
    {FEED_PQ_INTEGER, .bits = 16, .flag = true},
    {FEED_PQ_INTEGER, .bits = 32, .flag = true},
    {FEED_PQ_INTEGER, .bits = 64, .flag = true},
    {FEED_PQ_JSON},
};

static void read_parameters(feed_thrift *in, annotation *out)
{
    bool is_time = out->kind == FEED_PQ_TIME || out->kind == FEED_PQ_TIMESTAMP;
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (out->kind == FEED_PQ_DECIMAL && field.id == 1)
            out->scale = (int)feed_thrift_int(in, &field);
        else if (out->kind == FEED_PQ_INTEGER && field.id == 1)
            out->bits = (int)feed_thrift_int(in, &field);
        else if ((out->kind == FEED_PQ_INTEGER && field.id == 2) || (is_time && field.id == 1))
            out->flag = feed_thrift_bool(in, &field);
        else if (is_time && field.id == 2 && feed_thrift_enter(in, &field))
            for (feed_thrift_field unit = {0}; feed_thrift_next(in, &unit);)
                out->scale = unit.id == 1   ? MILLISECONDS
                             : unit.id == 2 ? MICROSECONDS
                                            : NANOSECONDS;
    }
}

static void read_logical(feed_thrift *in, annotation *out)
{
    for (feed_thrift_field field = {0};
         feed_thrift_next(in, &field) && feed_thrift_enter(in, &field);) {
        *out = (annotation){(feed_pq_logical)field.id};
        read_parameters(in, out);
    }
}

static void read_element(feed_thrift *in, element *out)
{
    uint64_t converted = FEED_COUNT(converted_types);
    *out = (element){.physical = FEED_UNSET, .name = feed_slice_of("", 0)};
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1)
            out->physical = (int)feed_thrift_int(in, &field);
        else if (field.id == 2)
            out->length = (int)feed_thrift_int(in, &field);
        else if (field.id == 3)
            out->repetition = (int)feed_thrift_int(in, &field);
        else if (field.id == 4)
            out->name = feed_thrift_binary(in, &field);
        else if (field.id == 5)
            out->children = feed_thrift_size(in, &field);
        else if (field.id == 6)
            converted = (uint64_t)feed_thrift_int(in, &field);
        else if (field.id == 7)
            out->scale = (int)feed_thrift_int(in, &field);
        else if (field.id == 10 && feed_thrift_enter(in, &field))
            read_logical(in, &out->logical);
    }
    if (!out->logical.kind && converted < FEED_COUNT(converted_types)) {
        out->logical = converted_types[converted];
        out->logical.scale = out->logical.kind == FEED_PQ_DECIMAL ? out->scale : out->logical.scale;
    }
}

static int fail_schema(void)
{
    return feed_fail(FEED_ERR_DATA, "the schema in its footer is damaged");
}

static void describe_integer(const annotation *logical, feed_node *leaf)
{
    int bits = 8 * (int)leaf->width;
    if (logical->kind == FEED_PQ_INTEGER && bits == 32 && logical->bits == 8)
        leaf->type = FEED_INT8;
    else if (logical->kind == FEED_PQ_INTEGER && bits == 32 && logical->bits == 16)
        leaf->type = FEED_INT16;
    else
        leaf->type = bits == 32 ? FEED_INT32 : FEED_INT64;
    if (logical->kind == FEED_PQ_INTEGER && !logical->flag)
        leaf->type--; /* each unsigned type comes just before its signed one */
    leaf->clock = logical->kind == FEED_PQ_DATE && bits == 32 ? FEED_DAYS
                  : logical->kind == FEED_PQ_TIME             ? FEED_TIME_OF_DAY
                  : logical->kind == FEED_PQ_TIMESTAMP        ? FEED_MOMENT
                                                              : FEED_NO_CLOCK;
    leaf->utc = leaf->clock == FEED_MOMENT && logical->flag;
}

/* An annotation that is unknown, or that does not fit the physical type, leaves that as it is. */
static int describe_leaf(const element *from, feed_node *leaf)
{
    static const size_t widths[] = {1, 4, 8, JULIAN_WIDTH, 4, 8, 0, 0};
    static const feed_type types[] = {[FEED_PQ_BOOLEAN] = FEED_BOOL,
                                      [FEED_PQ_FLOAT] = FEED_FLOAT32,
                                      [FEED_PQ_DOUBLE] = FEED_FLOAT64};
    int physical = leaf->layout = from->physical;
    if (physical > FEED_PQ_FIXED_BYTES || (physical == FEED_PQ_FIXED_BYTES && from->length < 1))
        return fail_schema();
    leaf->width = physical == FEED_PQ_FIXED_BYTES ? (size_t)from->length : widths[physical];
    leaf->scale = from->logical.scale;
    leaf->big_endian = physical >= FEED_PQ_BYTE_ARRAY;
    feed_pq_logical logical = from->logical.kind;
    bool is_integer = physical == FEED_PQ_INT32 || physical == FEED_PQ_INT64;

    if (logical == FEED_PQ_DECIMAL && (is_integer || physical >= FEED_PQ_BYTE_ARRAY)) {
        feed_node_set_kind(leaf, FEED_NODE_DECIMAL);
    } else if (is_integer) {
        describe_integer(&from->logical, leaf);
    } else if (physical == FEED_PQ_INT96) {
        feed_node_set_kind(leaf, FEED_NODE_JULIAN);
        leaf->clock = FEED_MOMENT;
        leaf->scale = NANOSECONDS;
    } else if (physical < FEED_PQ_BYTE_ARRAY) {
        leaf->type = types[physical];
    } else if (logical == FEED_PQ_FLOAT16 && leaf->width == 2) {
        leaf->type = FEED_FLOAT16;
    } else {
        feed_node_set_kind(leaf, logical == FEED_PQ_JSON ? FEED_NODE_JSON
                                 : logical == FEED_PQ_STRING || logical == FEED_PQ_ENUM
                                     ? FEED_NODE_TEXT
                                     : FEED_NODE_BYTES);
    }
    return FEED_OK;
}

typedef struct {
    const element *next, *end;
    size_t leaves;
} builder;

/* A node starts with its parent's levels. The elements of a list are defined one level deeper. */
static int begin_node(builder *self, feed_node *node, feed_slice name)
{
    const feed_node *parent = node->parent;
    node->defined = (uint8_t)(parent->defined + feed_node_is_list(parent));
    node->repeated = parent->repeated;
    node->first_leaf = self->leaves;
    return feed_node_set_name(node, name.at, feed_slice_size(name));
}

static int build_field(builder *self, feed_node *node);
static int build_value(builder *self, feed_node *node);

static int build_members(builder *self, feed_node *node, size_t count)
{
    if (count > (size_t)(self->end - self->next))
        return fail_schema();
    int status = feed_node_add_children(node, count);
    for (size_t i = 0; !status && i < count; i++)
        status = build_field(self, &node->children[i]);
    feed_node_finish_struct(node);
    node->leaf_count = self->leaves - node->first_leaf;
    return status;
}

/* The next element is the one that repeats. `wrapped`: it only holds the list's element. */
static int build_list(builder *self, feed_node *node, feed_node_kind kind, bool wrapped)
{
    feed_node_set_kind(node, kind);
    node->repeated++;
    int status = feed_node_add_children(node, 1);
    if (!status && wrapped) {
        self->next++;
        status = build_field(self, node->children);
    } else if (!status && !(status = begin_node(self, node->children, self->next->name))) {
        status = kind == FEED_NODE_MAP ? build_members(self, node->children, self->next++->children)
                                       : build_value(self, node->children);
    }
    node->leaf_count = self->leaves - node->first_leaf;
    return status;
}

/* The format's rules for the lists of older writers, whose repeated group is the element itself. */
static bool is_wrapper(const builder *self, const element *list)
{
    const element *repeated = self->next;
    size_t size = feed_slice_size(repeated->name), own = feed_slice_size(list->name);
    if (repeated->children != 1 || repeated + 1 == self->end ||
        repeated[1].repetition == FEED_PQ_REPEATED)
        return false;
    if (size == 5 && !memcmp(repeated->name.at, "array", 5))
        return false;
    return size != own + 6 || memcmp(repeated->name.at, list->name.at, own) != 0 ||
           memcmp(repeated->name.at + own, "_tuple", 6) != 0;
}

/* Takes the next element, whatever its repetition. */
static int build_value(builder *self, feed_node *node)
{
    const element *own = self->next++;
    if (!own->children) {
        node->leaf_count = 1;
        self->leaves++;
        return own->physical < 0 ? fail_schema() : describe_leaf(own, node);
    }
    bool holds_repeated =
        own->children == 1 && self->next < self->end && self->next->repetition == FEED_PQ_REPEATED;
    if (holds_repeated && own->logical.kind == FEED_PQ_MAP && self->next->children == 2)
        return build_list(self, node, FEED_NODE_MAP, false);
    if (holds_repeated && (own->logical.kind == FEED_PQ_LIST || own->logical.kind == FEED_PQ_MAP))
        return build_list(self, node, FEED_NODE_LIST, is_wrapper(self, own));
    return build_members(self, node, own->children);
}

static int build_field(builder *self, feed_node *node)
{
    if (self->next == self->end)
        return fail_schema();
    int status = begin_node(self, node, self->next->name);
    if (status)
        return status;
    if (self->next->repetition == FEED_PQ_REPEATED)
        return build_list(self, node, FEED_NODE_LIST, false);
    node->defined += self->next->repetition == FEED_PQ_OPTIONAL;
    return build_value(self, node);
}

int feed_pq_schema_read(feed_thrift *in, size_t count, feed_node *root)
{
    if (count > FEED_SCHEMA_MAX_NODES)
        return feed_fail(FEED_ERR_DATA, "there are more columns than the limit of %d",
                         FEED_SCHEMA_MAX_NODES);
    element *elements = calloc(count + 1, sizeof *elements);
    if (!elements)
        return feed_fail_nomem();
    for (size_t i = 0; i < count; i++)
        read_element(in, &elements[i]);
    builder self = {elements + 1, elements + count};
    int status =
        in->failed || !count ? fail_schema() : build_members(&self, root, elements[0].children);
    if (!status && self.next != self.end)
        status = fail_schema();
    free(elements);
    return status;
}

void feed_pq_schema_leaves(const feed_node *root, const feed_node **leaves)
{
    if (feed_node_is_leaf(root))
        leaves[root->first_leaf] = root;
    for (size_t i = 0; i < root->child_count; i++)
        feed_pq_schema_leaves(&root->children[i], leaves);
}
