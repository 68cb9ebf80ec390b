#include "sources/tables/columns.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

enum { MOST_LISTED = 40 };

typedef struct {
    feed_table_columns *columns;
    const feed_table_constants *constants;
    const feed_fields *fields;
} choice;

static void write_name(const feed_node *node, feed_text *out)
{
    if (node->parent->parent) {
        write_name(node->parent, out);
        feed_text_add(out, ".");
    }
    feed_text_add(out, "%s", node->name);
}

static bool is_supported(const feed_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (!is_supported(&node->children[i]))
            return false;
    return node->kind != FEED_NODE_UNKNOWN;
}

static int check_column(feed_table_column *column)
{
    if (strlen(column->name) > FEED_MAX_NAME_BYTES)
        return feed_fail(FEED_ERR_DATA, "a column's name is longer than the limit of %d bytes",
                         FEED_MAX_NAME_BYTES);
    if (!column->node)
        return FEED_OK;
    if (!is_supported(column->node))
        return feed_fail(FEED_ERR_DATA,
                         "the column '%s' holds unions, intervals, run-end encoding or a library's "
                         "own type, such as Int128, which are "
                         "not supported; convert it, or leave it out with `columns`",
                         column->name);
    const feed_node *leaf = column->node;
    for (; leaf->kind == FEED_NODE_LIST; leaf = leaf->children)
        column->rank++;
    if (leaf->type == FEED_BYTES && feed_field_is_number(&column->field))
        return feed_fail(FEED_ERR_INVALID, "types: '%s' holds bytes, which are no numbers",
                         column->name);
    int most_axes = feed_type_is_string(leaf->type) ? 1 : FEED_MAX_RANK;
    if ((feed_node_is_leaf(leaf) || leaf->kind == FEED_NODE_FILE) && column->rank <= most_axes &&
        !column->field.json)
        column->leaf = leaf;
    return FEED_OK;
}

/* Takes over the name. */
static int add_column(const choice *self, const feed_node *node, char *name)
{
    feed_table_columns *columns = self->columns;
    if (!name || FEED_RESERVE(columns->items, columns->capacity, columns->count + 1)) {
        free(name);
        return feed_fail_nomem();
    }
    feed_table_column *column = &columns->items[columns->count++];
    *column = (feed_table_column){name, node, .field = *feed_fields_find(self->fields, name)};
    return check_column(column);
}

/* Its value becomes the fill of a column that the table lacks. */
static int add_constant(const choice *self, const feed_table_constant *constant)
{
    int status = add_column(self, NULL, strdup(constant->name));
    if (status || !constant->value)
        return status;
    feed_field *field = &self->columns->items[self->columns->count - 1].field;
    field->type = field->type == FEED_UNSET ? FEED_TEXT : field->type;
    field->fill = constant->value;
    if (feed_field_is_number(field) &&
        feed_numeral_option((feed_type)field->type, field->fill, &(uint64_t){0}))
        return feed_fail_at(FEED_ERR_INVALID, "types: %s", constant->name);
    return FEED_OK;
}

/* A struct gives its members, unless it is to be JSON. */
static int add_node(const choice *self, const feed_node *node)
{
    feed_text written = {0};
    char *name = NULL;
    write_name(node, &written);
    int status = feed_text_finish(&written, &name);
    if (status)
        return status;
    if (node->kind != FEED_NODE_STRUCT || feed_fields_find(self->fields, name)->json)
        return add_column(self, node, name);
    free(name);
    for (size_t i = 0; !status && i < node->child_count; i++)
        status = add_node(self, &node->children[i]);
    return status;
}

/* A name may itself have dots in it. */
static const feed_node *find_node(const feed_node *parent, const char *name)
{
    const feed_node *found = NULL;
    for (size_t i = 0; !found && i < parent->child_count; i++) {
        const feed_node *node = &parent->children[i];
        size_t size = strlen(node->name);
        if (strncmp(node->name, name, size) != 0)
            continue;
        if (!name[size])
            found = node;
        else if (name[size] == '.' && !feed_node_is_list(node))
            found = find_node(node, name + size + 1);
    }
    return found;
}

