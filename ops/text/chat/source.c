#include "ops/text/chat/source.h"

#include <stdlib.h>

#include "pipeline/base/json.h"
#include "pipeline/base/utf8.h"
#include "pipeline/io/file.h"

enum { MAX_TEMPLATE_BYTES = 1 << 20, MAX_CONFIG_BYTES = 1 << 26 };

/* Takes over `value`, which is NULL if there was no memory for it. */
static int put(json_t *object, const char *name, json_t *value)
{
    return json_object_set_new_nocheck(object, name, value) ? feed_fail_nomem() : FEED_OK;
}

static int read_template(const char *path, json_t **out)
{
    char *text = NULL;
    size_t size = 0, kept = 0;
    int status = feed_file_load(path, MAX_TEMPLATE_BYTES, &text, &size);
    if (status)
        return status;
    /* As Python reads text, which is how `transformers` gets it. */
    for (size_t i = feed_utf8_mark_size(text, size); i < size; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = text[i];
    if (feed_utf8_valid_prefix(text, kept) < kept || memchr(text, '\0', kept))
        status = feed_fail(FEED_ERR_INVALID, "%s is not text in UTF-8", path);
    else if (!(*out = json_stringn_nocheck(text, kept)))
        status = feed_fail_nomem();
    free(text);
    return status;
}

static int read_config(const char *path, json_t **out)
{
    char *text = NULL;
    size_t size = 0;
    int status = feed_file_load(path, MAX_CONFIG_BYTES, &text, &size);
    if (status)
        return status;
    size_t mark = feed_utf8_mark_size(text, size);
    /* A model_max_length that is not set is saved as an integer of 31 digits. */
    status = feed_json_parse(text + mark, size - mark, JSON_DECODE_INT_AS_REAL, out);
    free(text);
    return status == FEED_ERR_DATA ? feed_fail_at(FEED_ERR_INVALID, "%s", path) : status;
}

/* *out stays NULL if the folder has no such file. */
static int read_optional(const char *folder, const char *name,
                         int (*read)(const char *path, json_t **out), json_t **out)
{
    feed_text path = {0};
    feed_path_info info = {0};
    feed_text_add(&path, "%s%s", folder, name);
    int status = path.failed ? feed_fail_nomem() : feed_path_look(NULL, path.data, &info);
    if (!status && info.kind)
        status = read(path.data, out);
    feed_text_free(&path);
    return status;
}

/* A config has one template, or a list of them with names. */
static json_t *template_named(const json_t *config, const char *wanted)
{
    json_t *templates = json_object_get(config, "chat_template");
    json_t *found = strcmp(wanted, "default") ? NULL : templates;
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *item = json_array_get(templates, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        if (name && !strcmp(name, wanted))
            found = json_object_get(item, "template");
    }
    return json_is_string(found) ? json_incref(found) : NULL;
}

static int add_templates(feed_chat_source *source, const feed_chat_source_opts *opts,
                         const json_t *config)
{
    json_t *usual = NULL, *for_tools = NULL;
    int status = opts->template
                     ? read_template(opts->template, &usual)
                     : read_optional(source->folder, "chat_template.jinja", read_template, &usual);
    if (!status && usual && !opts->template)
        status = read_optional(source->folder, "additional_chat_templates/tool_use.jinja",
                               read_template, &for_tools);
    if (!status && !usual) {
        usual = template_named(config, "default");
        for_tools = template_named(config, "tool_use");
    }
    if (!status && !usual)
        status = feed_fail(FEED_ERR_INVALID,
                           "%s has no chat template, in chat_template.jinja or in "
                           "tokenizer_config.json; take the model's instruction-tuned version, or "
                           "name a Jinja file as 'template'",
                           opts->tokenizer);
    if (!status)
        status = put(source->tree, "template", json_incref(usual));
    if (!status && for_tools)
        status = put(source->tree, "tool_template", json_incref(for_tools));
    if (!status) {
        feed_text both = {0};
        feed_text_add(&both, "%s%s", json_string_value(usual),
                      for_tools ? json_string_value(for_tools) : "");
        status = feed_text_finish(&both, &source->templates);
    }
    json_decref(usual);
    json_decref(for_tools);
    return status;
}

/* Templates know bos_token and its likes by those names. */
static int add_named_tokens(json_t *variables, json_t *config)
{
    const char *name;
    json_t *value;
    json_object_foreach (config, name, value) {
        const char *suffix = strrchr(name, '_');
        json_t *text = json_is_object(value) ? json_object_get(value, "content") : value;
        if (suffix && !strcmp(suffix, "_token") && json_is_string(text) &&
            put(variables, name, json_incref(text)))
            return FEED_ERR_NOMEM;
    }
    return FEED_OK;
}

/* An option has no types, so a value is what it spells in JSON, or else text. */
static int add_variable(json_t *variables, const char *name, const char *text)
{
    if (!name)
        return feed_fail(FEED_ERR_INVALID,
                         "variables need names, as in {enable_thinking: false}, and '%s' has none",
                         text);
    if (feed_utf8_valid_prefix(name, strlen(name)) < strlen(name) ||
        feed_utf8_valid_prefix(text, strlen(text)) < strlen(text))
        return feed_fail(FEED_ERR_INVALID, "the variable '%s' is not UTF-8", name);
    json_t *value = NULL;
    int status = feed_json_parse(text, strlen(text), 0, &value);
    if (status == FEED_ERR_NOMEM)
        return status;
    return put(variables, name, status ? json_string_nocheck(text) : value);
}

/* Jinja writes nothing for a name that it lacks, and the turns would have no end. A config that
 * sets one to null means just that. */
static int check_named_tokens(const char *templates, const json_t *variables, const json_t *config)
{
    static const char *const names[] = {"bos_token", "eos_token"};
    for (size_t i = 0; i < FEED_COUNT(names); i++)
        if (strstr(templates, names[i]) && !json_object_get(variables, names[i]) &&
            !json_object_get(config, names[i]))
            return feed_fail(FEED_ERR_INVALID,
                             "the template uses %s, which no tokenizer_config.json beside the "
                             "tokenizer names; give it, as in variables: {%s: \"</s>\"}",
                             names[i], names[i]);
    return FEED_OK;
}

static int add_variables(feed_chat_source *source, const feed_pairs *given, json_t *config)
{
    json_t *variables = json_object(), *older = NULL;
    int status = put(source->tree, "variables", variables);
    if (!status && !json_object_get(config, "added_tokens_decoder"))
        status = read_optional(source->folder, "special_tokens_map.json", read_config, &older);
    if (!status)
        status = add_named_tokens(variables, config);
    if (!status)
        status = add_named_tokens(variables, older);
    for (size_t i = 0; !status && i < given->count; i++)
        status = add_variable(variables, given->items[i].key, given->items[i].value);
    json_decref(older);
    return status ? status : check_named_tokens(source->templates, variables, config);
}

static int add_special_tokens(feed_chat_source *source)
{
    const feed_table *specials = &source->tokenizer.specials;
    json_t *list = json_array();
    int status = put(source->tree, "special_tokens", list);
    for (const feed_table_entry *entry = NULL;
         !status && (entry = feed_table_next(specials, entry));)
        if (json_array_append_new(list, json_stringn_nocheck(entry->key, entry->size)))
            status = feed_fail_nomem();
    return status;
}

static int find_folder(const char *path, char **folder)
{
    feed_path_info info;
    int status = feed_path_look(NULL, path, &info);
    if (status)
        return status;
    const char *slash = strrchr(path, '/');
    feed_text text = {0};
    if (info.kind == FEED_PATH_FOLDER)
        feed_text_add(&text, "%s%s", path, slash && !slash[1] ? "" : "/");
    else
        feed_text_add(&text, "%.*s", slash ? (int)(slash + 1 - path) : 0, path);
    return feed_text_finish(&text, folder);
}

int feed_chat_source_load(feed_chat_source *source, const feed_chat_source_opts *opts)
{
    json_t *config = NULL;
    int status = feed_tokenizer_open(&source->tokenizer, opts->tokenizer);
    if (!status && !(source->tree = json_object()))
        status = feed_fail_nomem();
    if (!status)
        status = find_folder(opts->tokenizer, &source->folder);
    if (!status)
        status = read_optional(source->folder, "tokenizer_config.json", read_config, &config);
    if (!status)
        status = add_templates(source, opts, config);
    if (!status)
        status = add_variables(source, &opts->variables, config);
    if (!status)
        status = add_special_tokens(source);
    if (!status)
        status = feed_json_write(source->tree, JSON_COMPACT, &source->json);
    json_decref(config);
    return status;
}

void feed_chat_source_destroy(feed_chat_source *source)
{
    feed_tokenizer_destroy(&source->tokenizer);
    json_decref(source->tree);
    free(source->json);
    free(source->templates);
    free(source->folder);
}

/* Adds text that a shell takes as it is. */
static void add_for_shell(feed_text *out, const char *before, const char *text)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789_-+./:@,";
    const char *quote = *text && !text[strspn(text, harmless)] ? "" : "'";
    feed_text_add(out, "%s%s", before, quote);
    for (; *text; text++)
        feed_text_append(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    feed_text_add(out, "%s", quote);
}

void feed_chat_source_command(const feed_chat_source_opts *opts, const char *file, feed_text *out)
{
    add_for_shell(out, "python -m feedline.chat ", opts->tokenizer);
    add_for_shell(out, " ", file);
    if (opts->template)
        add_for_shell(out, " --template ", opts->template);
    for (size_t i = 0; i < opts->variables.count; i++) {
        add_for_shell(out, " --variable ", opts->variables.items[i].key);
        add_for_shell(out, "=", opts->variables.items[i].value);
    }
}
