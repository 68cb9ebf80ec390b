#include "pipeline/graph/selection.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/source.h"

/* Records with no names are split by their place in one fixed permutation. Up to this many, the
 * part is listed, to keep the source's order; a larger part is read in the permutation's order. */
#define LISTED_RECORDS (1 << 22)
#define SPLIT_KEY UINT64_C(0x73706c6974)
#define ORDER_KEY UINT64_C(0x6f72646572)

struct feed_selection {
    uint64_t length;
    bool shuffle;
    uint64_t *listed; /* the chosen records, or NULL */
    bool permuted;    /* they are `split`'s from `first` on */
    feed_permutation split;
    uint64_t first, last;
    double *cumulative; /* the weights of the chosen records, summed up to each; or NULL */
    uint64_t order_hash, split_hash; /* see feed_extent */
};

static uint64_t chosen_record(const feed_selection *selection, uint64_t number)
{
    if (selection->listed)
        return selection->listed[number];
    return selection->permuted ? feed_permute(&selection->split, selection->first + number)
                               : number;
}

static bool in_split(const feed_dataset *source, const feed_selection *selection, uint64_t index)
{
    const feed_source_opts *opts = feed_dataset_opts(source);
    if (!opts->split.count)
        return true;
    if (source->def->source->key) {
        double place = feed_unit(feed_mix(SPLIT_KEY, source->def->source->key(source, index)));
        return place >= opts->split.items[0] && place < opts->split.items[1];
    }
    uint64_t place = feed_permute(&selection->split, index);
    return place >= selection->first && place < selection->last;
}

static uint64_t boundary(double share, uint64_t records)
{
    return share >= 1 ? records : FEED_MIN((uint64_t)round(share * (double)records), records);
}

static int choose(const feed_dataset *source, feed_selection *selection)
{
    const feed_source_opts *opts = feed_dataset_opts(source);
    uint64_t records = selection->length = (uint64_t)source->records;
    bool indices = feed_config_given(&source->config, "indices");
    if (opts->split.count) {
        if (opts->split.items[0] >= opts->split.items[1])
            return feed_fail(FEED_ERR_INVALID,
                             "split: the start must be below the end, as in [0, 0.9]");
        selection->split = feed_permutation_make(SPLIT_KEY, records);
        selection->first = boundary(opts->split.items[0], records);
        selection->last = boundary(opts->split.items[1], records);
        selection->permuted = !indices && !source->def->source->key && records > LISTED_RECORDS;
    }
    if (selection->permuted)
        selection->length = selection->last - selection->first;
    if (selection->permuted || (!indices && !opts->split.count))
        return FEED_OK;

    uint64_t candidates = indices ? opts->indices.count : records;
    selection->listed = calloc(candidates + 1, sizeof *selection->listed);
    if (!selection->listed)
        return feed_fail_nomem();
    selection->length = 0;
    for (uint64_t i = 0; i < candidates; i++) {
        uint64_t index = indices ? (uint64_t)opts->indices.items[i] : i;
        if (index >= records)
            return feed_fail(FEED_ERR_INVALID,
                             "indices: %" PRIu64 " is past the end: there are %" PRIu64
                             " rows, counted from 0",
                             index, records);
        if (in_split(source, selection, index))
            selection->listed[selection->length++] = index;
    }
    return FEED_OK;
}

typedef struct {
    int64_t label;
    uint64_t number;
} member;

static int by_label(const void *a, const void *b)
{
    int64_t first = ((const member *)a)->label, second = ((const member *)b)->label;
    return (first > second) - (first < second);
}

/* Gives each chosen record one over the size of its class. */
static int balance(const feed_dataset *source, const feed_selection *selection, double *weights)
{
    member *members = calloc(selection->length + 1, sizeof *members);
    if (!members)
        return feed_fail_nomem();
    int status = FEED_OK;
    for (uint64_t i = 0; !status && i < selection->length; i++) {
        members[i].number = i;
        status = source->def->source->label(source, chosen_record(selection, i), &members[i].label);
    }
    qsort(members, selection->length, sizeof *members, by_label);
    for (uint64_t start = 0, end = 0; !status && start < selection->length; start = end) {
        while (end < selection->length && members[end].label == members[start].label)
            end++;
        for (uint64_t i = start; i < end; i++)
            weights[members[i].number] = 1.0 / (double)(end - start);
    }
    free(members);
    return status;
}

