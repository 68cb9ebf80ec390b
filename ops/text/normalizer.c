/* A *group* is a character and those after it that the steps may reorder or compose with it. Groups
 * are normalized one by one, and since a script has few of them, their results are remembered. */
#include "ops/text/normalizer.h"

#include <stdlib.h>

#include <utf8proc.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

enum {
    MOST_FROM_ONE = 18, /* the longest decomposition, that of U+FDFA */
    DOTTED_CAPITAL_I = 0x130,
    DOT_ABOVE = 0x307,
    CODE_BITS = 21,
    MEMO_BITS = 12,
    MEMO_CHARACTERS = 64 / CODE_BITS,
    MEMO_BYTES = 22,
    BURST = 64, /* characters, after which a text may be ASCII again */
};

typedef struct feed_normal_memo {
    uint64_t key; /* each character of the group, plus 1 */
    char bytes[MEMO_BYTES];
    uint8_t size; /* more than MEMO_BYTES for a result that does not fit */
    bool leads;   /* it begins a group, whatever is before it */
} memo;

/* The blocks that BERT names, which are not all that Unicode has. */
static bool is_ideograph(int32_t code)
{
    static const int32_t blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (size_t i = 0; i < FEED_COUNT(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1])
            return true;
    return false;
}

static inline unsigned classes_of(int32_t code, bool current)
{
    unsigned classes = feed_character_classes[code];
    if (!current || code < 0x80)
        return classes;
    const utf8proc_property_t *property = utf8proc_get_property(code);
    int category = property->category;
    classes &= ~(unsigned)(FEED_NONSPACING | FEED_PUNCTUATION);
    return classes | FEED_DECOMPOSES |
           (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? FEED_COMBINES
                                                                                 : 0) |
           (category == UTF8PROC_CATEGORY_MN ? FEED_NONSPACING : 0) |
           (category == UTF8PROC_CATEGORY_CF ? FEED_CONTROL : 0) |
           (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO ? FEED_PUNCTUATION
                                                                                 : 0);
}

static size_t decompose(int32_t code, unsigned classes, int32_t *out, utf8proc_option_t options)
{
    if (!(classes & FEED_DECOMPOSES))
        return 1;
    return (size_t)utf8proc_decompose_char(code, out, MOST_FROM_ONE, options, NULL);
}

/* Writes what one character becomes, and gives the count. */
static inline size_t change(feed_normal_step step, int32_t code, bool current, int32_t *out)
{
    unsigned classes = classes_of(code, current);
    out[0] = code;
    switch (step) {
    case FEED_DROP_CONTROLS:
        return !(classes & FEED_CONTROL);
    case FEED_DROP_MARKS:
        return !(classes & FEED_MARK);
    case FEED_DROP_NONSPACING:
        return !(classes & FEED_NONSPACING);
    case FEED_BLANK_SPACES:
    case FEED_BLANK_PUNCTUATION:
        if (classes & (step == FEED_BLANK_SPACES ? FEED_SPACE : FEED_PUNCTUATION))
            out[0] = ' ';
        return 1;
    case FEED_SPACE_IDEOGRAPHS:
        if (!is_ideograph(code))
            return 1;
        out[0] = out[2] = ' ';
        out[1] = code;
        return 3;
    case FEED_LOWERCASE:
        out[0] = feed_lowercase(code);
        out[1] = DOT_ABOVE;
        return 1 + (code == DOTTED_CAPITAL_I);
    case FEED_DECOMPOSE:
        return decompose(code, classes, out, UTF8PROC_DECOMPOSE);
    case FEED_DECOMPOSE_COMPATIBLY:
        return decompose(code, classes, out, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT);
    case FEED_COMPOSE:
        break;
    }
    return 1;
}

