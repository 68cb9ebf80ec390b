/* Split patterns, on PCRE2. Tokenizer files are written for Oniguruma in its Ruby syntax, so what
 * the two read differently is rewritten where that is simple, and otherwise refused. */
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "ops/text/tokenizer/splitter.h"

/* PCRE2's own \s also has U+180E. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

static int refuse(const char *at, int size)
{
    return feed_fail(FEED_ERR_UNSUPPORTED, "'%.*s' in a pattern is not supported", size, at);
}

static bool is_one_of(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

/* To Oniguruma, \xe9 and \351 are bytes and not characters, and \pL is the letters "pL". */
static bool escape_differs(const char *at)
{
    return (is_one_of(at[1], "pP") && at[2] != '{') ||
           (at[1] == 'x' && is_one_of(at[2], "89abcdefABCDEF")) || strspn(at + 1, "0123456789") > 1;
}

/* Where case is ignored, Oniguruma also takes one character for several, such as U+00DF for "ss".
 */
static int check_caseless(const char *at)
{
    if ((uint8_t)*at > 0x7f)
        return feed_fail(FEED_ERR_UNSUPPORTED, "'(?i:' around other than ASCII is not supported");
    if ((*at == '\\' && is_one_of(at[1], "pPxuD")) ||
        (is_one_of(*at, "sS") && is_one_of(at[1], "sStT")) ||
        (is_one_of(*at, "fF") && is_one_of(at[1], "fFiIlL")))
        return feed_fail(FEED_ERR_UNSUPPORTED, "'%.2s' inside '(?i:' is not supported", at);
    return FEED_OK;
}

/* The size of what stands at `at`, outside a class, if the two read it differently; or else 0. */
static int differing_syntax(const char *at)
{
    if (!strncmp(at, "}+", 2) || !strncmp(at, "{,", 2) || !strncmp(at, "(*", 2) ||
        !strncmp(at, "[]", 2))
        return 2;
    if (!strncmp(at, "[^]", 3))
        return 3;
    if (!strncmp(at, "(?", 2) && !strchr(":=!<>", at[2]) && strncmp(at, "(?i:", 4) != 0)
        return 4;
    size_t digits = *at == '{' ? strspn(at + 1, "0123456789") : 0;
    return digits && !strncmp(at + 1 + digits, "}?", 2) ? (int)digits + 3 : 0;
}

static int copy_escape(const char **at, bool in_class, feed_text *out)
{
    const char *start = *at;
    char letter = start[1];
    bool alphabetic = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
    if (!letter || (alphabetic && !strchr("sSdDpPrntfxuAz", letter)) || (in_class && letter == 'S'))
        return refuse(start, 2);
    if (escape_differs(start))
        return refuse(start, 3);
    *at += 2;
    if (letter == 's' || letter == 'S') {
        feed_text_add(out, in_class ? SPACES : letter == 's' ? "[" SPACES "]" : "[^" SPACES "]");
        return FEED_OK;
    }
    if (alphabetic && **at == '{' && strchr("pPx", letter))
        *at += strcspn(*at, "}") + (strchr(*at, '}') != NULL);
    if (letter == 'u' && strspn(*at, "0123456789abcdefABCDEF") >= 4) {
        feed_text_add(out, "\\x{%.4s}", *at);
        *at += 4;
    } else if ((letter | 0x20) == 'p' && *at - start > 6) {
        /* A bare script name means more to PCRE2: the characters that are used with the script. */
        feed_text_add(out, "\\%c{sc:%.*s", letter, (int)(*at - start - 3), start + 3);
    } else {
        feed_text_append(out, start, (size_t)(*at - start));
    }
    return FEED_OK;
}

static int translate(const char *at, feed_text *out)
{
    int status = FEED_OK;
    int caseless = 0; /* groups that are open, from the outermost "(?i:" on */
    for (bool in_class = false; !status && *at;) {
        if (caseless && (status = check_caseless(at)))
            break;
        if (*at == '\\') {
            status = copy_escape(&at, in_class, out);
            continue;
        }
        int differing = in_class ? 2 * (*at == '[' || !strncmp(at, "&&", 2)) : differing_syntax(at);
        if (differing)
            return refuse(at, differing);
        if (!in_class && (caseless || !strncmp(at, "(?i:", 4)))
            caseless += (*at == '(') - (*at == ')');
        in_class = in_class ? *at != ']' : *at == '[';
        feed_text_append(out, at++, 1);
    }
    return status || !out->failed ? status : feed_fail_nomem();
}

static int fail_pcre2(int status, int error, const char *what)
{
    if (error == PCRE2_ERROR_HEAP_FAILED || error == PCRE2_ERROR_NOMEMORY)
        return feed_fail_nomem();
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(error, message, sizeof message);
    return feed_fail(status, "%s: %s", what, (const char *)message);
}

static int compile(const char *source, size_t size, uint32_t options, feed_pattern **pattern)
{
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source, size, PCRE2_UTF | options, &error, &offset, NULL);
    if (!code)
        return fail_pcre2(FEED_ERR_UNSUPPORTED, error, "the pattern is not supported");
    *pattern = (feed_pattern *)code;
    uint32_t matches_empty;
    pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "a pattern that matches empty text is not supported");
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    return FEED_OK;
}

int feed_pattern_compile(const char *source, bool literal, feed_pattern **pattern)
{
    if (literal)
        return compile(source, strlen(source), PCRE2_LITERAL, pattern);
    feed_text translated = {0};
    int status = translate(source, &translated);
    if (!status)
        status = compile(feed_text_get(&translated), translated.size, PCRE2_UCP | PCRE2_MULTILINE,
                         pattern);
    feed_text_free(&translated);
    return status;
}

void feed_pattern_free(feed_pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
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
    if (result < PCRE2_ERROR_NOMATCH)
        return fail_pcre2(FEED_ERR_BAD_ROW, result, "the split pattern gave up");
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(data);
    *match = result == PCRE2_ERROR_NOMATCH ? (feed_slice){text.end, text.end}
                                           : (feed_slice){text.at + found[0], text.at + found[1]};
    return FEED_OK;
}

void feed_pattern_room_free(feed_pattern_room *room)
{
    pcre2_match_data_free((pcre2_match_data *)room);
}
