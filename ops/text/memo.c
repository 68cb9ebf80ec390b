#include "ops/text/memo.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LINE_BYTES = 2 * sizeof(feed_memo_slot),
    SLOTS_BYTES = LINE_BYTES << FEED_MEMO_LINE_BITS,
    SPILL_WORDS = 1 << 20,
    HUGE_PAGE = 2 << 20,
};

static void forget(feed_memo *memo)
{
    memset(memo->slots, 0, SLOTS_BYTES);
    memo->spilled = 0;
}

int feed_memo_init(feed_memo *memo)
{
    memo->slots = aligned_alloc(HUGE_PAGE, SLOTS_BYTES);
    memo->spill = malloc(SPILL_WORDS * sizeof *memo->spill);
    if (!memo->slots || !memo->spill) {
        feed_memo_destroy(memo);
        return feed_fail_nomem();
    }
    /* Slots are hit at random, so small pages would miss the TLB on most words. It is only advice.
     */
    (void)madvise(memo->slots, SLOTS_BYTES, MADV_HUGEPAGE);
    forget(memo);
    return FEED_OK;
}

void feed_memo_destroy(feed_memo *memo)
{
    free(memo->slots);
    free(memo->spill);
    *memo = (feed_memo){0};
}

static feed_memo_key key_of(feed_piece text, feed_memo_kind kind)
{
    size_t size = feed_piece_size(text);
    if (size <= FEED_MEMO_SLOT_BYTES)
        return feed_memo_short_key(text.at, size, kind);
    return (feed_memo_key){feed_hash(0, text.at, size), (uint64_t)(size | kind) << 56};
}

static bool spills(size_t size, size_t count)
{
    return size > FEED_MEMO_SLOT_BYTES || count > FEED_MEMO_SLOT_IDS;
}

const uint32_t *feed_memo_find(const feed_memo *memo, feed_piece text, feed_memo_kind kind,
                               size_t *count)
{
    size_t size = feed_piece_size(text);
    const feed_memo_slot *slot =
        size <= FEED_MEMO_MAX_BYTES ? feed_memo_slot_of(memo, key_of(text, kind)) : NULL;
    if (!slot)
        return NULL;
    *count = slot->count;
    if (!spills(size, slot->count))
        return slot->ids;
    const uint32_t *ids = memo->spill + slot->ids[0];
    return size <= FEED_MEMO_SLOT_BYTES || !memcmp(ids + slot->count, text.at, size) ? ids : NULL;
}

void feed_memo_put(feed_memo *memo, feed_piece text, feed_memo_kind kind, const uint32_t *ids,
                   size_t count)
{
    size_t size = feed_piece_size(text), kept = size > FEED_MEMO_SLOT_BYTES ? size : 0;
    size_t words = count + (kept + sizeof *ids - 1) / sizeof *ids;
    if (size > FEED_MEMO_MAX_BYTES || words > SPILL_WORDS)
        return;
    feed_memo_slot slot = {key_of(text, kind), .count = (uint32_t)count};
    if (spills(size, count)) {
        if (memo->spilled + words > SPILL_WORDS)
            forget(memo);
        slot.ids[0] = (uint32_t)memo->spilled;
        memcpy(mempcpy(memo->spill + memo->spilled, ids, count * sizeof *ids), text.at, kept);
        memo->spilled += words;
    } else {
        for (size_t i = 0; i < count; i++)
            slot.ids[i] = ids[i];
    }
    feed_memo_slot *line = feed_memo_line(memo, slot.key);
    line[1] = line[0];
    line[0] = slot;
}
