#include "pipeline/loader/mixes.h"

#include <stdlib.h>

/* As with every number that is no count, a JSON reader with only doubles must keep it. */
static json_int_t weights_of(const feed_cursor *mix)
{
    return (json_int_t)(feed_mix_order_hash(mix->dataset->mix_order) >> 11);
}

static int add_counts(json_t *entry, const feed_cursor *mix, const uint64_t *words,
                      uint64_t position)
{
    uint64_t *counts = calloc(mix->input_count, sizeof *counts);
    if (!counts)
        return feed_fail_nomem();
    feed_mix_order *resumed = NULL;
    const feed_mix_order *whole = mix->dataset->mix_order;
    int status = words[FEED_WORD_MIX_END]
                     ? feed_mix_order_resume(whole, words + FEED_WORD_MIX_COUNTS, &resumed)
                     : FEED_OK;
    if (!status) {
        feed_mix_order_count(resumed ? resumed : whole, position, counts);
        json_t *list = json_array();
        int failed = 0;
        for (size_t i = 0; i < mix->input_count; i++)
            failed |= json_array_append_new(list, json_integer((json_int_t)counts[i]));
        failed |= json_object_set_new(entry, "counts", list);
        status = failed ? feed_fail_nomem() : FEED_OK;
    }
    feed_mix_order_free(resumed);
    free(counts);
    return status;
}

/* `position` is that of the mix below, where the words say it with no row to read again. */
static int describe(const feed_cursor *cursor, const uint64_t *words, bool exact,
                    const uint64_t *position, json_t *list)
{
    exact &= !words[FEED_WORD_SKIP];
    if (cursor->divides)
        position = exact && cursor->course.words ? &words[FEED_WORD_POSITION] : NULL;
    int status = FEED_OK;
    if (feed_cursor_is_indexed_mix(cursor)) {
        json_t *entry = json_pack("{sI}", "weights", weights_of(cursor));
        if (json_array_append_new(list, entry))
            return feed_fail_nomem();
        status = position ? add_counts(entry, cursor, words, *position) : FEED_OK;
        position = NULL;
    }
    for (size_t i = 0; !status && i < cursor->input_count; i++)
        status = describe(cursor->inputs[i], words + feed_cursor_input_offset(cursor, i), exact,
                          position, list);
    return status;
}

int feed_mixes_describe(const feed_cursor *top, const uint64_t *words, bool fits_all_ranks,
                        json_t *list)
{
    return describe(top, words, fits_all_ranks, NULL, list);
}

static int change_course(const feed_cursor *mix, uint64_t *words, const json_t *counts)
{
    if (json_array_size(counts) != mix->input_count)
        return feed_fail(
            FEED_ERR_MISMATCH,
            "the state was saved with other weights for a mix. They can change only "
            "in a tree that is indexed and drops no row, with nothing but map, select, "
            "drop, rename and take between the mix and batch; repeat its inputs in "
            "place of the mix");
    for (size_t i = 0; i < mix->input_count; i++)
        words[FEED_WORD_MIX_COUNTS + i] = (uint64_t)json_integer_value(json_array_get(counts, i));
    feed_mix_order *rest;
    int status =
        feed_mix_order_resume(mix->dataset->mix_order, words + FEED_WORD_MIX_COUNTS, &rest);
    if (!status)
        words[FEED_WORD_MIX_END] = FEED_MIN(feed_mix_order_end(rest), FEED_MIX_NEVER_ENDS);
    feed_mix_order_free(rest);
    return status;
}

static int adapt(const feed_cursor *cursor, uint64_t *words, const json_t *list, size_t *met)
{
    int status = FEED_OK;
    if (feed_cursor_is_indexed_mix(cursor)) {
        const json_t *entry = json_array_get(list, (*met)++);
        if (json_integer_value(json_object_get(entry, "weights")) != weights_of(cursor))
            status = change_course(cursor, words, json_object_get(entry, "counts"));
    }
    for (size_t i = 0; !status && i < cursor->input_count; i++)
        status = adapt(cursor->inputs[i], words + feed_cursor_input_offset(cursor, i), list, met);
    return status;
}

int feed_mixes_adapt(const feed_cursor *top, uint64_t *words, const json_t *list)
{
    return adapt(top, words, list, &(size_t){0});
}

uint64_t feed_mixes_check(uint64_t sum, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *counts = json_object_get(entry, "counts");
        sum = feed_mix(sum, (uint64_t)json_integer_value(json_object_get(entry, "weights")));
        for (size_t j = 0; j < json_array_size(counts); j++)
            sum = feed_mix(sum, (uint64_t)json_integer_value(json_array_get(counts, j)));
    }
    return sum;
}
