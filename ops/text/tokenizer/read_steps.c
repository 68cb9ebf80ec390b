/* Reads the normalizer and the pre-tokenizer of a tokenizer.json. */
#include "ops/text/tokenizer/reading.h"
#include "pipeline/base/array.h"

static const feed_json_member only_type[] = {{"type"}, {0}};

static int read_bert_normalizer(feed_normalizer *normalizer, json_t *part)
{
    bool clean = true, ideographs = true, lowercase = true;
    bool strip = !json_is_false(json_object_get(part, "lowercase"));
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"clean_text", &clean},
                                                             {"handle_chinese_chars", &ideographs},
                                                             {"strip_accents", &strip},
                                                             {"lowercase", &lowercase},
                                                             {0}});
    const struct {
        feed_normal_step step;
        bool wanted;
    } steps[] = {
        {FEED_DROP_CONTROLS, clean},         {FEED_BLANK_SPACES, clean},
        {FEED_SPACE_IDEOGRAPHS, ideographs}, {FEED_DECOMPOSE, strip},
        {FEED_DROP_NONSPACING, strip},       {FEED_LOWERCASE, lowercase},
    };
    for (size_t i = 0; !status && i < FEED_COUNT(steps); i++)
        if (steps[i].wanted)
            status = feed_normalizer_add(normalizer, steps[i].step);
    return status;
}

int feed_read_normalizer(feed_tokenizer *tokenizer, json_t *part)
{
    static const struct {
        const char *type;
        feed_normal_step step;
        bool composes;
    } simple[] = {
        {"NFD", FEED_DECOMPOSE},       {"NFKD", FEED_DECOMPOSE_COMPATIBLY},
        {"NFC", FEED_DECOMPOSE, true}, {"NFKC", FEED_DECOMPOSE_COMPATIBLY, true},
        {"Lowercase", FEED_LOWERCASE}, {"StripAccents", FEED_DROP_MARKS},
    };
    const char *type = feed_part_type(part);
    if (!strcmp(type, "Sequence"))
        return feed_read_sequence(tokenizer, part, "normalizers", feed_read_normalizer);
    if (!strcmp(type, "BertNormalizer"))
        return read_bert_normalizer(&tokenizer->normalizer, part);
    for (size_t i = 0; i < FEED_COUNT(simple); i++) {
        if (strcmp(type, simple[i].type) != 0)
            continue;
        int status = feed_read_fields(part, only_type);
        if (!status)
            status = feed_normalizer_add(&tokenizer->normalizer, simple[i].step);
        if (!status && simple[i].composes)
            status = feed_normalizer_add(&tokenizer->normalizer, FEED_COMPOSE);
        return status;
    }
    return feed_fail_unsupported("the type '%s'", type);
}

static int set_behavior(feed_splitter *splitter, const char *behavior, bool invert)
{
    if (!strcmp(behavior, "Removed"))
        *(invert ? &splitter->keep_gaps : &splitter->keep_matches) = false;
    else if (strcmp(behavior, "Isolated") != 0)
        return feed_fail_unsupported("the behavior '%s'", behavior);
    return FEED_OK;
}

static int read_split(feed_splitter *splitter, json_t *part)
{
    json_t *pattern = NULL;
    const char *behavior = "", *regex = NULL, *string = "";
    bool invert = false;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"pattern", .any = &pattern},
                                                             {"behavior", .text = &behavior},
                                                             {"invert", &invert},
                                                             {0}});
    if (!status)
        status = feed_read_fields(
            pattern,
            (feed_json_member[]){{"Regex", .text = &regex}, {"String", .text = &string}, {0}});
    if (!status && regex && *string)
        status = feed_fail_unsupported("a pattern with both Regex and %s", "String");
    if (status || (status = set_behavior(splitter, behavior, invert)))
        return status;
    splitter->find = regex ? feed_finder_of_pattern(regex) : NULL;
    splitter->cuts_at_spaces = splitter->find;
    return splitter->find
               ? FEED_OK
               : feed_split_pattern_compile(regex ? regex : string, !regex, &splitter->pattern);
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
