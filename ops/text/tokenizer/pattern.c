/* Split patterns, on PCRE2. Tokenizer files are written for Oniguruma in its Ruby syntax, so what
 * the two read differently is rewritten where that is simple, and otherwise refused. */
#include <string.h>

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

static int compile(const char *source, feed_pattern_syntax syntax, feed_pattern **pattern)
{
    int status = feed_pattern_compile(source, syntax, pattern);
    if (status == FEED_ERR_INVALID)
        return feed_fail_at(FEED_ERR_UNSUPPORTED, "the pattern is not supported");
    if (!status && feed_pattern_matches_empty(*pattern))
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "a pattern that matches empty text is not supported");
    return status;
}

int feed_split_pattern_compile(const char *source, bool literal, feed_pattern **pattern)
{
    if (literal)
        return compile(source, FEED_PATTERN_LITERAL, pattern);
    feed_text translated = {0};
    int status = translate(source, &translated);
    if (!status)
        status = compile(feed_text_get(&translated), FEED_PATTERN_BY_LINE, pattern);
    feed_text_free(&translated);
    return status;
}
