#include "pipeline/options/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

const char *feed_kind_name(feed_kind kind)
{
    static const char *const names[] = {"source", "operator",  "transform", "loader", "layer",
                                        "loss",   "optimizer", "schedule",  "model",  "writer"};
    return (size_t)kind < FEED_COUNT(names) ? names[kind] : "unknown";
}

const feed_option *feed_entry_option(const feed_entry *entry, size_t index)
{
    for (const feed_option *option = entry ? entry->options : NULL; option && option->name;
         option++)
        if (index-- == 0)
            return option;
    return NULL;
}

#define EACH_OPTION(entry, option) \
    for (const feed_option *(option) = (entry)->options; (option) && (option)->name; (option)++)

int feed_entry_find_option(const feed_entry *entry, const char *name, const feed_option **option)
{
    feed_nearest nearest = {.typed = name};
    EACH_OPTION (entry, known) {
        if (!strcmp(known->name, name)) {
            *option = known;
            return FEED_OK;
        }
        feed_nearest_offer(&nearest, known->name);
    }
    if (!feed_entry_option(entry, 0))
        return feed_fail(FEED_ERR_INVALID, "%s takes no options", entry->name);
    if (!strcmp(name, "batch_size") &&
        (entry->kind == FEED_KIND_MODEL || entry->kind == FEED_KIND_LOADER))
        return feed_fail(FEED_ERR_INVALID, "%s has no option '%s'" FEED_BATCH_SIZE_ADVICE,
                         entry->name, name);
    if (!strcmp(name, "trainable") && entry->kind == FEED_KIND_LAYER)
        return feed_fail(FEED_ERR_INVALID, "%s has no weights, and so no option '%s'", entry->name,
                         name);
    if (entry->kind == FEED_KIND_LOADER &&
        feed_name_is_among(name, (const char *[]){"workers", "num_workers", "shuffle", NULL}))
        return feed_fail(FEED_ERR_INVALID,
                         "%s has no option '%s'; give `shuffle` to the source, and `workers` to "
                         "a source or a map",
                         entry->name, name);
    if (nearest.best)
        return feed_fail(FEED_ERR_INVALID, "%s has no option '%s'%s", entry->name, name,
                         feed_nearest_hint(&nearest, ""));
    return feed_fail(FEED_ERR_INVALID,
                     "%s has no option '%s'; `feedline help %s` lists those that it has",
                     entry->name, name, entry->name);
}

static uint64_t bit_of(const feed_config *config, const feed_option *option)
{
    return UINT64_C(1) << (option - config->entry->options);
}

static feed_option_value read_field(const feed_config *config, const feed_option *option)
{
    feed_option_value value = {0};
    memcpy(&value, (const char *)config->values + option->offset, feed_option_field_size(option));
    return value;
}

/* Takes a parsed value into its field, or releases it if `status` is a failure. */
static int store(feed_config *config, const feed_option *option, feed_option_value *value,
                 int status)
{
    if (status) {
        feed_option_release(option, value);
        return feed_fail_at(status, "%s: %s", config->entry->name, option->name);
    }
    feed_option_value old = read_field(config, option);
    feed_option_release(option, &old);
    memcpy((char *)config->values + option->offset, value, feed_option_field_size(option));
    return FEED_OK;
}

int feed_config_init(feed_config *config, const feed_entry *entry)
{
    *config = (feed_config){.entry = entry, .values = calloc(1, entry->options_size + 1)};
    if (!config->values)
        return feed_fail_nomem();
    EACH_OPTION (entry, option) {
        feed_option_value value;
        int status = store(config, option, &value, feed_option_default(option, &value));
        if (status)
            return status;
    }
    return FEED_OK;
}

static int set_one(feed_config *config, feed_slice text, bool first)
{
    const feed_entry *entry = config->entry;
    const feed_option *option = feed_entry_option(entry, 0);
    feed_slice name = feed_slice_cut_name(&text);
    if (name.at < name.end || !option) {
        char typed[64];
        snprintf(typed, sizeof typed, "%.*s", (int)(name.end - name.at), name.at);
        int status = feed_entry_find_option(entry, typed, &option);
        if (status)
            return status;
    } else if (!first) {
        return feed_fail(
            FEED_ERR_INVALID,
            "%s: '%.*s' needs a name, as in name=value; text that holds | needs quotes",
            entry->name, (int)(text.end - text.at), text.at);
    }
    feed_option_value value;
    int status = store(config, option, &value, feed_option_parse(option, text, &value));
    if (!status)
        config->given |= bit_of(config, option);
    return status;
}

int feed_config_set(feed_config *config, const char *options)
{
    int status = FEED_OK;
    feed_slice rest = {options, options ? strchr(options, 0) : NULL};
    for (bool first = true; !status && rest.at; first = false) {
        feed_slice text = feed_slice_cut(&rest, '|');
        if (text.at < text.end)
            status = set_one(config, text, first);
    }
    return status;
}

int feed_config_set_items(feed_config *config, const feed_option *option, const feed_items *items)
{
    feed_option_value value;
    int status = store(config, option, &value, feed_option_read(option, items, &value));
    config->given |= status ? 0 : bit_of(config, option);
    return status;
}

int feed_config_put(feed_config *config, const char *name, feed_items *items)
{
    const feed_option *option;
    int status = feed_entry_find_option(config->entry, name, &option);
    if (!status)
        status = feed_config_set_items(config, option, items);
    feed_items_free(items);
    return status;
}