static int fail_missing(const feed_node *schema, const char *option, const char *name)
{
    feed_text known = {0};
    for (size_t i = 0; i < FEED_MIN(schema->child_count, MOST_LISTED); i++)
        feed_text_add(&known, "%s%s", i ? ", " : "", schema->children[i].name);
    feed_error_format("%s: there is no column '%s'; the table has %s%s", option, name,
                      feed_text_get(&known), schema->child_count > MOST_LISTED ? " and more" : "");
    feed_text_free(&known);
    return FEED_ERR_INVALID;
}

static int add_named(const choice *self, const feed_node *schema, const char *option,
                     const char *name)
{
    const feed_node *node = find_node(schema, name);
    if (node)
        return add_node(self, node);
    for (size_t i = 0; i < self->constants->count; i++)
        if (!strcmp(self->constants->items[i].name, name))
            return add_constant(self, &self->constants->items[i]);
    return feed_fields_find(self->fields, name)->fill ? add_column(self, NULL, strdup(name))
                                                      : fail_missing(schema, option, name);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int check_distinct(const feed_table_columns *columns)
{
    const char **names = calloc(columns->count + 1, sizeof *names);
    if (!names)
        return feed_fail_nomem();
    for (size_t i = 0; i < columns->count; i++)
        names[i] = columns->items[i].name;
    qsort((void *)names, columns->count, sizeof *names, by_name);
    int status = FEED_OK;
    for (size_t i = 1; !status && i < columns->count; i++)
        if (!strcmp(names[i - 1], names[i]))
            status = feed_fail(FEED_ERR_DATA,
                               "two columns are named '%s'; name each that you need once in "
                               "`columns`",
                               names[i]);
    free((void *)names);
    return status;
}

int feed_table_columns_choose(feed_table_columns *columns, const feed_node *schema,
                              const feed_table_constants *constants, const feed_texts *wanted,
                              const feed_fields *fields)
{
    const choice self = {columns, constants, fields};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < wanted->count; i++)
        status = add_named(&self, schema, "columns", wanted->items[i]);
    for (size_t i = 0; !status && !wanted->count && i < schema->child_count; i++)
        status = add_node(&self, &schema->children[i]);
    for (size_t i = 0; !status && !wanted->count && i < constants->count; i++)
        if (!find_node(schema, constants->items[i].name))
            status = add_constant(&self, &constants->items[i]);

    for (const feed_field *field = fields->named; !status && field < fields->named + fields->count;
         field++) {
        const feed_node *node = find_node(schema, field->name);
        if (node && node->kind == FEED_NODE_STRUCT && !field->json)
            return feed_fail(FEED_ERR_INVALID,
                             "types: '%s' is a struct; give it the type json, or give its members "
                             "types, as '%s.name'",
                             field->name, field->name);
        if (!wanted->count && !feed_table_columns_find(columns, field->name))
            status = add_named(&self, schema, "types", field->name);
    }
    return status ? status : check_distinct(columns);
}

void feed_table_columns_free(feed_table_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free(columns->items[i].name);
    free(columns->items);
}

static feed_declared_column declaration_of(const feed_table_column *column)
{
    const feed_node *leaf = column->leaf;
    bool typed = column->field.type != FEED_UNSET;
    feed_type type = typed ? (feed_type)column->field.type : leaf ? leaf->type : FEED_TEXT;
    bool nested = leaf ? leaf->kind == FEED_NODE_JSON : column->node && !typed;
    if (column->field.json || (nested && type == FEED_TEXT))
        return (feed_declared_column){column->name, FEED_TEXT, .is_json = true};
    return (feed_declared_column){column->name, type, column->rank,
                                  .is_file = leaf && leaf->kind == FEED_NODE_FILE &&
                                             type == FEED_BYTES && !column->rank};
}

int feed_table_columns_declare(const feed_table_columns *columns, feed_declared *declared)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < columns->count; i++) {
        /* The files of a table mostly have the same columns in the same order. */
        const feed_table_column *column = &columns->items[i];
        if (i >= declared->count || strcmp(declared->items[i].name, column->name) != 0)
            status = feed_declared_add(declared, declaration_of(column));
    }
    return status;
}

const feed_table_column *feed_table_columns_find(const feed_table_columns *columns,
                                                 const char *name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (!strcmp(columns->items[i].name, name))
            return &columns->items[i];
    return NULL;
}
