#include "pipeline/graph/mix_order.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/random.h"

#define STRETCH_KEY UINT64_C(0x73747265746368)

__extension__ typedef unsigned __int128 wide;

/* Of the inputs from `low` to `high`, at the one in the middle. */
typedef struct {
    uint64_t share; /* of the lighter side, in units of 2^-62 */
    bool first_is_lighter;
} halving;

/* A stretch of positions in which no input runs out. */
typedef struct {
    uint64_t start;
    uint64_t *before;  /* each input's rows */
    halving *halvings; /* by the first input of the second side */
} phase;

struct feed_mix_order {
    size_t count;
    bool to_the_end;
    uint64_t end;
    phase *phases;
    size_t phase_count, phase_capacity;
    feed_mixed_input inputs[];
};

static size_t middle_of(size_t low, size_t high)
{
    return low + (high - low) / 2;
}

static uint64_t start_of_stretch(uint64_t share, uint64_t stretch)
{
    return (uint64_t)((((wide)stretch << 63) + share - 1) / (2 * (wide)share));
}

/* How many of the halving's first `rows` are the first side's, and whether the next is. */
static uint64_t deal(const phase *in, size_t middle, uint64_t rows, bool *next_is_first)
{
    halving own = in->halvings[middle];
    uint64_t lighter = 0, place = UINT64_MAX;
    if (own.share) {
        uint64_t stretch = (uint64_t)((wide)(2 * rows + 1) * own.share >> 63);
        uint64_t start = start_of_stretch(own.share, stretch);
        place = start + feed_below(feed_mix(STRETCH_KEY + middle, stretch),
                                   start_of_stretch(own.share, stretch + 1) - start);
        lighter = stretch + (place < rows);
    }
    *next_is_first = (place == rows) == own.first_is_lighter;
    return own.first_is_lighter ? lighter : rows - lighter;
}

static void count_between(const phase *in, size_t low, size_t high, uint64_t rows, uint64_t *counts)
{
    size_t middle = middle_of(low, high);
    if (middle == low) {
        counts[low] = in->before[low] + rows;
        return;
    }
    uint64_t first = deal(in, middle, rows, &(bool){false});
    count_between(in, low, middle, first, counts);
    count_between(in, middle, high, rows - first, counts);
}

static double weight_in(const feed_mix_order *self, const phase *in, size_t input)
{
    bool has_left = self->to_the_end && in->before[input] == (uint64_t)self->inputs[input].length;
    return has_left ? 0 : self->inputs[input].weight;
}

/* Makes the halvings, and returns the weight of all their inputs. */
static double halve(const feed_mix_order *self, phase *in, size_t low, size_t high)
{
    size_t middle = middle_of(low, high);
    if (middle == low)
        return weight_in(self, in, low);
    double first = halve(self, in, low, middle), second = halve(self, in, middle, high);
    double share = first > 0 && second > 0 ? FEED_MIN(first, second) / (first + second) : 0;
    in->halvings[middle] = (halving){(uint64_t)(share * 0x1p62), first < second};
    return first + second;
}

static bool has_rows(const feed_mix_order *self, const uint64_t *counts)
{
    for (size_t i = 0; i < self->count; i++)
        if (counts[i] > (uint64_t)self->inputs[i].length)
            return false;
    return true;
}

/* The most rows that a phase can have. It leaves each input's count after them in `counts`. */
static uint64_t find_length(const feed_mix_order *self, const phase *in, uint64_t *counts)
{
    uint64_t low = 0, high = 0, room = INT64_MAX - in->start;
    for (size_t i = 0; i < self->count; i++)
        high = FEED_MIN(high + ((uint64_t)self->inputs[i].length - in->before[i]), room);
    while (low < high) {
        uint64_t rows = high - (high - low) / 2;
        count_between(in, 0, self->count, rows, counts);
        if (has_rows(self, counts))
            low = rows;
        else
            high = rows - 1;
    }
    count_between(in, 0, self->count, low, counts);
    return low;
}

