/* Reads the post-processor of a tokenizer.json. Each kind that adds tokens becomes two templates.
 */
#include "ops/text/tokenizer/reading.h"
#include "pipeline/base/array.h"

typedef struct feed_template_item template_item;

static int add_item(feed_template *template, template_item item)
{
    if (template->count == FEED_MAX_TEMPLATE)
        return feed_fail_unsupported("a template of more than %d tokens", FEED_MAX_TEMPLATE);
    template->items[template->count++] = item;
    return FEED_OK;
}

static int read_item(feed_template *template, json_t *part, const json_t *specials, int texts)
{
    json_t *text = NULL, *special = NULL;
    const char *name = "";
    template_item item = {-1};
    int status = feed_read_fields(
        part,
        (feed_json_member[]){{"Sequence", .any = &text}, {"SpecialToken", .any = &special}, {0}});
    if (!status)
        status = feed_read_fields(
            text ? text : special,
            (feed_json_member[]){{"id", .text = &name}, {"type_id", .id = &item.type}, {0}});
    if (status)
        return status;
    if (text) {
        item.text = !strcmp(name, "A") ? 0 : !strcmp(name, "B") ? 1 : texts;
        return item.text < texts ? add_item(template, item)
                                 : feed_fail(FEED_ERR_INVALID, "there is no text '%s'", name);
    }
    const json_t *ids = json_object_get(json_object_get(specials, name), "ids");
    if (!json_is_array(ids))
        return feed_fail(FEED_ERR_INVALID, "special_tokens has no ids for '%s'", name);
    for (size_t i = 0; !status && i < json_array_size(ids); i++)
        if (!(status = feed_read_id(json_array_get(ids, i), name, &item.id)))
            status = add_item(template, item);
    return status;
}

static int read_items(feed_template *template, json_t *items, const json_t *specials, int texts)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < json_array_size(items); i++)
        status = read_item(template, json_array_get(items, i), specials, texts);
    int uses[2] = {0};
    for (size_t i = 0; i < template->count; i++)
        if (template->items[i].text >= 0)
            uses[template->items[i].text]++;
    if (!status && (uses[0] != 1 || uses[1] != texts - 1))
        return feed_fail_unsupported("a template for %s that has not each text once",
                                     texts == 1 ? "one text" : "a pair");
    return status;
}

static int read_templates(feed_tokenizer *tokenizer, json_t *part)
{
    json_t *single = NULL, *pair = NULL, *specials = NULL;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"single", .any = &single},
                                                             {"pair", .any = &pair},
                                                             {"special_tokens", .any = &specials},
                                                             {0}});
    if (!status)
        status = read_items(&tokenizer->single, single, specials, 1);
    return status ? status : read_items(&tokenizer->pair, pair, specials, 2);
}

/* Notes what a processor does to offsets. */
static void note_trimming(feed_tokenizer *tokenizer, const json_t *part)
{
    if (json_is_false(json_object_get(part, "trim_offsets")))
        return;
    tokenizer->trims_offsets = true;
    tokenizer->keeps_first_space = !json_is_false(json_object_get(part, "add_prefix_space"));
}

static int read_bert_or_roberta(feed_tokenizer *tokenizer, json_t *part, bool roberta)
{
    json_t *cls = NULL, *sep = NULL;
    template_item start = {-1}, end = {-1}, first = {0};
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"cls", .any = &cls},
                                                             {"sep", .any = &sep},
                                                             {"trim_offsets"},
                                                             {"add_prefix_space"},
                                                             {0}});
    if (status || (status = feed_read_id(json_array_get(cls, 1), "cls", &start.id)) ||
        (status = feed_read_id(json_array_get(sep, 1), "sep", &end.id)))
        return status;
    tokenizer->single = (feed_template){{start, first, end}, 3};
    tokenizer->pair = roberta ? (feed_template){{start, first, end, end, {1}, end}, 6}
                              : (feed_template){{start, first, end, {1, 0, 1}, {-1, end.id, 1}}, 5};
    return FEED_OK;
}

static void note_ids(feed_tokenizer *tokenizer, const feed_template *template)
{
    for (size_t i = 0; i < template->count; i++)
        tokenizer->largest_id = FEED_MAX(tokenizer->largest_id,
                                         FEED_MAX(template->items[i].id, template->items[i].type));
}

int feed_read_post_processor(feed_tokenizer *tokenizer, json_t *part)
{
    const char *type = feed_part_type(part);
    if (!strcmp(type, "Sequence"))
        return feed_read_sequence(tokenizer, part, "processors", feed_read_post_processor);
    bool roberta = !strcmp(type, "RobertaProcessing"), byte_level = !strcmp(type, "ByteLevel");
    if (roberta || byte_level)
        note_trimming(tokenizer, part);
    if (byte_level) /* it only moves offsets */
        return feed_read_fields(
            part, (feed_json_member[]){
                      {"type"}, {"add_prefix_space"}, {"trim_offsets"}, {"use_regex"}, {0}});
    if (tokenizer->single.count)
        return feed_fail_unsupported("'%s' after another that adds tokens", type);
    int status = !strcmp(type, "TemplateProcessing") ? read_templates(tokenizer, part)
                 : roberta || !strcmp(type, "BertProcessing")
                     ? read_bert_or_roberta(tokenizer, part, roberta)
                     : feed_fail_unsupported("the type '%s'", type);
    note_ids(tokenizer, &tokenizer->single);
    note_ids(tokenizer, &tokenizer->pair);
    return status;
}
