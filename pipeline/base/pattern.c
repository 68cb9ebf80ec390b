#include "pipeline/base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "pipeline/base/error.h"

static int fail_pcre2(int status, int error)
{
    if (error == PCRE2_ERROR_HEAP_FAILED || error == PCRE2_ERROR_NOMEMORY)
        return feed_fail_nomem();
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(error, message, sizeof message);
    return feed_fail(status, "%s", (const char *)message);
}

int feed_pattern_compile(const char *source, feed_pattern_syntax syntax, feed_pattern **pattern)
{
    /* \C could end a match inside a character. */
    static const uint32_t options[] = {
        [FEED_PATTERN_PLAIN] = PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C,
        [FEED_PATTERN_BY_LINE] = PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_MULTILINE,
        [FEED_PATTERN_LITERAL] = PCRE2_LITERAL,
    };
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | options[syntax], &error, &offset, NULL);
    if (!code)
        return fail_pcre2(FEED_ERR_INVALID, error);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    *pattern = (feed_pattern *)code;
    return FEED_OK;
}

void feed_pattern_free(feed_pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

bool feed_pattern_matches_empty(const feed_pattern *pattern)
{
    uint32_t matches;
    pcre2_pattern_info((const pcre2_code *)pattern, PCRE2_INFO_MATCHEMPTY, &matches);
    return matches;
}

static int match_from(const feed_pattern *pattern, feed_slice text, const char *from,
                      uint32_t options, pcre2_match_data *data)
{
    return pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text.at, feed_slice_size(text),
                       (size_t)(from - text.at), PCRE2_NO_UTF_CHECK | options, data, NULL);
}

int feed_pattern_find(const feed_pattern *pattern, feed_slice text, const char *from,
                      feed_pattern_room **room, feed_slice *match)
{
    if (!*room && !(*room = (feed_pattern_room *)pcre2_match_data_create(1, NULL)))
        return feed_fail_nomem();
    pcre2_match_data *data = (pcre2_match_data *)*room;
    int result = match_from(pattern, text, from, 0, data);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) /* the interpreter backtracks on the heap */
        result = match_from(pattern, text, from, PCRE2_NO_JIT, data);
    if (result < PCRE2_ERROR_NOMATCH) {
        int status = fail_pcre2(FEED_ERR_BAD_ROW, result);
        return feed_fail_at(status, "the pattern gave up");
    }
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(data);
    *match = result == PCRE2_ERROR_NOMATCH ? (feed_slice){0}
                                           : (feed_slice){text.at + found[0], text.at + found[1]};
    return FEED_OK;
}

void feed_pattern_room_free(feed_pattern_room *room)
{
    pcre2_match_data_free((pcre2_match_data *)room);
}