/* Adds phases from the order's end on, where the inputs have given `counts`. */
static int add_phases(feed_mix_order *self, uint64_t *counts)
{
    do {
        if (FEED_RESERVE(self->phases, self->phase_capacity, self->phase_count + 1))
            return FEED_ERR_NOMEM;
        phase *next = &self->phases[self->phase_count++];
        *next = (phase){self->end, calloc(self->count, sizeof *next->before),
                        calloc(self->count, sizeof *next->halvings)};
        if (!next->before || !next->halvings)
            return feed_fail_nomem();
        memcpy(next->before, counts, self->count * sizeof *counts);
        if (halve(self, next, 0, self->count) <= 0)
            break;
        self->end += find_length(self, next, counts);
    } while (self->to_the_end && self->end < INT64_MAX);
    return FEED_OK;
}

static int start_after(feed_mix_order *self, const uint64_t *given, uint64_t *counts)
{
    for (size_t i = 0; i < self->count; i++) {
        counts[i] = given[i];
        if (given[i] > (uint64_t)self->inputs[i].length || given[i] > INT64_MAX - self->end)
            return feed_fail(FEED_ERR_MISMATCH,
                             "mix: the state counts more rows than input %zu has", i);
        self->end += given[i];
    }
    return FEED_OK;
}

static int make(const feed_mixed_input *inputs, size_t count, bool to_the_end,
                const uint64_t *given, feed_mix_order **out)
{
    feed_mix_order *self = calloc(1, sizeof *self + count * sizeof *inputs);
    uint64_t *counts = calloc(count, sizeof *counts);
    int status = self && counts ? FEED_OK : feed_fail_nomem();
    if (self) {
        self->count = count;
        self->to_the_end = to_the_end;
        memcpy(self->inputs, inputs, count * sizeof *inputs);
    }
    if (!status && given)
        status = start_after(self, given, counts);
    if (!status)
        status = add_phases(self, counts);
    free(counts);
    if (status)
        feed_mix_order_free(self);
    *out = status ? NULL : self;
    return status;
}

int feed_mix_order_create(const feed_mixed_input *inputs, size_t count, bool to_the_end,
                          feed_mix_order **out)
{
    return make(inputs, count, to_the_end, NULL, out);
}

int feed_mix_order_resume(const feed_mix_order *whole, const uint64_t *counts, feed_mix_order **out)
{
    return make(whole->inputs, whole->count, whole->to_the_end, counts, out);
}

void feed_mix_order_free(feed_mix_order *order)
{
    if (!order)
        return;
    for (size_t i = 0; i < order->phase_count; i++) {
        free(order->phases[i].before);
        free(order->phases[i].halvings);
    }
    free(order->phases);
    free(order);
}

uint64_t feed_mix_order_start(const feed_mix_order *order)
{
    return order->phases[0].start;
}

uint64_t feed_mix_order_end(const feed_mix_order *order)
{
    return order->end;
}

uint64_t feed_mix_order_hash(const feed_mix_order *order)
{
    uint64_t hash = STRETCH_KEY;
    for (const phase *in = order->phases; in < order->phases + order->phase_count; in++)
        for (const halving *own = in->halvings; own < in->halvings + order->count; own++)
            hash = feed_mix(hash, 2 * own->share + own->first_is_lighter);
    return hash;
}

static const phase *phase_at(const feed_mix_order *self, uint64_t position)
{
    size_t low = 0, high = self->phase_count;
    for (size_t middle; (middle = middle_of(low, high)) > low;)
        *(self->phases[middle].start <= position ? &low : &high) = middle;
    return &self->phases[low];
}

size_t feed_mix_order_locate(const feed_mix_order *order, uint64_t position, uint64_t *row)
{
    const phase *in = phase_at(order, position);
    uint64_t rows = position - in->start;
    size_t low = 0, high = order->count;
    for (size_t middle; (middle = middle_of(low, high)) > low;) {
        bool is_first;
        uint64_t first = deal(in, middle, rows, &is_first);
        rows = is_first ? first : rows - first;
        *(is_first ? &high : &low) = middle;
    }
    *row = in->before[low] + rows;
    return low;
}

void feed_mix_order_count(const feed_mix_order *order, uint64_t position, uint64_t *counts)
{
    position = FEED_CLAMP(position, feed_mix_order_start(order), order->end);
    const phase *in = phase_at(order, position);
    count_between(in, 0, order->count, position - in->start, counts);
}