static int change_each(feed_normal_step step, bool current, feed_normal_room *room)
{
    feed_codes from = room->codes, *to = &room->spare;
    to->count = 0;
    for (size_t i = 0; i < from.count; i++) {
        if (FEED_RESERVE(to->items, to->capacity, to->count + MOST_FROM_ONE))
            return FEED_ERR_NOMEM;
        to->count += change(step, from.items[i], current, to->items + to->count);
    }
    room->codes = *to;
    room->spare = from;
    return FEED_OK;
}

static int combining_class(int32_t code, bool current)
{
    return current || feed_character_classes[code] & FEED_COMBINES
               ? utf8proc_get_property(code)->combining_class
               : 0;
}

static int rising(const void *a, const void *b)
{
    return *(const uint64_t *)a < *(const uint64_t *)b ? -1 : 1;
}

/* A stable sort by class. utf8proc's own is quadratic in the number of marks. */
static int sort_marks(int32_t *marks, size_t count, feed_normal_room *room)
{
    if (FEED_RESERVE(room->order, room->order_capacity, count))
        return FEED_ERR_NOMEM;
    for (size_t i = 0; i < count; i++)
        room->order[i] =
            (uint64_t)combining_class(marks[i], true) << 56 | (uint64_t)i << CODE_BITS | marks[i];
    qsort(room->order, count, sizeof *room->order, rising);
    for (size_t i = 0; i < count; i++)
        marks[i] = (int32_t)(room->order[i] & ((1 << CODE_BITS) - 1));
    return FEED_OK;
}

static int order_marks(bool current, feed_normal_room *room)
{
    const feed_codes *codes = &room->codes;
    for (size_t start = 0, end; start < codes->count; start = end + 1) {
        bool sorted = true;
        int last = 0, class;
        for (end = start;
             end < codes->count && (class = combining_class(codes->items[end], current)); end++) {
            sorted &= class >= last;
            last = class;
        }
        if (!sorted && sort_marks(codes->items + start, end - start, room))
            return FEED_ERR_NOMEM;
    }
    return FEED_OK;
}

