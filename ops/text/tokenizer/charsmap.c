/* The table is the size of a double-array trie, the trie in 32-bit units, and then the
 * replacements, each with a zero byte after it.
 *
 * `tokenizers` does not apply it as SentencePiece does. It cuts the text into graphemes. One of
 * fewer than six bytes is replaced whole, by the shortest key that it starts with; any other is
 * looked up a character at a time. */
#include "ops/text/tokenizer/charsmap.h"

#include <stdlib.h>

#include <utf8proc.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"

enum { UNIT_BYTES = 4, WHOLE_GRAPHEME_BYTES = 5, BASIC_PLANE = 0x10000 };
enum { ACUTE_ACCENT = 0x301, NON_JOINER = 0x200c };

/* Most text is skipped with no look at its graphemes. Neither of the first two kinds is a key. */
enum {
    QUIET,     /* it has a grapheme boundary before it, after one of these two kinds */
    LONG_MARK, /* of three bytes: after a character as long, it makes the grapheme a long one */
    LOUD,
};

struct feed_charsmap {
    uint8_t kinds[BASIC_PLANE];
    bool quiet_ascii; /* from the space to the tilde */
    size_t unit_count;
    feed_slice replacements;
    char table[];
};

static uint32_t unit_at(const feed_charsmap *map, size_t place)
{
    return place < map->unit_count
               ? (uint32_t)feed_little_endian(map->table + UNIT_BYTES * (1 + place), UNIT_BYTES)
               : UINT32_MAX;
}

/* A unit has its byte in bits 0 to 7, and bit 8 if a key ends there. Bits 10 and up lead to its
 * children, in steps of 256 if it has bit 9. A unit with bit 31 is a key's value instead. */
static uint32_t children_of(uint32_t unit)
{
    return unit >> 10 << (unit & 1 << 9 ? 8 : 0);
}

/* The replacement of the shortest key that a text starts with, or NULL. */
static const char *look_up(const feed_charsmap *map, feed_slice text)
{
    const uint32_t is_value = UINT32_C(1) << 31;
    size_t place = children_of(unit_at(map, 0));
    for (; text.at < text.end && *text.at; text.at++) {
        place ^= (uint8_t)*text.at;
        uint32_t unit = unit_at(map, place);
        if ((unit & (is_value | 0xff)) != (uint8_t)*text.at)
            break;
        place ^= children_of(unit);
        if (!(unit & 1 << 8))
            continue;
        size_t value = unit_at(map, place) & ~is_value;
        bool sound = value < feed_slice_size(map->replacements) &&
                     !feed_utf8_continues(map->replacements.at[value]);
        return sound ? map->replacements.at + value : NULL;
    }
    return NULL;
}

/* A mark that is newer than utf8proc's Unicode breaks graphemes as an old one does. */
static int32_t stand_in(int32_t code)
{
    bool marks = (feed_character_classes[code] & (FEED_WORDLIKE | FEED_LETTER | FEED_NUMBER)) ==
                 FEED_WORDLIKE;
    return marks && utf8proc_category(code) == UTF8PROC_CATEGORY_CN ? ACUTE_ACCENT : code;
}

static uint8_t kind_of(const feed_charsmap *map, int32_t code)
{
    uint8_t bytes[4];
    size_t size = (size_t)utf8proc_encode_char(code, bytes);
    if (look_up(map, feed_slice_of(bytes, size)))
        return LOUD;
    switch (utf8proc_get_property(stand_in(code))->boundclass) {
    case UTF8PROC_BOUNDCLASS_OTHER:
    case UTF8PROC_BOUNDCLASS_CONTROL:
    case UTF8PROC_BOUNDCLASS_LV:
    case UTF8PROC_BOUNDCLASS_LVT:
    case UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC:
        return QUIET;
    case UTF8PROC_BOUNDCLASS_EXTEND:
    case UTF8PROC_BOUNDCLASS_SPACINGMARK:
        return size == 3 ? LONG_MARK : LOUD;
    default:
        return LOUD;
    }
}

/* Gives the count of bytes, or 0 for what is not base64. */
static size_t decode_base64(const char *text, char *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    for (uint32_t bits = 0, held = 0; *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit)
            return 0;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((held += 6) >= 8)
            out[size++] = (char)(bits >> (held -= 8));
    }
    return size;
}

int feed_charsmap_read(const char *base64, feed_charsmap **map)
{
    /* The zeros that are left over end the last replacement. */
    feed_charsmap *new = *map = calloc(1, sizeof *new + strlen(base64) + UNIT_BYTES);
    if (!new)
        return feed_fail_nomem();
    size_t size = decode_base64(base64, new->table);
    new->unit_count = feed_little_endian(new->table, UNIT_BYTES) / UNIT_BYTES;
    size_t start = UNIT_BYTES * (1 + new->unit_count);
    if (start > size || feed_utf8_valid_prefix(new->table + start, size - start) < size - start)
        return feed_fail(FEED_ERR_INVALID, "'precompiled_charsmap' is damaged");
    new->replacements = (feed_slice){new->table + start, new->table + size};
    for (int32_t code = 0; code < BASIC_PLANE; code++)
        new->kinds[code] = kind_of(new, code);
    new->quiet_ascii = true;
    for (int code = ' '; code <= '~'; code++)
        new->quiet_ascii &= new->kinds[code] == QUIET;
    return FEED_OK;
}

static bool is_printable_ascii(const char *eight)
{
    const uint64_t ones = UINT64_MAX / 0xff, bytes = feed_little_endian(eight, 8);
    return !((bytes | (bytes + ones) | (bytes - ones * ' ')) & ones * 0x80);
}