static int weigh(const feed_dataset *source, feed_selection *selection)
{
    const feed_reals *given = &((const feed_source_opts *)feed_dataset_opts(source))->weights;
    if (given->keyword && !source->def->source->label)
        return feed_fail(FEED_ERR_INVALID, "weights: balanced needs a source that knows its "
                                           "labels; give a weight for each row");
    if (!given->keyword && given->count != (uint64_t)source->records)
        return feed_fail(FEED_ERR_INVALID,
                         "weights: there are %zu, and the source has %" PRId64 " rows",
                         given->count, source->records);
    double *weights = selection->cumulative = calloc(selection->length + 1, sizeof *weights);
    if (!weights)
        return feed_fail_nomem();
    int status = given->keyword ? balance(source, selection, weights) : FEED_OK;
    double sum = 0;
    for (uint64_t i = 0; i < selection->length; i++) {
        sum += given->keyword ? weights[i] : given->items[chosen_record(selection, i)];
        weights[i] = sum;
    }
    if (!status && selection->length && !(sum > 0 && isfinite(sum)))
        status = feed_fail(FEED_ERR_INVALID, "weights: their sum must be above 0");
    return status;
}

/* Parts that are too large to list are told apart by their bounds. */
static void take_hashes(const feed_source_opts *opts, feed_selection *selection)
{
    uint64_t length = selection->length;
    if (selection->cumulative)
        selection->order_hash =
            feed_hash(ORDER_KEY, selection->cumulative, length * sizeof(double));
    else if (selection->shuffle)
        selection->order_hash = feed_mix(ORDER_KEY, length);
    if (selection->permuted)
        selection->split_hash = feed_mix(selection->first + SPLIT_KEY, selection->last);
    else if (opts->split.count)
        selection->split_hash = feed_hash(SPLIT_KEY, selection->listed, length * sizeof(uint64_t));
}

int feed_selection_create(feed_dataset *source)
{
    static const char *const indexed_only[] = {"indices", "weights", "split"};
    if (source->records == FEED_LENGTH_UNKNOWN) {
        for (size_t i = 0; i < FEED_COUNT(indexed_only); i++)
            if (feed_config_given(&source->config, indexed_only[i]))
                return feed_fail(FEED_ERR_INVALID,
                                 "%s needs an indexed source, and this is a stream; Parquet and "
                                 "uncompressed files become indexed with index: true",
                                 indexed_only[i]);
        return FEED_OK;
    }
    feed_selection *selection = source->selection = calloc(1, sizeof *selection);
    if (!selection)
        return feed_fail_nomem();
    selection->shuffle = ((const feed_source_opts *)feed_dataset_opts(source))->shuffle;
    int status = choose(source, selection);
    if (!status && feed_config_given(&source->config, "weights"))
        status = weigh(source, selection);
    if (!status)
        take_hashes(feed_dataset_opts(source), selection);
    return status;
}

void feed_selection_free(feed_selection *selection)
{
    if (!selection)
        return;
    free(selection->listed);
    free(selection->cumulative);
    free(selection);
}

int64_t feed_selection_length(const feed_selection *selection)
{
    return (int64_t)selection->length;
}

feed_extent feed_selection_extent(const feed_selection *selection)
{
    return (feed_extent){.length = feed_selection_length(selection),
                         .indexed = true,
                         .portable = true,
                         .reshuffles = selection->order_hash != 0,
                         .resamples = selection->cumulative != NULL,
                         .order = selection->order_hash,
                         .split = selection->split_hash};
}

feed_order feed_selection_order(const feed_selection *selection, uint64_t key)
{
    return (feed_order){selection,
                        feed_permutation_make(feed_mix(key, ORDER_KEY), selection->length)};
}

static uint64_t draw_by_weight(const feed_selection *selection, uint64_t bits)
{
    uint64_t low = 0, high = selection->length - 1;
    double target = feed_unit(bits) * selection->cumulative[high];
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (selection->cumulative[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

uint64_t feed_order_index(const feed_order *order, uint64_t position)
{
    const feed_selection *selection = order->selection;
    if (selection->cumulative)
        position = draw_by_weight(selection, feed_mix(order->permutation.key, position));
    else if (selection->shuffle)
        position = feed_permute(&order->permutation, position);
    return chosen_record(selection, position);
}
