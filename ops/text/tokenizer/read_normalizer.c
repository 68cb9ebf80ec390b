/* Reads the normalizer of a tokenizer.json. */
#include "ops/text/tokenizer/reading.h"
#include "pipeline/base/array.h"

static int add_rewrite(feed_tokenizer *tokenizer, feed_rewrite **rewrite)
{
    if (tokenizer->rewrite_count == FEED_MAX_REWRITES)
        return feed_fail_unsupported("a sequence of more than %d", FEED_MAX_REWRITES);
    *rewrite = &tokenizer->rewrites[tokenizer->rewrite_count++];
    return FEED_OK;
}

/* Steps that follow each other make one rewrite. */
static int add_step(feed_tokenizer *tokenizer, feed_normal_step step)
{
    size_t count = tokenizer->rewrite_count;
    feed_rewrite *last = count ? &tokenizer->rewrites[count - 1] : NULL;
    int status =
        last && last->kind == FEED_REWRITE_CHARACTERS ? FEED_OK : add_rewrite(tokenizer, &last);
    return status ? status : feed_normalizer_add(&last->steps, step);
}

static int read_bert_normalizer(feed_tokenizer *tokenizer, json_t *part)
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
            status = add_step(tokenizer, steps[i].step);
    return status;
}

static int read_precompiled(feed_rewrite *rewrite, json_t *part)
{
    const char *table = "";
    rewrite->kind = FEED_REWRITE_MAP;
    int status = feed_read_fields(
        part, (feed_json_member[]){{"type"}, {"precompiled_charsmap", .text = &table}, {0}});
    return status ? status : feed_charsmap_read(table, &rewrite->map);
}

static int set_content(feed_rewrite *rewrite, const char *content)
{
    feed_text_append(&rewrite->content, content, strlen(content));
    return rewrite->content.failed ? feed_fail_nomem() : FEED_OK;
}

static int read_replace(feed_rewrite *rewrite, json_t *part)
{
    json_t *pattern = NULL;
    const char *content = "", *source;
    bool literal;
    rewrite->kind = FEED_REWRITE_REPLACE;
    int status = feed_read_fields(
        part, (feed_json_member[]){
                  {"type"}, {"pattern", .any = &pattern}, {"content", .text = &content}, {0}});
    if (status || (status = feed_read_pattern(pattern, &source, &literal)) ||
        (status = set_content(rewrite, content)))
        return status;
    rewrite->byte = *source;
    return literal && strlen(source) == 1
               ? FEED_OK
               : feed_split_pattern_compile(source, literal, &rewrite->pattern);
}

static int read_prepend(feed_rewrite *rewrite, json_t *part)
{
    const char *content = "";
    rewrite->kind = FEED_REWRITE_PREPEND;
    int status =
        feed_read_fields(part, (feed_json_member[]){{"type"}, {"prepend", .text = &content}, {0}});
    return status ? status : set_content(rewrite, content);
}

static int read_strip(feed_rewrite *rewrite, json_t *part)
{
    rewrite->kind = FEED_REWRITE_STRIP;
    return feed_read_fields(
        part, (feed_json_member[]){
                  {"type"}, {"strip_left", &rewrite->left}, {"strip_right", &rewrite->right}, {0}});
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
        return read_bert_normalizer(tokenizer, part);
    for (size_t i = 0; i < FEED_COUNT(simple); i++) {
        if (strcmp(type, simple[i].type) != 0)
            continue;
        int status = feed_read_fields(part, (feed_json_member[]){{"type"}, {0}});
        if (!status)
            status = add_step(tokenizer, simple[i].step);
        if (!status && simple[i].composes)
            status = add_step(tokenizer, FEED_COMPOSE);
        return status;
    }
    feed_rewrite *rewrite;
    int status = add_rewrite(tokenizer, &rewrite);
    return status                         ? status
           : !strcmp(type, "Precompiled") ? read_precompiled(rewrite, part)
           : !strcmp(type, "Replace")     ? read_replace(rewrite, part)
           : !strcmp(type, "Prepend")     ? read_prepend(rewrite, part)
           : !strcmp(type, "Strip")       ? read_strip(rewrite, part)
                                          : feed_fail_unsupported("the type '%s'", type);
}
