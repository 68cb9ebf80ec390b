/* The splitters that need no regular expression engine. */
#include <string.h>

#include "ops/text/tokenizer/splitter.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { KINDS = FEED_LETTER | FEED_NUMBER | FEED_SPACE };

/* From the start of `text`: one character, or all that are like it in `mask`. */
static feed_slice first_character(feed_slice text)
{
    const char *end = text.at;
    if (end < text.end)
        feed_utf8_take(&end);
    return (feed_slice){text.at, end};
}

static feed_slice first_run(feed_slice text, unsigned mask)
{
    if (text.at < text.end)
        text.end = feed_skip_class(text, mask, feed_class_at(text.at) & mask);
    return text;
}

static feed_slice past(feed_slice text, unsigned mask, unsigned wanted)
{
    return (feed_slice){feed_skip_class(text, mask, wanted), text.end};
}

feed_slice feed_find_bert_word(feed_slice text)
{
    text = past(text, FEED_SPACE, FEED_SPACE);
    const char *end = feed_skip_class(text, FEED_SPACE | FEED_PUNCTUATION, 0);
    return end > text.at ? (feed_slice){text.at, end} : first_character(text);
}

feed_slice feed_find_word_or_signs(feed_slice text)
{
    return first_run(past(text, FEED_SPACE, FEED_SPACE), FEED_SPACE | FEED_WORDLIKE);
}

feed_slice feed_find_unspaced(feed_slice text)
{
    return first_run(past(text, FEED_SPACE, FEED_SPACE), FEED_SPACE);
}

feed_slice feed_find_punctuation(feed_slice text)
{
    return first_character(past(text, FEED_PUNCTUATION, 0));
}

feed_slice feed_find_digit(feed_slice text)
{
    return first_character(past(text, FEED_DIGIT, 0));
}

feed_slice feed_find_digits(feed_slice text)
{
    return first_run(past(text, FEED_DIGIT, 0), FEED_DIGIT);
}

feed_slice feed_find_mark(feed_slice text, const char *mark)
{
    size_t size = strlen(mark);
    for (; (text.at = memchr(text.at, *mark, feed_slice_size(text))); text.at++)
        if (!strncmp(text.at, mark, size))
            return feed_slice_of(text.at, size);
    return (feed_slice){text.end, text.end};
}

/* The size of 's|'t|'re|'ve|'m|'ll|'d at the start of a text, or 0. */
static size_t contraction(feed_slice text, bool any_case)
{
    size_t size = feed_slice_size(text);
    if (text.at[0] != '\'' || size < 2)
        return 0;
    int fold = any_case ? 0x20 : 0, a = text.at[1] | fold, b = size > 2 ? text.at[2] | fold : 0;
    if (a == 's' || a == 't' || a == 'm' || a == 'd')
        return 2;
    bool long_s = any_case && size > 2 && !memcmp(text.at + 1, "\xc5\xbf", 2); /* folds to s */
    return long_s || ((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l') ? 3 : 0;
}

/* \s+(?!\S)|\s+ for a whole run of white space: its last character goes with the next word. */
static feed_slice spaces_but_last(feed_slice spaces, feed_slice text)
{
    const char *last = feed_utf8_back(spaces.end);
    return spaces.end < text.end && last > spaces.at ? (feed_slice){spaces.at, last} : spaces;
}

feed_slice feed_find_gpt2(feed_slice text)
{
    size_t size = contraction(text, false);
    if (size)
        return (feed_slice){text.at, text.at + size};
    feed_slice body = {text.at + (*text.at == ' ' && text.at + 1 < text.end), text.end};
    feed_slice match = {text.at, first_run(body, KINDS).end};
    return feed_class_at(body.at) & FEED_SPACE ? spaces_but_last(match, text) : match;
}

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* The pattern of GPT-4 and Llama 3, with numbers of `digits` characters at most. */
static feed_slice find_gpt4(feed_slice text, int digits)
{
    size_t size = contraction(text, true);
    if (size)
        return (feed_slice){text.at, text.at + size};
    feed_slice rest = text;
    unsigned first = feed_character_classes[feed_utf8_take(&rest.at)] & KINDS;
    unsigned second = rest.at < rest.end ? feed_class_at(rest.at) & KINDS : FEED_SPACE;
    if (first == FEED_NUMBER) {
        while (--digits && rest.at < rest.end && feed_class_at(rest.at) & FEED_NUMBER)
            feed_utf8_take(&rest.at);
        return (feed_slice){text.at, rest.at};
    }
    if (first == FEED_LETTER || (second == FEED_LETTER && !ends_line(*text.at)))
        return (feed_slice){text.at, feed_skip_class(rest, KINDS, FEED_LETTER)};
    if (!first || (*text.at == ' ' && !second)) {
        const char *end = feed_skip_class(rest, KINDS, 0);
        while (end < text.end && ends_line(*end))
            end++;
        return (feed_slice){text.at, end};
    }
    feed_slice spaces = first_run(text, KINDS), lines = spaces;
    while (lines.end > lines.at && !ends_line(lines.end[-1]))
        lines.end--;
    return lines.end > lines.at ? lines : spaces_but_last(spaces, text);
}

static feed_slice find_llama3(feed_slice text)
{
    return find_gpt4(text, 3);
}

static feed_slice find_qwen2(feed_slice text)
{
    return find_gpt4(text, 1);
}

#define GPT4_PATTERN(number)                                             \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" number \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

feed_finder *feed_finder_of_pattern(const char *pattern)
{
    static const struct {
        const char *pattern;
        feed_finder *find;
    } known[] = {
        {"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+",
         feed_find_gpt2},
        {GPT4_PATTERN("\\p{N}{1,3}"), find_llama3},
        {GPT4_PATTERN("\\p{N}"), find_qwen2},
    };
    for (size_t i = 0; i < FEED_COUNT(known); i++)
        if (!strcmp(pattern, known[i].pattern))
            return known[i].find;
    return NULL;
}