static const feed_option *given_option(const feed_config *config, const char *name)
{
    EACH_OPTION (config->entry, option)
        if (config->given & bit_of(config, option) && !strcmp(option->name, name))
            return option;
    return NULL;
}

int feed_config_update(feed_config *config, const feed_config *from)
{
    EACH_OPTION (config->entry, option) {
        const feed_option *theirs = given_option(from, option->name);
        if (!theirs)
            continue;
        feed_option_value old = read_field(from, theirs), value;
        int status = store(config, option, &value, feed_option_copy(option, &old, &value));
        if (status)
            return status;
        config->given |= bit_of(config, option);
    }
    return FEED_OK;
}

int feed_config_copy(feed_config *config, const feed_entry *entry, const feed_config *from)
{
    int status = feed_config_init(config, entry);
    return status || !from ? status : feed_config_update(config, from);
}

bool feed_config_forget(feed_config *config, const char *name)
{
    const feed_option *option = given_option(config, name);
    config->given &= ~(option ? bit_of(config, option) : 0);
    return option;
}

int feed_config_check(const feed_config *config)
{
    EACH_OPTION (config->entry, option)
        if (option->required && !(config->given & bit_of(config, option)))
            return feed_fail(FEED_ERR_INVALID, "%s needs the option '%s': %s", config->entry->name,
                             option->name, option->help);
    return FEED_OK;
}

int feed_config_make(feed_config *config, const feed_entry *entry, const feed_config *from,
                     const char *options)
{
    int status = feed_config_copy(config, entry, from);
    if (!status)
        status = feed_config_set(config, options);
    return status ? status : feed_config_check(config);
}

void feed_config_free(feed_config *config)
{
    if (!config->values)
        return;
    EACH_OPTION (config->entry, option) {
        feed_option_value value = read_field(config, option);
        feed_option_release(option, &value);
    }
    free(config->values);
    config->values = NULL;
}

const void *feed_config_field(const feed_config *config, const char *name, feed_option_type type)
{
    EACH_OPTION (config->entry, option)
        if (option->type == type && !strcmp(option->name, name))
            return (const char *)config->values + option->offset;
    return NULL;
}

bool feed_config_given(const feed_config *config, const char *name)
{
    return given_option(config, name);
}

void feed_config_list(const feed_config *config, const feed_option *option, feed_items *items)
{
    feed_option_value value = read_field(config, option);
    feed_option_list(option, &value, items);
}

void feed_config_write_value(const feed_config *config, const feed_option *option, feed_text *out)
{
    feed_option_value value = read_field(config, option);
    feed_option_write(option, &value, out);
}

void feed_config_write(const feed_config *config, feed_text *out)
{
    const char *separator = "";
    EACH_OPTION (config->entry, option) {
        if (config->given & bit_of(config, option)) {
            feed_text_add(out, "%s%s=", separator, option->name);
            feed_config_write_value(config, option, out);
            separator = " | ";
        }
    }
}

bool feed_config_equal(const feed_config *a, const feed_config *b)
{
    if (a->entry != b->entry)
        return false;
    feed_text first = {0}, second = {0};
    feed_config_write(a, &first);
    feed_config_write(b, &second);
    bool equal =
        !first.failed && !second.failed && !strcmp(feed_text_get(&first), feed_text_get(&second));
    feed_text_free(&first);
    feed_text_free(&second);
    return equal;
}

static int hash_option(const feed_config *config, const feed_option *option, uint64_t *hash)
{
    feed_text own = {0}, usual = {0};
    feed_option_value value;
    int status = feed_option_default(option, &value);
    if (!status)
        feed_option_write(option, &value, &usual);
    feed_option_release(option, &value);
    feed_config_write_value(config, option, &own);
    if (own.failed || usual.failed)
        status = feed_fail_nomem();
    /* A sum, so that the order of the table does not matter. */
    if (strcmp(feed_text_get(&own), feed_text_get(&usual)) != 0)
        *hash += feed_hash_string(feed_hash_string(0, option->name), feed_text_get(&own));
    feed_text_free(&own);
    feed_text_free(&usual);
    return status;
}

int feed_config_hash(const feed_config *config, uint64_t *hash)
{
    *hash = feed_hash_string(*hash, config->entry->name);
    EACH_OPTION (config->entry, option) {
        bool path = option->type == FEED_OPT_PATH || option->type == FEED_OPT_PATHS;
        if (option->tuning || path || !(config->given & bit_of(config, option)))
            continue;
        int status = hash_option(config, option, hash);
        if (status)
            return status;
    }
    return FEED_OK;
}

int feed_config_add_files(const feed_config *config, feed_file_ids *set)
{
    int status = FEED_OK;
    EACH_OPTION (config->entry, option)
        if (!status && option->type == FEED_OPT_PATH && read_field(config, option).text)
            status = feed_file_ids_add(set, read_field(config, option).text);
    return status;
}

bool feed_texts_have_slice(const feed_texts *texts, feed_slice text)
{
    for (size_t i = 0; i < texts->count; i++)
        if (feed_slice_is(text, texts->items[i]))
            return true;
    return false;
}

bool feed_texts_have(const feed_texts *texts, const char *text)
{
    return feed_texts_have_slice(texts, feed_slice_of(text, strlen(text)));
}

const char *feed_pairs_find(const feed_pairs *pairs, const char *key)
{
    const char *fallback = NULL;
    for (size_t i = 0; i < pairs->count; i++) {
        if (!pairs->items[i].key)
            fallback = pairs->items[i].value;
        else if (!strcmp(pairs->items[i].key, key))
            return pairs->items[i].value;
    }
    return fallback;
}
