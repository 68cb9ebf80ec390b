#include "sources/parquet/piece.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/parquet/directory.h"

/* With a name that the file lacks, all are read, so that the message can list them. */
static void choose_columns(feed_pq_piece *piece, const feed_texts *selected)
{
    const feed_table_columns *columns = &piece->group->file->columns;
    for (size_t i = 0; selected && i < selected->count; i++) {
        const feed_table_column *column = feed_table_columns_find(columns, selected->items[i]);
        if (column)
            piece->wanted[column - columns->items] = true;
        else
            selected = NULL;
    }
    if (!selected)
        memset(piece->wanted, true, columns->count);
}

static void choose_leaves(const feed_pq_piece *piece, bool *leaves)
{
    const feed_table_columns *columns = &piece->group->file->columns;
    for (size_t i = 0; i < columns->count; i++) {
        const feed_node *node = columns->items[i].node;
        if (piece->wanted[i] && node)
            memset(leaves + node->first_leaf, true, node->leaf_count);
    }
}

/* Of the wanted chunks that lie side by side from this one on. */
static uint64_t end_of_run(const feed_pq_group *group, const bool *leaves, size_t leaf)
{
    uint64_t end = group->chunks[leaf].start;
    for (; leaves[leaf] && group->chunks[leaf].start == end; leaf++)
        end += group->chunks[leaf].size;
    return end;
}

static int hold_pages(feed_pq_piece *piece, feed_pq_cache *cache, feed_buffer_pool *buffers,
                      const bool *leaves)
{
    const feed_pq_group *group = piece->group;
    const feed_pq_file *file = group->file;
    feed_pq_fetcher fetcher = {&file->member->file, {buffers}};
    int status = FEED_OK;
    for (size_t leaf = 0; !status && leaf < file->schema.leaf_count; leaf++) {
        feed_pq_access access = {cache, &fetcher, &group->chunks[leaf], file->leaves[leaf],
                                 group->rows};
        if (piece->end - piece->first == group->rows && leaves[leaf] &&
            (access.chunk->start >= fetcher.wanted_end || access.chunk->start < fetcher.offset))
            fetcher.wanted_end = end_of_run(group, leaves, leaf);
        if (leaves[leaf])
            status = feed_pq_hold_rows(&access, piece->first, piece->end, &piece->pages);
        piece->leaf_starts[leaf + 1] = piece->pages.count;
    }
    feed_pq_fetcher_destroy(&fetcher);
    return status;
}

int feed_pq_piece_load(feed_pq_piece *piece, feed_pq_cache *cache, feed_buffer_pool *buffers,
                       const feed_texts *selected)
{
    const feed_pq_file *file = piece->group->file;
    size_t starts = file->schema.leaf_count + 1;
    piece->leaf_starts = calloc(1, starts * (sizeof(size_t) + sizeof(bool)) + file->columns.count);
    if (!piece->leaf_starts)
        return feed_fail_nomem();
    bool *leaves = (bool *)(piece->leaf_starts + starts);
    piece->wanted = leaves + starts;
    choose_columns(piece, selected);
    choose_leaves(piece, leaves);
    int status = hold_pages(piece, cache, buffers, leaves);
    if (status)
        feed_pq_piece_unload(piece, cache);
    return status;
}

void feed_pq_piece_unload(feed_pq_piece *piece, feed_pq_cache *cache)
{
    feed_pq_pages_release(cache, &piece->pages);
    free((void *)piece->pages.items);
    free(piece->leaf_starts);
    *piece = (feed_pq_piece){piece->group, piece->first, piece->end};
}
