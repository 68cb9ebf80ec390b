#include "sources/parquet/order.h"

#include <stdlib.h>

#include "pipeline/base/array.h"

#define STRETCH_KEY UINT64_C(0x73747265746368)
#define WINDOW_KEY UINT64_C(0x77696e646f77)
#define SHARE_KEY UINT64_C(0x7368617265)

/* These shape the order, so they never change. */
enum {
    PLAIN_STRETCH = 4 << 20,
    WHOLE_GROUP = 16 << 20,
    STRETCHES_IN_A_WINDOW = 16,
    PAGES_IN_A_STRETCH = 12,  /* one of which its neighbour decodes too */
    MOST_STRETCHES = 1 << 12, /* of a group */
};

static uint64_t count_stretches(const feed_pq_group *group, const feed_pq_opts *opts)
{
    uint64_t window = (uint64_t)opts->window, weight = PLAIN_STRETCH;
    if (opts->source.shuffle)
        weight = FEED_CLAMP(PAGES_IN_A_STRETCH * FEED_MIN(group->page_weight, window),
                            window / STRETCHES_IN_A_WINDOW, window / 2);
    else if (group->weight <= WHOLE_GROUP)
        return 1;
    return FEED_CLAMP(group->weight / weight, 1, FEED_MIN(group->rows, MOST_STRETCHES));
}

/* Returns how many there are, and lists them unless `out` is NULL. */
static size_t cut_table(const feed_pq_table *table, const feed_pq_opts *opts, feed_pq_stretch *out)
{
    size_t count = 0;
    for (const feed_pq_file *file = table->files; file < table->files + table->set.count; file++) {
        for (size_t g = 0; g < file->group_count; g++) {
            const feed_pq_group *group = &file->groups[g];
            uint64_t parts = count_stretches(group, opts);
            for (uint64_t i = 0; out && i < parts; i++)
                out[count + i] =
                    (feed_pq_stretch){group, group->rows * i / parts, group->rows * (i + 1) / parts,
                                      group->weight / parts + 1};
            count += parts;
        }
    }
    return count;
}

static void take_share(feed_pq_order *order, uint64_t total, feed_ranks ranks)
{
    uint64_t rank = (uint64_t)ranks.rank, each = total / (uint64_t)ranks.world;
    uint64_t left_over = total % (uint64_t)ranks.world;
    order->start = rank * each + FEED_MIN(rank, left_over);
    order->rows = each + (rank < left_over);
    if (!order->rows && total) {
        order->start = rank % total;
        order->rows = 1;
    }
}

/* `start` is the stretch's among the rows of all ranks. */
static void add_own_part(feed_pq_order *order, feed_pq_stretch stretch, uint64_t start)
{
    uint64_t rows = stretch.end - stretch.first;
    uint64_t from = FEED_MAX(start, order->start);
    uint64_t to = FEED_MIN(start + rows, order->start + order->rows);
    if (from >= to)
        return;
    stretch.start = from - order->start;
    stretch.is_shared =
        order->shuffle && to - from < rows && stretch.group->page_weight > stretch.weight / 2;
    if (stretch.is_shared) {
        stretch.skipped = from - start;
    } else {
        stretch.end = stretch.first + (to - start);
        stretch.first += from - start;
    }
    order->stretches[order->count++] = stretch;
}

/* The windows are about equal, so that the last one mixes as well as the others. */
static void pack_windows(feed_pq_order *order, uint64_t window)
{
    double total = 0, packed = 0;
    for (size_t i = 0; i < order->count; i++)
        total += (double)order->stretches[i].weight;
    double each = total / (double)((uint64_t)(total / (double)window) + 1), next = 0;
    for (size_t i = 0; i < order->count; packed += (double)order->stretches[i++].weight) {
        if (order->shuffle && packed < next)
            continue;
        order->windows[order->window_count++] = i;
        next = FEED_MAX(next, packed - each) + each;
    }
    order->windows[order->window_count] = order->count;
}

int feed_pq_order_make(feed_pq_order *order, const feed_dataset *source, uint64_t key,
                       feed_ranks ranks)
{
    const feed_pq_table *table = source->state;
    const feed_pq_opts *opts = feed_dataset_opts(source);
    size_t count = cut_table(table, opts, NULL);
    feed_pq_stretch *all = calloc(count + 1, sizeof *all);
    *order = (feed_pq_order){calloc(count + 1, sizeof *all), .key = key,
                             .windows = calloc(count + 1, sizeof *order->windows),
                             .shuffle = opts->source.shuffle};
    if (!all || !order->stretches || !order->windows) {
        free(all);
        return feed_fail_nomem();
    }
    cut_table(table, opts, all);
    take_share(order, table->set.records, ranks);
    feed_permutation permutation = feed_permutation_make(feed_mix(key, STRETCH_KEY), count);
    for (uint64_t i = 0, start = 0; i < count; i++) {
        const feed_pq_stretch *next = &all[order->shuffle ? feed_permute(&permutation, i) : i];
        add_own_part(order, *next, start);
        start += next->end - next->first;
    }
    free(all);
    order->stretches[order->count].start = order->rows;
    pack_windows(order, (uint64_t)opts->window);
    return FEED_OK;
}

void feed_pq_order_free(feed_pq_order *order)
{
    free(order->stretches);
    free(order->windows);
    *order = (feed_pq_order){0};
}

feed_pq_window feed_pq_order_window(const feed_pq_order *order, uint64_t position)
{
    const size_t *first = order->windows;
    for (size_t span = order->window_count; span > 1; span -= span / 2)
        first += order->stretches[first[span / 2]].start <= position ? span / 2 : 0;
    uint64_t start = order->stretches[*first].start,
             rows = order->stretches[first[1]].start - start;
    uint64_t key = feed_mix(order->key + WINDOW_KEY, order->start + start);
    return (feed_pq_window){first[0], first[1], start, rows, feed_permutation_make(key, rows)};
}

size_t feed_pq_order_find(const feed_pq_order *order, const feed_pq_window *window,
                          uint64_t position, uint64_t *number)
{
    if (order->shuffle)
        position = window->start + feed_permute(&window->permutation, position - window->start);
    const feed_pq_stretch *stretch = &order->stretches[window->first];
    for (size_t span = window->end - window->first; span > 1; span -= span / 2)
        stretch += stretch[span / 2].start <= position ? span / 2 : 0;
    uint64_t offset = position - stretch->start;
    if (stretch->is_shared) {
        feed_permutation shared =
            feed_permutation_make(feed_mix(order->key, SHARE_KEY), stretch->end - stretch->first);
        offset = feed_permute(&shared, stretch->skipped + offset);
    }
    *number = stretch->first + offset;
    return (size_t)(stretch - order->stretches);
}
