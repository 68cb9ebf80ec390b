#include "ops/text/tokenizer/window.h"

#include "pipeline/base/array.h"
#include "pipeline/row/work.h"

/* Writes `count` elements of `size` bytes: those of `ids`, or `same` for each where that is NULL.
 */
static void write_elements(void *to, size_t size, const uint32_t *ids, int64_t same, size_t count)
{
#define WRITE_AS(type)                                     \
    case sizeof(type):                                     \
        for (size_t i = 0; i < count; i++)                 \
            ((type *)to)[i] = (type)(ids ? ids[i] : same); \
        break;
    switch (size) {
        WRITE_AS(uint8_t)
        WRITE_AS(uint16_t)
        WRITE_AS(uint32_t)
        WRITE_AS(uint64_t)
    }
#undef WRITE_AS
}

static feed_interval trimmed(const feed_tokenizer *tokenizer, feed_token_place place, bool first)
{
    feed_interval offsets = place.characters;
    if (!tokenizer->trims_offsets)
        return offsets;
    if (!((first || !offsets.start) && tokenizer->keeps_first_space && place.leading == 1))
        offsets.start = FEED_MIN(offsets.start + place.leading, offsets.end);
    if (offsets.end >= place.trailing)
        offsets.end = FEED_MAX(offsets.end - place.trailing, offsets.start);
    return offsets;
}

static void write_places(const feed_window *window, int text, feed_token_fact fact, int64_t *to)
{
    for (size_t i = 0; i < window->counts[text]; i++) {
        feed_token_place place = window->encoder->places[window->starts[text] + i];
        if (fact == FEED_TOKEN_WORD) {
            *to++ = place.word;
        } else {
            feed_interval offsets = trimmed(window->encoder->tokenizer, place, !i);
            *to++ = offsets.start;
            *to++ = offsets.end;
        }
    }
}

int feed_window_write(const feed_window *window, feed_token_fact fact, feed_type type,
                      feed_work *work, feed_value *value)
{
    const feed_template *template = window->template;
    int64_t shape[] = {(int64_t)(window->counts[0] + window->counts[1]), 2};
    for (size_t i = 0; i < template->count; i++)
        shape[0] += template->items[i].text < 0;
    int rank = fact == FEED_TOKEN_OFFSETS ? 2 : 1;
    int status = feed_work_tensor(work, type, rank, shape, value);
    if (status)
        return status;
    char *to = value->data;
    size_t size = feed_type_size(type);
    for (size_t i = 0; i < template->count; i++) {
        const struct feed_template_item *item = &template->items[i];
        int text = item->text;
        size_t count = (text < 0 ? 1 : window->counts[text]) * (size_t)rank;
        const int64_t same[] = {
            [FEED_TOKEN_ID] = item->id, [FEED_TOKEN_ONE] = 1,   [FEED_TOKEN_TYPE] = item->type,
            [FEED_TOKEN_TEXT] = text,   [FEED_TOKEN_WORD] = -1, [FEED_TOKEN_OFFSETS] = 0};
        if (text >= 0 && fact == FEED_TOKEN_ID && count)
            write_elements(to, size, window->encoder->ids + window->starts[text], 0, count);
        else if (text >= 0 && fact >= FEED_TOKEN_WORD)
            write_places(window, text, fact, (int64_t *)to);
        else
            write_elements(to, size, NULL, same[fact], count);
        to += count * size;
    }
    return FEED_OK;
}
