#include "sources/parquet/assembly.h"

#include <stdlib.h>

#include "sources/tables/cell.h"

/* The next slot of one leaf. */
typedef struct {
    const feed_node *leaf;
    feed_pq_held_page *const *held, *const *end;
    const feed_pq_page *page;
    feed_pq_place at;
} leaf_reader;

/* A worker's own. */
typedef struct {
    feed_cell cell;
    leaf_reader *readers; /* by leaf */
    size_t capacity;
} assembler;

static void assembler_destroy(void *pointer)
{
    assembler *self = pointer;
    feed_cell_destroy(&self->cell);
    free(self->readers);
}

static int fail_misfit(void)
{
    return feed_fail(FEED_ERR_BAD_ROW, "its levels do not fit the schema");
}

static int turn_to(leaf_reader *reader, feed_pq_held_page *const *held)
{
    reader->held = held;
    reader->page = &(*held)->page;
    reader->at = (feed_pq_place){0};
    return (*held)->damage ? feed_fail(FEED_ERR_BAD_ROW, "%s", (*held)->damage) : FEED_OK;
}

static int seek(leaf_reader *reader, const feed_pq_piece *piece, size_t leaf, uint64_t number)
{
    feed_pq_held_page *const *held = piece->pages.items + piece->leaf_starts[leaf];
    reader->leaf = piece->group->file->leaves[leaf];
    reader->end = piece->pages.items + piece->leaf_starts[leaf + 1];
    for (size_t span = (size_t)(reader->end - held); span > 1; span -= span / 2)
        held += held[span / 2]->first_row <= number ? span / 2 : 0;
    int status = turn_to(reader, held);
    uint64_t row = number - (*held)->first_row;
    if (status || row >= reader->page->rows)
        return status ? status : fail_misfit();
    reader->at = reader->page->starts ? reader->page->starts[row]
                                      : (feed_pq_place){(uint32_t)row, (uint32_t)row};
    return FEED_OK;
}

static bool has_slot(const leaf_reader *reader)
{
    return reader->at.slot < reader->page->slots;
}

static unsigned definition_of(const leaf_reader *reader)
{
    const uint8_t *levels = reader->page->definitions;
    return levels ? levels[reader->at.slot] : reader->leaf->defined;
}

static unsigned repetition_of(const leaf_reader *reader)
{
    return has_slot(reader) && reader->page->repetitions
               ? reader->page->repetitions[reader->at.slot]
               : 0;
}

static int advance(leaf_reader *reader, uint32_t slots, uint32_t values)
{
    reader->at.slot += slots;
    reader->at.value += values;
    int status = FEED_OK;
    while (!status && !has_slot(reader) && reader->leaf->repeated && reader->held + 1 < reader->end)
        status = turn_to(reader, reader->held + 1);
    return status;
}

/* A null, or an empty list, takes one slot of each leaf under it. */
static int pass_over(assembler *self, const feed_node *node)
{
    leaf_reader *reader = &self->readers[node->first_leaf];
    int status = FEED_OK;
    for (size_t i = 0; !status && i < node->leaf_count; i++, reader++)
        status = has_slot(reader) && definition_of(reader) < reader->leaf->defined
                     ? advance(reader, 1, 0)
                     : fail_misfit();
    return status;
}

/* The values from the next on that are elements of one list, and lie in one page. */
static uint32_t count_run(const leaf_reader *reader)
{
    const feed_pq_page *page = reader->page;
    uint32_t end = reader->at.slot + 1;
    uint8_t repeated = reader->leaf->repeated, defined = reader->leaf->defined;
    if (!page->definitions && repeated == 1) {
        const uint8_t *next_row = memchr(page->repetitions + end, 0, page->slots - end);
        end = (uint32_t)(next_row ? (size_t)(next_row - page->repetitions) : page->slots);
    }
    while (end < page->slots && page->repetitions[end] == repeated &&
           (!page->definitions || page->definitions[end] == defined))
        end++;
    return end - reader->at.slot;
}

static int read_leaf(assembler *self, const feed_node *leaf, size_t *count)
{
    leaf_reader *reader = &self->readers[leaf->first_leaf];
    const feed_pq_values *values = &reader->page->values;
    uint32_t index = reader->at.value, run = 1;
    int status;
    if (values->strings) {
        status = feed_cell_add(&self->cell, leaf, values->strings[index].at,
                               feed_slice_size(values->strings[index]));
    } else {
        run = leaf->parent->kind == FEED_NODE_LIST ? count_run(reader) : 1;
        status = feed_cell_add(&self->cell, leaf,
                               values->numbers + index * feed_type_size(leaf->type), run);
    }
    *count += run - 1;
    return status ? status : advance(reader, run, run);
}

/* Adds the number of values that it has read to *count. */
static int read_value(assembler *self, const feed_node *node, size_t *count)
{
    const leaf_reader *first = &self->readers[node->first_leaf];
    if (!has_slot(first))
        return fail_misfit();
    unsigned level = definition_of(first);
    ++*count;
    if (level >= node->defined && feed_node_is_leaf(node))
        return read_leaf(self, node, count);

    size_t own = self->cell.count, children = 0;
    int status = feed_cell_add(&self->cell, level < node->defined ? NULL : node, NULL, 0);
    if (status || level < node->defined + (unsigned)feed_node_is_list(node))
        return status ? status : pass_over(self, node);
    do {
        for (size_t i = 0; !status && i < node->child_count; i++)
            status = read_value(self, &node->children[i], &children);
    } while (!status && feed_node_is_list(node) && repetition_of(first) == node->repeated);
    self->cell.items[own].size = children;
    return status;
}

static int read_cell(assembler *self, const feed_pq_piece *piece, const feed_node *node,
                     uint64_t number)
{
    size_t end = node->first_leaf + node->leaf_count, count = 0;
    int status = FEED_OK;
    for (size_t leaf = node->first_leaf; !status && leaf < end; leaf++)
        status = seek(&self->readers[leaf], piece, leaf, number);
    if (!status)
        status = read_value(self, node, &count);
    for (size_t leaf = node->first_leaf; !status && leaf < end; leaf++)
        status = repetition_of(&self->readers[leaf]) ? fail_misfit() : FEED_OK;
    return status;
}

int feed_pq_assemble(const feed_pq_piece *piece, uint64_t number, feed_row *row, feed_work *work)
{
    static const char key;
    const feed_pq_file *file = piece->group->file;
    assembler *self = feed_work_scratch(work, &key, sizeof *self, assembler_destroy);
    if (!self || FEED_RESERVE(self->readers, self->capacity, file->schema.leaf_count))
        return FEED_ERR_NOMEM;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < file->columns.count; i++) {
        const feed_table_column *column = &file->columns.items[i];
        if (!piece->wanted[i])
            continue;
        self->cell.count = 0;
        if (column->node && (status = read_cell(self, piece, column->node, number)))
            return feed_fail_at(status, "%s", column->name);
        status = feed_cell_put(&self->cell, column, row, work);
    }
    return status;
}
