#include "tests/pipeline/model.h"

#include <math.h>

#include "pipeline/base/random.h"
#include "tests/support/support.h"

/* The engine's keys are words in ASCII. */
static uint64_t word(const char *text)
{
    uint64_t key = 0;
    for (size_t i = 0; text[i]; i++)
        key = key << 8 | (uint8_t)text[i];
    return key;
}

static uint64_t vary(uint64_t key, uint64_t reason, uint64_t number)
{
    return number ? feed_mix(feed_mix(key, reason), number) : key;
}

bool is_bad(const node *at, uint64_t tag)
{
    return at->mode != FEED_ON_ERROR_FAIL && feed_mix(at->salt, tag) % (at->salt % 3 ? 4 : 24) == 0;
}

bool is_kept(const node *at, uint64_t tag)
{
    return feed_mix(at->salt, tag) % 3;
}

uint64_t copies_of(const node *at, uint64_t tag)
{
    return feed_mix(at->salt, tag) % 4;
}

static bool cached_by_index(const node *at)
{
    while (at && (at->kind == MAP || at->kind == FILTER || at->kind == SELECT))
        at = at->a;
    return at && at->kind == SEQUENCE;
}

static bool drops(const node *at)
{
    return at->kind == FILTER || at->kind == FLAT_MAP || at->mode == FEED_ON_ERROR_SKIP;
}

bool is_indexed(const node *at)
{
    if (drops(at) || at->kind == GENERATOR || at->kind == SHUFFLE || at->kind == MIX ||
        (at->kind == CACHE && !cached_by_index(at->a)))
        return false;
    return (!at->a || is_indexed(at->a)) && (!at->b || is_indexed(at->b));
}

bool is_sized(const node *at)
{
    if (drops(at) || at->kind == GENERATOR || (at->kind == MIX && !at->flag))
        return false;
    return (!at->a || is_sized(at->a)) && (!at->b || is_sized(at->b));
}

/* The most nodes of the kinds in a set that a row has passed, this one included. */
static uint64_t passed(const node *at, unsigned kinds)
{
    if (!at)
        return 0;
    uint64_t a = passed(at->a, kinds), b = passed(at->b, kinds);
    return FEED_MAX(a, b) + (kinds >> at->kind & 1);
}

static uint64_t ordinal(const node *at)
{
    return passed(at, 1U << at->kind) - 1;
}

static item transform(const node *map, item row, uint64_t id)
{
    unsigned callbacks = 1 << MAP | 1 << FILTER | 1 << FLAT_MAP | 1 << ZIP;
    uint64_t seed = feed_mix(id, feed_hash_string(passed(map->a, callbacks), "callback"));
    return (item){id, row.tag, feed_mix(row.value, map->flag ? seed : map->salt)};
}

static void add(list *rows, item row)
{
    assert_ok(FEED_RESERVE(rows->items, rows->capacity, rows->count + 1));
    rows->items[rows->count++] = row;
}

static void add_all(list *rows, list more)
{
    for (size_t i = 0; i < more.count; i++)
        add(rows, more.items[i]);
    free(more.items);
}

static uint64_t length_of(const node *at);

/* With weights of 1 and 2, the first input has one of each three places, until either has run out.
 * Returns the input at a position, or 2 past the end, and the row's position there. */
static size_t walk_mix(const node *mix, uint64_t *position)
{
    uint64_t counts[2] = {0}, lengths[2] = {length_of(mix->a), length_of(mix->b)};
    for (uint64_t at = 0;; at++) {
        size_t input = at % 3 != feed_below(feed_mix(word("stretch") + 1, at / 3), 3);
        if (counts[input] == lengths[input] && mix->flag)
            input = !input;
        bool ended = counts[input] == lengths[input];
        if (ended || at == *position) {
            *position = ended ? at : counts[input];
            return ended ? 2 : input;
        }
        counts[input]++;
    }
}

static uint64_t length_of(const node *at)
{
    uint64_t end = UINT64_MAX;
    if (at->kind == INDEXED_MIX && walk_mix(at, &end))
        return end;
    uint64_t a = at->a ? length_of(at->a) : at->count, b = at->b ? length_of(at->b) : 0;
    return at->kind == TAKE                                ? FEED_MIN(a, at->count)
           : at->kind == SKIP                              ? a - FEED_MIN(a, at->count)
           : at->kind == REPEAT || at->kind == REPEAT_EACH ? a * at->count
           : at->kind == ZIP                               ? FEED_MIN(a, b)
                                                           : a + b;
}

static item record(const node *source, uint64_t key, uint64_t position)
{
    feed_permutation order = feed_permutation_make(feed_mix(key, word("order")), source->count);
    uint64_t index =
        source->kind == SEQUENCE && source->flag ? feed_permute(&order, position) : position;
    uint64_t tag = source->salt + index;
    return (item){feed_mix(key + source->leaf * FEED_GOLDEN, position), tag, tag};
}

