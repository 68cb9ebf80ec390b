/* Reads the pre-tokenizer of a tokenizer.json. */
#include "ops/text/tokenizer/reading.h"
#include "ops/text/unicode.h"

static const feed_json_member only_type[] = {{"type"}, {0}};

static int set_behavior(feed_splitter *splitter, const char *behavior, bool invert)
{
    bool delimiter = !invert; /* which kind of piece the behavior speaks of */
    if (!strcmp(behavior, "Removed"))
        *(invert ? &splitter->keep_gaps : &splitter->keep_matches) = false;
    else if (!strcmp(behavior, "MergedWithPrevious"))
        splitter->joins[!delimiter][delimiter] = true;
    else if (!strcmp(behavior, "MergedWithNext"))
        splitter->joins[delimiter][!delimiter] = true;
    else if (!strcmp(behavior, "Contiguous"))
        splitter->joins[true][true] = true;
    else if (strcmp(behavior, "Isolated") != 0)
        return feed_fail_unsupported("the behavior '%s'", behavior);
    return FEED_OK;
}

static int read_split(feed_splitter *splitter, json_t *part)
{
    json_t *pattern = NULL;
    const char *behavior = "", *source;
    bool invert = false, literal;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"pattern", .any = &pattern},
                                                             {"behavior", .text = &behavior},
                                                             {"invert", &invert},
                                                             {0}});
    if (status || (status = feed_read_pattern(pattern, &source, &literal)) ||
        (status = set_behavior(splitter, behavior, invert)))
        return status;
    splitter->find = literal ? NULL : feed_finder_of_pattern(source);
    splitter->cuts_at_spaces = splitter->find && !splitter->joins[true][true];
    return splitter->find ? FEED_OK
                          : feed_split_pattern_compile(source, literal, &splitter->pattern);
}

static int read_metaspace(feed_splitter *splitter, json_t *part)
{
    const char *mark = "", *scheme = NULL;
    bool prefix = true;
    splitter->cuts_at_spaces = splitter->joins[true][false] = true;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"replacement", .text = &mark},
                                                             {"prepend_scheme", .text = &scheme},
                                                             {"add_prefix_space", &prefix},
                                                             {"split", &splitter->cuts_at_spaces},
                                                             {"str_rep"},
                                                             {0}});
    if (status)
        return status;
    const char *end = mark;
    if (!feed_utf8_take(&end) || *end)
        return feed_fail(FEED_ERR_INVALID, "'replacement' needs one character");
    memcpy(splitter->mark, mark, (size_t)(end - mark));
    if (scheme ? !strcmp(scheme, "never") : !prefix)
        splitter->marks_start = FEED_MARK_NEVER;
    else if (!prefix)
        return feed_fail(FEED_ERR_INVALID, "'add_prefix_space' contradicts 'prepend_scheme'");
    else if (!scheme || !strcmp(scheme, "always"))
        splitter->marks_start = FEED_MARK_ALWAYS;
    else if (!strcmp(scheme, "first"))
        splitter->marks_start = FEED_MARK_FIRST;
    else
        return feed_fail_unsupported("the prepend_scheme '%s'", scheme);
    return FEED_OK;
}

static int read_byte_level(feed_splitter *splitter, json_t *part)
{
    splitter->prefix_space = splitter->cuts_at_spaces = true;
    int status =
        feed_read_fields(part, (feed_json_member[]){{"type"},
                                                    {"add_prefix_space", &splitter->prefix_space},
                                                    {"use_regex", &splitter->cuts_at_spaces},
                                                    {"trim_offsets"},
                                                    {0}});
    splitter->find = splitter->cuts_at_spaces ? feed_find_gpt2 : NULL;
    return status;
}

static int read_digits(feed_splitter *splitter, json_t *part)
{
    bool each = false;
    int status =
        feed_read_fields(part, (feed_json_member[]){{"type"}, {"individual_digits", &each}, {0}});
    splitter->find = each ? feed_find_digit : feed_find_digits;
    return status;
}

static int read_punctuation(feed_splitter *splitter, json_t *part)
{
    const char *behavior = "Isolated";
    int status = feed_read_fields(
        part, (feed_json_member[]){{"type"}, {"behavior", .text = &behavior}, {0}});
    splitter->find = feed_find_punctuation;
    return status ? status : set_behavior(splitter, behavior, false);
}

static int read_word_finder(feed_splitter *splitter, json_t *part, feed_finder *find)
{
    *splitter =
        (feed_splitter){find, .keep_matches = true, .cuts_at_spaces = true, .drops_spaces = true};
    return feed_read_fields(part, only_type);
}

int feed_read_pre_tokenizer(feed_tokenizer *tokenizer, json_t *part)
{
    const char *type = feed_part_type(part);
    if (!strcmp(type, "Sequence"))
        return feed_read_sequence(tokenizer, part, "pretokenizers", feed_read_pre_tokenizer);
    /* It would see the printable characters that stand for bytes, which are never made here. */
    if (tokenizer->byte_level)
        return feed_fail_unsupported("'%s' after ByteLevel", type);
    if (tokenizer->splitter_count == FEED_MAX_SPLITTERS)
        return feed_fail_unsupported("a sequence of more than %d", FEED_MAX_SPLITTERS);
    feed_splitter *splitter = &tokenizer->splitters[tokenizer->splitter_count++];
    splitter->keep_matches = splitter->keep_gaps = true;
    tokenizer->byte_level = !strcmp(type, "ByteLevel");
    if (tokenizer->byte_level)
        return read_byte_level(splitter, part);
    if (!strcmp(type, "Split"))
        return read_split(splitter, part);
    if (!strcmp(type, "Metaspace"))
        return read_metaspace(splitter, part);
    if (!strcmp(type, "Digits"))
        return read_digits(splitter, part);
    if (!strcmp(type, "Punctuation"))
        return read_punctuation(splitter, part);
    if (!strcmp(type, "BertPreTokenizer"))
        return read_word_finder(splitter, part, feed_find_bert_word);
    if (!strcmp(type, "Whitespace"))
        return read_word_finder(splitter, part, feed_find_word_or_signs);
    if (!strcmp(type, "WhitespaceSplit"))
        return read_word_finder(splitter, part, feed_find_unspaced);
    return feed_fail_unsupported("the type '%s'", type);
}
