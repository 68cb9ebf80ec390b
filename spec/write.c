/* Writing a dataset as a spec. */
#include <stdlib.h>
#include <string.h>

#include <yaml.h>

#include <feedline/spec.h>

#include "pipeline/base/url.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/dataset.h"
#include "pipeline/io/path.h"

/* A failure sticks, and turns the calls after it into nothing. */
typedef struct {
    yaml_emitter_t emitter;
    feed_text text;
    int status;
} writer;

static int take_output(void *text, unsigned char *bytes, size_t size)
{
    feed_text_append(text, (const char *)bytes, size);
    return true;
}

/* `made` is the result of the call that initialized the event. */
static void emit(writer *out, yaml_event_t *event, int made)
{
    if (made && out->status)
        yaml_event_delete(event);
    else if (!out->status && !(made && yaml_emitter_emit(&out->emitter, event)))
        out->status = feed_fail_nomem();
}

static void scalar(writer *out, const char *text)
{
    size_t size = strlen(text);
    if (!out->status && feed_utf8_valid_prefix(text, size) < size)
        out->status =
            feed_fail(FEED_ERR_UNSUPPORTED, "'%s' is not UTF-8, so a spec cannot hold it", text);
    bool plain = size && strcmp(text, "~") != 0 && strcmp(text, "null") != 0;
    yaml_event_t event;
    emit(out, &event,
         yaml_scalar_event_initialize(
             &event, NULL, NULL, (yaml_char_t *)text, (int)size, true, true,
             plain ? YAML_ANY_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE));
}

static void open_list(writer *out, bool one_line)
{
    yaml_event_t event;
    emit(out, &event,
         yaml_sequence_start_event_initialize(&event, NULL, NULL, true,
                                              one_line ? YAML_FLOW_SEQUENCE_STYLE
                                                       : YAML_BLOCK_SEQUENCE_STYLE));
}

static void close_list(writer *out)
{
    yaml_event_t event;
    emit(out, &event, yaml_sequence_end_event_initialize(&event));
}

static void open_mapping(writer *out, bool one_line)
{
    yaml_event_t event;
    emit(out, &event,
         yaml_mapping_start_event_initialize(&event, NULL, NULL, true,
                                             one_line ? YAML_FLOW_MAPPING_STYLE
                                                      : YAML_BLOCK_MAPPING_STYLE));
}

static void close_mapping(writer *out)
{
    yaml_event_t event;
    emit(out, &event, yaml_mapping_end_event_initialize(&event));
}

/* Paths are written whole, since relative ones would start at the new spec's folder. */
static void write_item(writer *out, const feed_option *option, const feed_items *items,
                       size_t index)
{
    const char *key = feed_item_key(items, index), *text = feed_item_text(items, index);
    char *whole = NULL;
    if (!out->status && (option->type == FEED_OPT_PATH || option->type == FEED_OPT_PATHS))
        out->status = feed_path_absolute(text, &whole);
    if (whole && feed_url_is_web(whole) && feed_url_hide_secrets(whole))
        out->status = feed_fail(FEED_ERR_UNSUPPORTED,
                                "%s has a password or a query, which may be secret, so it is not "
                                "written; put that URL into the spec yourself",
                                whole);
    if (key) {
        open_mapping(out, true);
        scalar(out, key);
    }
    scalar(out, whole ? whole : text);
    if (key)
        close_mapping(out);
    free(whole);
}

static void write_option(writer *out, const feed_config *config, const feed_option *option)
{
    feed_items items = {0};
    feed_config_list(config, option, &items);
    out->text.failed |= items.words.failed;
    bool list = option->type >= FEED_OPT_INTS && !items.is_keyword;
    scalar(out, option->name);
    if (list)
        open_list(out, true);
    else if (!items.count)
        scalar(out, items.is_keyword ? option->keyword : "");
    for (size_t i = 0; i < items.count; i++)
        write_item(out, option, &items, i);
    if (list)
        close_list(out);
    feed_items_free(&items);
}

static void write_steps(writer *out, const feed_dataset *dataset);

static void write_call(writer *out, const feed_config *config, feed_transform *const *ops,
                       size_t op_count, const feed_dataset *combination)
{
    const feed_entry *entry = config->entry;
    if (!out->status && entry->takes == FEED_TAKES_PROGRAM)
        out->status = feed_fail(FEED_ERR_UNSUPPORTED,
                                "the dataset cannot be written as a spec: its %s holds a program's "
                                "own functions or memory",
                                entry->name);
    if (!config->given && !op_count && !combination) {
        scalar(out, entry->name);
        return;
    }
    open_mapping(out, false);
    scalar(out, entry->name);
    open_mapping(out, !op_count && !combination);
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(entry, i)); i++)
        if (feed_config_given(config, option->name))
            write_option(out, config, option);
    if (op_count || combination) {
        scalar(out, combination ? "inputs" : "ops");
        open_list(out, false);
        for (size_t i = 0; i < op_count; i++)
            write_call(out, &ops[i]->config, ops[i]->ops, ops[i]->op_count, NULL);
        for (size_t i = 0; combination && i < combination->input_count; i++) {
            open_list(out, false);
            write_steps(out, combination->inputs[i]);
            close_list(out);
        }
        close_list(out);
    }
    close_mapping(out);
    close_mapping(out);
}

static void write_steps(writer *out, const feed_dataset *dataset)
{
    bool combines = dataset->def->entry.takes == FEED_TAKES_INPUTS;
    if (dataset->input_count && !combines)
        write_steps(out, dataset->inputs[0]);
    write_call(out, &dataset->config, dataset->ops, dataset->op_count, combines ? dataset : NULL);
}

int feed_dataset_to_spec(const feed_dataset *dataset, char **yaml)
{
    if (!dataset || !yaml)
        return feed_fail_null();
    writer out = {0};
    if (!yaml_emitter_initialize(&out.emitter))
        return feed_fail_nomem();
    yaml_emitter_set_output(&out.emitter, take_output, &out.text);
    yaml_emitter_set_unicode(&out.emitter, true);
    yaml_emitter_set_width(&out.emitter, 100);

    yaml_event_t event;
    emit(&out, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&out, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    open_mapping(&out, false);
    scalar(&out, "pipeline");
    open_list(&out, false);
    write_steps(&out, dataset);
    close_list(&out);
    close_mapping(&out);
    emit(&out, &event, yaml_document_end_event_initialize(&event, true));
    emit(&out, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&out.emitter);

    if (!out.status)
        return feed_text_finish(&out.text, yaml);
    feed_text_free(&out.text);
    return out.status;
}