/* The row at a position of an indexed node, with the draws of `id`. False if it is bad. */
static bool fetch(const node *at, uint64_t key, uint64_t position, uint64_t id, item *row)
{
    uint64_t length = at->a ? length_of(at->a) : 0;
    item other;
    switch (at->kind) {
    case SEQUENCE:
        *row = record(at, key, position);
        row->id = id;
        return !is_bad(at, row->tag);
    case MAP:
        if (!fetch(at->a, key, position, id, row) || is_bad(at, row->tag))
            return false;
        *row = transform(at, *row, id);
        return true;
    case SKIP:
        return fetch(at->a, key, position + at->count, id, row);
    case REPEAT:
        require(length);
        return fetch(at->a, vary(key, word("repeat") + ordinal(at), position / length),
                     position % length, id, row);
    case REPEAT_EACH:
        return fetch(at->a, key, position / at->count, id, row);
    case CONCAT:
        return position < length
                   ? fetch(at->a, key, position, id, row)
                   : fetch(at->b, vary(key, word("concat"), 1), position - length, id, row);
    case ZIP:
        if (!fetch(at->a, key, position, id, row) ||
            !fetch(at->b, vary(key, word("zip"), 1), position, feed_mix(id, word("zip") + 1),
                   &other))
            return false;
        row->value = feed_mix(row->value, other.value);
        return true;
    case INDEXED_MIX: {
        size_t input = walk_mix(at, &position);
        return fetch(input ? at->b : at->a, vary(key, word("mix"), input), position, id, row);
    }
    default:
        return fetch(at->a, key, position, id, row);
    }
}

static bool draw_replacement(const node *stage, uint64_t key, item *row)
{
    uint64_t id = row->id;
    feed_permutation order = feed_permutation_make(feed_mix(id, word("replace")), length_of(stage));
    for (uint64_t attempt = 0; attempt < order.count; attempt++)
        if (fetch(stage, key, feed_permute(&order, attempt), id, row))
            return true;
    return false;
}

/* The next good row, or else the last. */
static bool find_replacement(const node *stage, list input, size_t place, item *row)
{
    for (size_t step = 1; step < input.count; step++) {
        size_t i = place + step < input.count ? place + step : input.count - 1 - step;
        if (!is_bad(stage, input.items[i].tag)) {
            *row = transform(stage, input.items[i], row->id);
            return true;
        }
    }
    return false;
}

static list run_stage(model *run, const node *stage, uint64_t key, list input)
{
    list rows = {0};
    for (size_t i = 0; i < input.count; i++) {
        item row = input.items[i];
        if (!is_bad(stage, row.tag)) {
            add(&rows, stage->kind == MAP ? transform(stage, row, row.id) : row);
        } else if (stage->mode == FEED_ON_ERROR_REPLACE) {
            run->all_bad |= is_indexed(stage) ? !draw_replacement(stage, key, &row)
                                              : !find_replacement(stage, input, i, &row);
            add(&rows, row);
        }
    }
    run->all_bad |= input.count && !rows.count;
    free(input.items);
    return rows;
}

static list deal(list whole, feed_ranks ranks)
{
    list own = {0};
    for (int64_t i = 0; whole.count && i < feed_ranks_share(&ranks, (int64_t)whole.count); i++)
        add(&own, whole.items[(size_t)(ranks.rank + i * ranks.world) % whole.count]);
    free(whole.items);
    return own;
}

static list deal_indexed(const model *run, list whole)
{
    feed_ranks ranks = run->ranks;
    if ((int64_t)whole.count < ranks.world)
        ranks.remainder = run->remainder_asked;
    return deal(whole, ranks);
}

static list shuffle(list input, uint64_t key, uint64_t size)
{
    list rows = {0};
    for (size_t i = size; i < input.count; i++) {
        item *slot = &input.items[feed_below(feed_mix(key, i), size)];
        add(&rows, *slot);
        *slot = input.items[i];
    }
    feed_permutation order = feed_permutation_make(key, FEED_MIN(size, input.count));
    for (size_t i = 0; i < order.count; i++)
        add(&rows, input.items[feed_permute(&order, i)]);
    free(input.items);
    return rows;
}

/* The weights are 1 and 2. */
static list mix(list a, list b, uint64_t key, bool to_the_end)
{
    list rows = {0};
    for (size_t in_a = 0, in_b = 0; in_a < a.count || in_b < b.count;) {
        feed_rng rng = {feed_mix(key, rows.count)};
        double time_a = -log1p(-feed_rng_uniform(&rng, 0, 1));
        bool from_a = time_a < -log1p(-feed_rng_uniform(&rng, 0, 1)) / 2;
        bool dry = from_a ? in_a == a.count : in_b == b.count;
        if (dry && !to_the_end)
            break;
        add(&rows, from_a != dry ? a.items[in_a++] : b.items[in_b++]);
    }
    free(a.items);
    free(b.items);
    return rows;
}

static list evaluate(model *run, const node *at, uint64_t key);