static const char *skip_quiet(const feed_charsmap *map, const char *at, const char *end)
{
    while (map->quiet_ascii && end - at >= 8 && is_printable_ascii(at))
        at += 8;
    unsigned loudest = QUIET;
    for (const char *next = at; next < end; at = next) {
        int32_t code = feed_utf8_take(&next);
        if (code >= BASIC_PLANE || map->kinds[code] > loudest)
            break;
        loudest = next - at == 3 ? LONG_MARK : QUIET;
    }
    return at;
}

/* A grapheme boundary that is not after the start of the loud character's grapheme. */
static const char *boundary_before(const feed_charsmap *map, const char *start, const char *loud)
{
    while (loud > start) {
        const char *own = loud = feed_utf8_back(loud);
        if (map->kinds[feed_utf8_take(&own)] == QUIET)
            break;
    }
    return loud;
}

static const char *end_of_grapheme(const char *at, const char *end)
{
    int32_t state = 0, last = stand_in(feed_utf8_take(&at));
    for (const char *next = at; next < end; at = next) {
        int32_t code = stand_in(feed_utf8_take(&next));
        if (utf8proc_grapheme_break_stateful(last, code, &state))
            break;
        last = code;
    }
    return at;
}

static bool is_consonant(int32_t code)
{
    static const int32_t runs[][2] = {
        {0x915, 0x939}, {0x958, 0x95f}, {0x978, 0x97f}, {0x995, 0x9b9}, {0x9dc, 0x9df},
        {0x9f0, 0x9f1}, {0xa95, 0xab9}, {0xaf9, 0xaf9}, {0xb15, 0xb39}, {0xb5c, 0xb5f},
        {0xb71, 0xb71}, {0xc15, 0xc39}, {0xc58, 0xc5a}, {0xd15, 0xd3a}};
    for (size_t i = 0; i < FEED_COUNT(runs) && code >= runs[i][0]; i++)
        if (code <= runs[i][1])
            return feed_character_classes[code] & FEED_LETTER;
    return false;
}

/* Since Unicode 15.1, which utf8proc may not know, a virama joins two consonants of six Indic
 * scripts into one grapheme. Gives whether the character at `at` is the second of such. */
static bool ends_conjunct(const char *start, const char *at)
{
    if (!is_consonant(feed_utf8_take(&(const char *){at})))
        return false;
    for (bool linked = false; at > start;) {
        at = feed_utf8_back(at);
        int32_t code = feed_utf8_take(&(const char *){at});
        int class = utf8proc_get_property(stand_in(code))->boundclass;
        if ((class != UTF8PROC_BOUNDCLASS_EXTEND && class != UTF8PROC_BOUNDCLASS_ZWJ) ||
            code == NON_JOINER)
            return linked && is_consonant(code);
        linked |= code == 0x94d || code == 0x9cd || code == 0xacd || code == 0xb4d ||
                  code == 0xc4d || code == 0xd4d;
    }
    return false;
}

typedef struct {
    feed_piece source;
    const char *done; /* the source is in the draft up to here */
    feed_draft *draft;
} editing;

/* The new characters come from the old ones in turn, and those that are left from the last. */
static int replace(editing *edit, feed_slice old, const char *new)
{
    int status =
        edit->done == edit->source.text.at ? feed_draft_begin(edit->draft, edit->source) : FEED_OK;
    if (!status)
        status = feed_draft_copy(edit->draft, feed_piece_part(edit->source, edit->done, old.at));
    edit->done = old.end;
    while (!status && *new) {
        const char *character = new, *next = old.at;
        feed_utf8_take(&new);
        status = feed_draft_put(edit->draft, (feed_slice){character, new},
                                feed_piece_origin(edit->source, old.at));
        feed_utf8_take(&next);
        old.at = next < old.end ? next : old.at;
    }
    return status;
}

static int map_grapheme(const feed_charsmap *map, editing *edit, feed_slice grapheme)
{
    const char *new =
        feed_slice_size(grapheme) <= WHOLE_GRAPHEME_BYTES ? look_up(map, grapheme) : NULL;
    if (new && !ends_conjunct(edit->source.text.at, grapheme.at))
        return replace(edit, grapheme, new);
    int status = FEED_OK;
    for (const char *at = grapheme.at, *next = at; !status && at < grapheme.end; at = next) {
        feed_utf8_take(&next);
        if ((new = look_up(map, (feed_slice){at, next})))
            status = replace(edit, (feed_slice){at, next}, new);
    }
    return status;
}

int feed_charsmap_apply(const feed_charsmap *map, feed_piece *piece, feed_draft *draft)
{
    const char *at = piece->text.at, *end = piece->text.end;
    editing edit = {*piece, at, draft};
    int status = FEED_OK;
    for (const char *loud; !status && (loud = skip_quiet(map, at, end)) < end;) {
        for (at = boundary_before(map, at, loud); !status && at <= loud;) {
            const char *start = at;
            at = end_of_grapheme(start, end);
            status = map_grapheme(map, &edit, (feed_slice){start, at});
        }
    }
    if (status || edit.done == piece->text.at ||
        (status = feed_draft_copy(draft, feed_piece_part(*piece, edit.done, end))))
        return status;
    /* To `tokenizers` the result begins where the text did, whatever was removed there. */
    if (piece->origins && draft->size) {
        size_t i = 0;
        do
            draft->origins[i++].start = piece->origins->start;
        while (i < draft->size && feed_utf8_continues(draft->data[i]));
    }
    *piece = feed_draft_piece(draft);
    return FEED_OK;
}
