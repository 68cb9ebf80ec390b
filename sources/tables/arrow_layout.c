#include "sources/tables/arrow_layout.h"

#include <stdlib.h>

/* A node's `layout`. Its `width` is the size of an element or of an offset, or the length of a
 * fixed list, and `defined` is the size of an index into its dictionary, or 0. */
enum { NULLS, BITS, FIXED, OFFSETS, VIEWS, MEMBERS };

enum { VIEW_SIZE = 16, MOST_INSIDE_A_VIEW = 12 };

static const struct {
    const char *format; /* or how it begins, if that ends with a colon */
    feed_node_kind kind;
    int layout;
    size_t width;
    feed_type type;
    feed_clock clock;
    int scale;
} formats[] = {
    {"n", FEED_NODE_TEXT, NULLS},
    {"b", FEED_NODE_NUMBER, BITS, 1, FEED_BOOL},
    {"c", FEED_NODE_NUMBER, FIXED, 1, FEED_INT8},
    {"C", FEED_NODE_NUMBER, FIXED, 1, FEED_UINT8},
    {"s", FEED_NODE_NUMBER, FIXED, 2, FEED_INT16},
    {"S", FEED_NODE_NUMBER, FIXED, 2, FEED_UINT16},
    {"i", FEED_NODE_NUMBER, FIXED, 4, FEED_INT32},
    {"I", FEED_NODE_NUMBER, FIXED, 4, FEED_UINT32},
    {"l", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64},
    {"L", FEED_NODE_NUMBER, FIXED, 8, FEED_UINT64},
    {"e", FEED_NODE_NUMBER, FIXED, 2, FEED_FLOAT16},
    {"f", FEED_NODE_NUMBER, FIXED, 4, FEED_FLOAT32},
    {"g", FEED_NODE_NUMBER, FIXED, 8, FEED_FLOAT64},
    {"z", FEED_NODE_BYTES, OFFSETS, 4},
    {"Z", FEED_NODE_BYTES, OFFSETS, 8},
    {"vz", FEED_NODE_BYTES, VIEWS},
    {"w:", FEED_NODE_BYTES, FIXED},
    {"u", FEED_NODE_TEXT, OFFSETS, 4},
    {"U", FEED_NODE_TEXT, OFFSETS, 8},
    {"vu", FEED_NODE_TEXT, VIEWS},
    {"d:", FEED_NODE_DECIMAL, FIXED, 16},
    {"tdD", FEED_NODE_NUMBER, FIXED, 4, FEED_INT32, FEED_DAYS},
    {"tdm", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_MOMENT, 3},
    {"tts", FEED_NODE_NUMBER, FIXED, 4, FEED_INT32, FEED_TIME_OF_DAY},
    {"ttm", FEED_NODE_NUMBER, FIXED, 4, FEED_INT32, FEED_TIME_OF_DAY, 3},
    {"ttu", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_TIME_OF_DAY, 6},
    {"ttn", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_TIME_OF_DAY, 9},
    {"tss:", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_MOMENT},
    {"tsm:", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_MOMENT, 3},
    {"tsu:", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_MOMENT, 6},
    {"tsn:", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64, FEED_MOMENT, 9},
    {"tDs", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64},
    {"tDm", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64},
    {"tDu", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64},
    {"tDn", FEED_NODE_NUMBER, FIXED, 8, FEED_INT64},
    {"+l", FEED_NODE_LIST, OFFSETS, 4},
    {"+L", FEED_NODE_LIST, OFFSETS, 8},
    {"+vl", FEED_NODE_LIST, VIEWS, 4},
    {"+vL", FEED_NODE_LIST, VIEWS, 8},
    {"+w:", FEED_NODE_LIST, FIXED},
    {"+m", FEED_NODE_MAP, OFFSETS, 4},
    {"+s", FEED_NODE_STRUCT, MEMBERS},
};