/* An input's rows as `at` sees them: all ranks' if `at` is indexed, and otherwise this rank's. */
static list input_of(model *run, const node *at, const node *input, uint64_t key)
{
    list rows = evaluate(run, input, key);
    return is_indexed(input) && !is_indexed(at) ? deal_indexed(run, rows) : rows;
}

static list evaluate_source(model *run, const node *at, uint64_t key)
{
    list rows = {0};
    for (uint64_t i = 0; i < at->count; i++)
        add(&rows, record(at, key, i));
    if (at->kind == GENERATOR)
        return deal(rows, (feed_ranks){run->ranks.rank, run->ranks.world, FEED_REMAINDER_KEEP});
    return run_stage(run, at, key, is_indexed(at) ? rows : deal_indexed(run, rows));
}

/* Its inputs' bad rows are its own. */
static list evaluate_indexed_mix(model *run, const node *at, uint64_t key)
{
    const node *first = at;
    while (first->a)
        first = first->a;
    list places = {0}, rows = {0};
    for (uint64_t i = 0, length = length_of(at); i < length; i++) {
        uint64_t position = i, input = walk_mix(at, &position);
        uint64_t own_key = feed_mix(key + word("mix"), input) + first->leaf * FEED_GOLDEN;
        add(&places, (item){feed_mix(own_key, position), .value = i});
    }
    places = is_indexed(at) ? places : deal_indexed(run, places);
    for (size_t i = 0; i < places.count; i++) {
        item row;
        bool good = fetch(at, key, places.items[i].value, places.items[i].id, &row);
        row.id = places.items[i].id;
        if (!good && at->mode == FEED_ON_ERROR_REPLACE)
            run->all_bad |= !draw_replacement(at, key, &row);
        if (good || at->mode == FEED_ON_ERROR_REPLACE)
            add(&rows, row);
    }
    run->all_bad |= places.count && !rows.count;
    free(places.items);
    return rows;
}

static list evaluate_pair(model *run, const node *at, uint64_t key)
{
    const char *reason = at->kind == CONCAT ? "concat" : at->kind == ZIP ? "zip" : "mix";
    list a = input_of(run, at, at->a, key),
         b = input_of(run, at, at->b, vary(key, word(reason), 1));
    if (at->kind == MIX)
        return mix(a, b, feed_mix(key + word("mix") + ordinal(at), (uint64_t)run->ranks.rank),
                   at->flag);
    if (at->kind == CONCAT) {
        add_all(&a, b);
        return a;
    }
    a.count = FEED_MIN(a.count, b.count);
    for (size_t i = 0; i < a.count; i++)
        a.items[i].value = feed_mix(a.items[i].value, b.items[i].value);
    free(b.items);
    return a;
}

static list evaluate(model *run, const node *at, uint64_t key)
{
    if (at->kind == INDEXED_MIX)
        return evaluate_indexed_mix(run, at, key);
    if (!at->a || at->b)
        return (at->a ? evaluate_pair : evaluate_source)(run, at, key);
    list rows = {0};
    if (at->kind == REPEAT) {
        for (uint64_t pass = 0; pass < at->count; pass++)
            add_all(&rows, input_of(run, at, at->a, vary(key, word("repeat") + ordinal(at), pass)));
        return rows;
    }
    bool frozen = at->kind == CACHE && !cached_by_index(at->a);
    list input = input_of(run, at, at->a, frozen ? feed_mix(feed_scramble(run->seed), 0) : key);
    if (at->kind == MAP)
        return run_stage(run, at, key, input);
    if (at->kind == SHUFFLE)
        return shuffle(input,
                       feed_mix(key + word("shuffle") + ordinal(at), (uint64_t)run->ranks.rank),
                       at->count);

    uint64_t count =
        is_indexed(at) ? at->count : (uint64_t)feed_ranks_share(&run->ranks, (int64_t)at->count);
    for (size_t i = 0; i < input.count; i++) {
        item row = input.items[i];
        if (at->kind == FLAT_MAP)
            for (uint64_t k = 1; k <= copies_of(at, row.tag); k++)
                add(&rows, (item){feed_mix(row.id, k), feed_mix(row.tag, k), row.value});
        else if (at->kind == REPEAT_EACH)
            for (uint64_t k = 0; k < at->count; k++)
                add(&rows, (item){feed_mix(row.id + word("copy"), k), row.tag, row.value});
        else if (frozen)
            add(&rows, (item){feed_mix(row.id, key), row.tag, row.value});
        else if (at->kind == TAKE   ? i < count
                 : at->kind == SKIP ? i >= count
                                    : at->kind != FILTER || is_kept(at, row.tag))
            add(&rows, row);
    }
    free(input.items);
    return rows;
}

list model_epoch(model *run, const node *root, uint64_t epoch)
{
    list rows = evaluate(run, root, feed_mix(feed_scramble(run->seed), epoch));
    return is_indexed(root) ? deal_indexed(run, rows) : rows;
}
