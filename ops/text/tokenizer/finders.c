/* The splitters that need no regular expression engine. */
#include <string.h>

#include "ops/text/tokenizer/splitter.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { KINDS = FEED_LETTER | FEED_NUMBER | FEED_SPACE };

/* From the start of `text`: one character, or all that are like it in `mask`. */
static feed_piece first_character(feed_piece text)
{
    const char *end = text.at;
    if (end < text.end)
        feed_utf8_take(&end);
    return (feed_piece){text.at, end};
}

static feed_piece first_run(feed_piece text, unsigned mask)
{
    if (text.at < text.end)
        text.end = feed_skip_class(text, mask, feed_class_at(text.at) & mask);
    return text;
}

static feed_piece past(feed_piece text, unsigned mask, unsigned wanted)
{
    return (feed_piece){feed_skip_class(text, mask, wanted), text.end};
}

feed_piece feed_find_bert_word(feed_piece text)
{
    text = past(text, FEED_SPACE, FEED_SPACE);
    const char *end = feed_skip_class(text, FEED_SPACE | FEED_PUNCTUATION, 0);
    return end > text.at ? (feed_piece){text.at, end} : first_character(text);
}

feed_piece feed_find_word_or_signs(feed_piece text)
{
    return first_run(past(text, FEED_SPACE, FEED_SPACE), FEED_SPACE | FEED_WORDLIKE);
}

feed_piece feed_find_unspaced(feed_piece text)
{
    return first_run(past(text, FEED_SPACE, FEED_SPACE), FEED_SPACE);
}

feed_piece feed_find_punctuation(feed_piece text)
{
    return first_character(past(text, FEED_PUNCTUATION, 0));
}

feed_piece feed_find_digit(feed_piece text)
{
    return first_character(past(text, FEED_DIGIT, 0));
}

feed_piece feed_find_digits(feed_piece text)
{
    return first_run(past(text, FEED_DIGIT, 0), FEED_DIGIT);
}

/* The size of 's|'t|'re|'ve|'m|'ll|'d at the start of a text, or 0. */
static size_t contraction(feed_piece text, bool any_case)
{
    size_t size = feed_piece_size(text);
    if (text.at[0] != '\'' || size < 2)
        return 0;
    int fold = any_case ? 0x20 : 0, a = text.at[1] | fold, b = size > 2 ? text.at[2] | fold : 0;
    if (a == 's' || a == 't' || a == 'm' || a == 'd')
        return 2;
    bool long_s = any_case && size > 2 && !memcmp(text.at + 1, "\xc5\xbf", 2); /* folds to s */
    return long_s || ((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l') ? 3 : 0;
}

/* \s+(?!\S)|\s+ for a whole run of white space: its last character goes with the next word. */
static feed_piece spaces_but_last(feed_piece spaces, feed_piece text)
{
    const char *last = feed_utf8_back(spaces.end);
    return spaces.end < text.end && last > spaces.at ? (feed_piece){spaces.at, last} : spaces;
}

feed_piece feed_find_gpt2(feed_piece text)
{
    size_t size = contraction(text, false);
    if (size)
        return (feed_piece){text.at, text.at + size};
    feed_piece body = {text.at + (*text.at == ' ' && text.at + 1 < text.end), text.end};
    feed_piece match = {text.at, first_run(body, KINDS).end};
    return feed_class_at(body.at) & FEED_SPACE ? spaces_but_last(match, text) : match;
}

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* The pattern of GPT-4 and Llama 3, with numbers of `digits` characters at most. */
static feed_piece find_gpt4(feed_piece text, int digits)
{
    size_t size = contraction(text, true);
    if (size)
        return (feed_piece){text.at, text.at + size};
    feed_piece rest = text;
    unsigned first = feed_character_classes[feed_utf8_take(&rest.at)] & KINDS;
    unsigned second = rest.at < rest.end ? feed_class_at(rest.at) & KINDS : FEED_SPACE;
    if (first == FEED_NUMBER) {
        while (--digits && rest.at < rest.end && feed_class_at(rest.at) & FEED_NUMBER)
            feed_utf8_take(&rest.at);
        return (feed_piece){text.at, rest.at};
    }
    if (first == FEED_LETTER || (second == FEED_LETTER && !ends_line(*text.at)))
        return (feed_piece){text.at, feed_skip_class(rest, KINDS, FEED_LETTER)};
    if (!first || (*text.at == ' ' && !second)) {
        const char *end = feed_skip_class(rest, KINDS, 0);
        while (end < text.end && ends_line(*end))
            end++;
        return (feed_piece){text.at, end};
    }
    feed_piece spaces = first_run(text, KINDS), lines = spaces;
    while (lines.end > lines.at && !ends_line(lines.end[-1]))
        lines.end--;
    return lines.end > lines.at ? lines : spaces_but_last(spaces, text);
}

static feed_piece find_llama3(feed_piece text)
{
    return find_gpt4(text, 3);
}

static feed_piece find_qwen2(feed_piece text)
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