static feed_slice take_sized(const char **next)
{
    feed_slice text = feed_slice_of(*next + 4, feed_little_endian(*next, 4));
    *next = text.end;
    return text;
}

feed_slice feed_arrow_metadata(const feed_arrow_schema *schema, const char *key)
{
    const char *next = schema->metadata ? schema->metadata + 4 : NULL;
    for (uint64_t pairs = next ? feed_little_endian(schema->metadata, 4) : 0; pairs; pairs--) {
        feed_slice name = take_sized(&next), value = take_sized(&next);
        if (feed_slice_is(name, key))
            return value;
    }
    return (feed_slice){0};
}

/* What follows the colon: "precision,scale[,bits]", a time zone, or a size. */
static void read_parameters(const char *text, feed_node *node)
{
    char *rest;
    size_t first = strtoul(text, &rest, 10);
    if (node->kind == FEED_NODE_DECIMAL) {
        node->scale = *rest ? (int)strtol(rest + 1, &rest, 10) : 0;
        node->width = *rest ? strtoul(rest + 1, NULL, 10) / 8 : node->width;
    } else if (node->clock) {
        node->utc = *text;
    } else {
        node->width = first;
    }
}

static void read_format(const char *format, feed_node *node)
{
    const char *colon = strchr(format, ':');
    size_t size = colon ? (size_t)(colon + 1 - format) : strlen(format);
    feed_node_set_kind(node, FEED_NODE_UNKNOWN);
    for (size_t i = 0; i < FEED_COUNT(formats); i++) {
        if (!feed_slice_is(feed_slice_of(format, size), formats[i].format))
            continue;
        feed_node_set_kind(node, formats[i].kind);
        node->type = node->kind == FEED_NODE_NUMBER ? formats[i].type : node->type;
        node->layout = formats[i].layout;
        node->width = formats[i].width;
        node->clock = formats[i].clock;
        node->scale = formats[i].scale;
        if (colon)
            read_parameters(colon + 1, node);
    }
}

int feed_arrow_describe(const feed_arrow_schema *schema, feed_node *node)
{
    const char *name = schema->name ? schema->name : "";
    int status = feed_node_set_name(node, name, strlen(name));
    if (schema->dictionary) {
        read_format(schema->format, node);
        node->defined = (uint8_t)node->width;
        schema = schema->dictionary;
    }
    read_format(schema->dictionary ? "" : schema->format, node);
    if (node->kind == FEED_NODE_TEXT &&
        feed_slice_is(feed_arrow_metadata(schema, "ARROW:extension:name"), "arrow.json"))
        node->kind = FEED_NODE_JSON;
    if (status || feed_node_is_leaf(node))
        return status;
    if (feed_node_is_list(node) && schema->n_children != 1)
        return feed_fail(FEED_ERR_INVALID, "the list '%s' has no type for its elements", name);
    status = feed_node_add_children(node, (size_t)schema->n_children);
    for (size_t i = 0; !status && i < node->child_count; i++)
        status = feed_arrow_describe(schema->children[i], &node->children[i]);
    if (!status && node->kind == FEED_NODE_STRUCT)
        feed_node_finish_struct(node);
    return status;
}

/* One element of an array, whose own offset is counted in. */
typedef struct {
    const feed_arrow_array *array;
    size_t at;
} element;