/* Composes each character with those after it that combine. */
static void compose(feed_codes *codes, bool current)
{
    size_t kept = 0;
    for (size_t at = 0; at < codes->count;) {
        int32_t *group = codes->items + kept;
        utf8proc_ssize_t size = 0;
        do
            group[size++] = codes->items[at++];
        while (at < codes->count && classes_of(codes->items[at], current) & FEED_COMBINES);
        if (size > 1)
            size = utf8proc_normalize_utf32(group, size, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
        kept += (size_t)size;
    }
    codes->count = kept;
}

/* Leaves in room->codes what a text becomes. *leads is whether it would after any other text. */
static int run_steps(const feed_normalizer *normalizer, feed_slice text, feed_normal_room *room,
                     bool *leads)
{
    feed_codes *codes = &room->codes;
    bool current = normalizer->current;
    int status = FEED_RESERVE(codes->items, codes->capacity, feed_slice_size(text));
    for (codes->count = 0; !status && text.at < text.end;)
        codes->items[codes->count++] = feed_utf8_take(&text.at);
    *leads = true;
    for (size_t i = 0; !status && i < normalizer->count; i++) {
        feed_normal_step step = normalizer->steps[i];
        if (step == FEED_COMPOSE)
            compose(codes, current);
        else
            status = change_each(step, current, room);
        if (!status && (step == FEED_DECOMPOSE || step == FEED_DECOMPOSE_COMPATIBLY))
            status = order_marks(current, room);
        if (step >= FEED_DECOMPOSE)
            *leads &= codes->count && !(classes_of(codes->items[0], current) & FEED_COMBINES);
    }
    return status;
}

static size_t write_codes(const feed_codes *codes, char *out)
{
    size_t size = 0;
    for (size_t i = 0; i < codes->count; i++)
        size += (size_t)utf8proc_encode_char(codes->items[i], (uint8_t *)out + size);
    return size;
}

static int learn(const feed_normalizer *normalizer, feed_slice group, uint64_t key,
                 feed_normal_room *room, memo *slot)
{
    char bytes[4 * MEMO_BYTES];
    *slot = (memo){.size = MEMO_BYTES + 1};
    if (run_steps(normalizer, group, room, &slot->leads))
        return FEED_ERR_NOMEM;
    if (room->codes.count <= MEMO_BYTES) {
        slot->size = (uint8_t)write_codes(&room->codes, bytes);
        memcpy(slot->bytes, bytes, FEED_MIN(slot->size, MEMO_BYTES));
    }
    slot->key = key;
    return FEED_OK;
}

/* The characters of one script lie together. */
static inline memo *slot_of(memo *memos, uint64_t key)
{
    return &memos[(key + ((key >> MEMO_BITS) * FEED_GOLDEN >> (64 - MEMO_BITS))) %
                  (1 << MEMO_BITS)];
}

/* A group's memo, which lasts until the next call. NULL when out of memory. */
static inline const memo *recall(const feed_normalizer *normalizer, feed_slice group, uint64_t key,
                                 feed_normal_room *room)
{
    memo *slot = slot_of(room->memos, key);
    return slot->key == key || !learn(normalizer, group, key, room, slot) ? slot : NULL;
}

static inline const memo *take_character(const feed_normalizer *normalizer, const char **at,
                                         feed_normal_room *room)
{
    const char *start = *at;
    uint64_t key = (uint64_t)feed_utf8_take(at) + 1;
    return recall(normalizer, (feed_slice){start, *at}, key, room);
}

/* Gives each character of a group what it would become by itself if that is next in the result, and
 * otherwise one character of it. The last takes all that is left. */
static int trace_group(const feed_normalizer *normalizer, feed_piece group, size_t done,
                       feed_normal_room *room)
{
    feed_draft *out = &room->result;
    for (const char *at = group.text.at; done < out->size;) {
        feed_interval origin = *feed_piece_origin(group, at);
        const memo *alone = take_character(normalizer, &at, room);
        if (!alone)
            return FEED_ERR_NOMEM;
        const char *end = out->data + done;
        if (at == group.text.end)
            end = out->data + out->size;
        else if (alone->size <= FEED_MIN(out->size - done, MEMO_BYTES) &&
                 !memcmp(end, alone->bytes, alone->size))
            end += alone->size;
        else
            feed_utf8_take(&end);
        while (out->data + done < end)
            out->origins[done++] = origin;
    }
    return FEED_OK;
}

/* Adds the group that *rest starts with to the result, and cuts it off. */
static int add_group(const feed_normalizer *normalizer, feed_slice *rest, feed_normal_room *room)
{
    feed_slice group = {rest->at, rest->at};
    uint64_t key = (uint64_t)feed_utf8_take(&group.end) + 1;
    size_t characters = 1;
    for (const char *next = group.end; next < rest->end; group.end = next, characters++) {
        const memo *follower = take_character(normalizer, &next, room);
        if (!follower)
            return FEED_ERR_NOMEM;
        if (follower->leads)
            break;
        key = key << CODE_BITS | follower->key;
    }
    rest->at = group.end;

    feed_draft *out = &room->result;
    const memo *known = NULL;
    if (characters <= MEMO_CHARACTERS && !(known = recall(normalizer, group, key, room)))
        return FEED_ERR_NOMEM;
    int status;
    if (known && known->size <= MEMO_BYTES) {
        if (!(status = feed_draft_reserve(out, known->size))) {
            memcpy(out->data + out->size, known->bytes, MEMO_BYTES);
            out->size += known->size;
        }
    } else if (!(status = run_steps(normalizer, group, room, &(bool){0})) &&
               !(status = feed_draft_reserve(out, 4 * room->codes.count))) {
        out->size += write_codes(&room->codes, out->data + out->size);
    }
    return status;
}

/* Adds the ASCII that *rest starts with, but for a last letter that may compose with what follows.
 */
static int add_ascii(const feed_normalizer *normalizer, feed_piece piece, feed_slice *rest,
                     feed_draft *out)
{
    int status = feed_draft_reserve(out, feed_slice_size(*rest));
    if (status)
        return status;
    const uint8_t *ascii = normalizer->ascii;
    const char *at = rest->at, *end = rest->end;
    for (char *to = out->data + out->size; at < end && ascii[(uint8_t)*at]; at++)
        *to++ = (char)ascii[(uint8_t)*at];
    size_t size = (size_t)(at - rest->at) - (at < end);
    if (piece.origins)
        memcpy(out->origins + out->size, feed_piece_origin(piece, rest->at),
               size * sizeof *piece.origins);
    out->size += size;
    rest->at += size;
    return FEED_OK;
}

/* Adds the characters that *rest starts with for as long as each is a group and has its memo. */
static int add_remembered(feed_slice *rest, feed_normal_room *room)
{
    feed_draft *out = &room->result;
    int status = feed_draft_reserve(out, (size_t)BURST * MEMO_BYTES);
    if (status)
        return status;
    memo *memos = room->memos;
    char *to = out->data + out->size, *settled = to;
    const char *at = rest->at, *end = rest->end, *unsettled = at;
    for (int left = BURST; left && at < end; left--) {
        const char *next = at;
        uint64_t key = (uint64_t)feed_utf8_take(&next) + 1;
        const memo *known = slot_of(memos, key);
        if (known->key != key || !known->leads || known->size > MEMO_BYTES)
            break;
        settled = to;
        unsettled = at;
        memcpy(to, known->bytes, MEMO_BYTES);
        to += known->size;
        at = next;
    }
    /* The last may turn out to have followers. */
    out->size = (size_t)((at == end ? to : settled) - out->data);
    rest->at = at == end ? end : unsettled;
    return FEED_OK;
}

int feed_normalize(const feed_normalizer *normalizer, feed_piece *piece, feed_normal_room *room)
{
    if (!normalizer->count)
        return FEED_OK;
    if (!room->memos && !(room->memos = calloc(1 << MEMO_BITS, sizeof *room->memos)))
        return feed_fail_nomem();
    feed_draft *out = &room->result;
    int status = feed_draft_begin(out, *piece);
    for (feed_slice rest = piece->text; !status && rest.at < rest.end;) {
        if (normalizer->ascii[(uint8_t)*rest.at] &&
            ((status = add_ascii(normalizer, *piece, &rest, out)) || rest.at == rest.end))
            break;
        if (!piece->origins && ((status = add_remembered(&rest, room)) || rest.at == rest.end))
            break;
        const char *start = rest.at;
        size_t done = out->size;
        status = add_group(normalizer, &rest, room);
        if (!status && piece->origins)
            status = trace_group(normalizer, feed_piece_part(*piece, start, rest.at), done, room);
    }
    if (!status)
        *piece = feed_draft_piece(out);
    return status;
}

int feed_normalizer_add(feed_normalizer *normalizer, feed_normal_step step)
{
    if (normalizer->count == FEED_MAX_NORMAL_STEPS)
        return feed_fail(FEED_ERR_UNSUPPORTED, "more than %d steps are not supported",
                         FEED_MAX_NORMAL_STEPS);
    feed_unicode_prepare();
    for (int code = 0; code < 0x80; code++) {
        int32_t out[MOST_FROM_ONE];
        bool kept = change(step, normalizer->count ? normalizer->ascii[code] : code, false, out);
        normalizer->ascii[code] = kept ? (uint8_t)out[0] : 0;
    }
    normalizer->steps[normalizer->count++] = step;
    normalizer->blanks |= step <= FEED_SPACE_IDEOGRAPHS;
    return FEED_OK;
}

void feed_normal_room_destroy(feed_normal_room *room)
{
    free(room->codes.items);
    free(room->spare.items);
    free(room->order);
    free(room->memos);
    feed_draft_destroy(&room->result);
    *room = (feed_normal_room){0};
}