static bool bit_of(const void *bits, size_t at)
{
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

static size_t number_in(const void *buffer, size_t at, size_t width)
{
    const char *bytes = (const char *)buffer + at * width;
    return width == 4 ? feed_little_endian(bytes, 4) : feed_little_endian(bytes, width);
}

static bool may_have_nulls(const feed_arrow_array *array)
{
    return array->null_count && array->buffers[0];
}

/* Goes through the dictionary, if there is one; false for a null. */
static bool find(const feed_node *node, const feed_arrow_array *array, size_t index, element *out)
{
    if (node->layout == NULLS)
        return false;
    *out = (element){array, index + (size_t)array->offset};
    if (may_have_nulls(array) && !bit_of(array->buffers[0], out->at))
        return false;
    return !array->dictionary ||
           find(node, array->dictionary, number_in(array->buffers[1], out->at, node->defined), out);
}

/* Where the bytes of a string, or the elements of a list, begin. */
static size_t find_range(const feed_node *node, element own, size_t *count)
{
    const void **buffers = own.array->buffers;
    if (node->layout == FIXED)
        return own.at * (*count = node->width);
    size_t first = number_in(buffers[1], own.at, node->width);
    *count = node->layout == VIEWS ? number_in(buffers[2], own.at, node->width)
                                   : number_in(buffers[1], own.at + 1, node->width) - first;
    return first;
}

static int read_leaf(const feed_node *node, element own, feed_cell *cell)
{
    static const bool bools[] = {false, true};
    const void **buffers = own.array->buffers;
    size_t size;
    if (node->layout == BITS)
        return feed_cell_add(cell, node, &bools[bit_of(buffers[1], own.at)], 1);
    if (node->layout == VIEWS) {
        const char *view = (const char *)buffers[1] + own.at * VIEW_SIZE, *data = view + 4;
        if ((size = number_in(view, 0, 4)) > MOST_INSIDE_A_VIEW)
            data = (const char *)buffers[2 + number_in(view, 2, 4)] + number_in(view, 3, 4);
        return feed_cell_add(cell, node, data, size);
    }
    size_t first = find_range(node, own, &size);
    const char *data = size ? (const char *)buffers[node->layout == FIXED ? 1 : 2] + first : "";
    return feed_cell_add(cell, node, data, node->kind == FEED_NODE_NUMBER ? 1 : size);
}

static int read_value(const feed_node *node, const feed_arrow_array *array, size_t index,
                      feed_cell *cell);

static int read_list(const feed_node *node, element own, feed_cell *cell)
{
    const feed_node *inner = node->children;
    const feed_arrow_array *values = own.array->children[0];
    size_t count, first = find_range(node, own, &count);
    int status = feed_cell_add(cell, node, NULL, count);
    if (!status && count && inner->kind == FEED_NODE_NUMBER && inner->layout == FIXED &&
        !values->dictionary && !may_have_nulls(values)) {
        size_t start = (first + (size_t)values->offset) * inner->width;
        return feed_cell_add(cell, inner, (const char *)values->buffers[1] + start, count);
    }
    for (size_t i = 0; !status && i < count; i++)
        status = read_value(inner, values, first + i, cell);
    return status;
}

static int read_value(const feed_node *node, const feed_arrow_array *array, size_t index,
                      feed_cell *cell)
{
    element own;
    if (!find(node, array, index, &own))
        return feed_cell_add(cell, NULL, NULL, 0);
    if (feed_node_is_leaf(node))
        return read_leaf(node, own, cell);
    if (feed_node_is_list(node))
        return read_list(node, own, cell);
    int status = feed_cell_add(cell, node, NULL, 0);
    for (size_t i = 0; !status && i < node->child_count; i++)
        status = read_value(&node->children[i], own.array->children[i], own.at, cell);
    return status;
}

/* Leads from a batch down to the array of a node, through the structs above it. */
static bool descend(const feed_node *node, const feed_arrow_array **array, size_t *index)
{
    const feed_node *parent = node->parent;
    element above;
    if (!parent)
        return true;
    if (!descend(parent, array, index) || !find(parent, *array, *index, &above))
        return false;
    *array = above.array->children[node - parent->children];
    *index = above.at;
    return true;
}

int feed_arrow_read(const feed_arrow_array *batch, const feed_node *node, int64_t row,
                    feed_cell *cell)
{
    size_t index = (size_t)row;
    return descend(node, &batch, &index) ? read_value(node, batch, index, cell) : FEED_OK;
}
