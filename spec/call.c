/* From a YAML node to an entry of the catalog and its options string. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/options/syntax.h"
#include "spec/catalog.h"
#include "spec/document.h"

static int add_scalar(const feed_spec *spec, const feed_option *option, const feed_node *node,
                      feed_text *out)
{
    const char *text = feed_node_text(node);
    bool path = option->type == FEED_OPT_PATH || option->type == FEED_OPT_PATHS;
    if (!text)
        return feed_node_fail(spec, node, "%s: expected %s here, not a list or mapping%s",
                              option->name, path ? "a path" : "one value",
                              path ? "; a path that starts with { or [ needs quotes" : "");
    if (option->keyword && !strcmp(text, option->keyword)) {
        feed_text_add(out, "%s", text);
        return FEED_OK;
    }
    const char *home = path && !strncmp(text, "~/", 2) ? getenv("HOME") : NULL;
    const char *folder = home ? home : path && *text && *text != '/' ? spec->folder : NULL;
    feed_text whole = {0};
    feed_text_add(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", text + (home ? 2 : 0));
    feed_text_add_item(out, feed_text_get(&whole));
    out->failed |= whole.failed;
    feed_text_free(&whole);
    return FEED_OK;
}

static int add_value(const feed_spec *spec, const feed_option *option, const feed_node *node,
                     feed_text *out)
{
    bool list = option->type >= FEED_OPT_INTS && node->type == YAML_SEQUENCE_NODE;
    bool pairs = option->type == FEED_OPT_PAIRS && node->type == YAML_MAPPING_NODE;
    if (!list && !pairs)
        return add_scalar(spec, option, node, out);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(node); i++) {
        feed_text_append(out, ",", i > 0);
        if (pairs) {
            feed_text_add_item(out, feed_node_text(feed_node_key(spec, node, i)));
            feed_text_append(out, ":", 1);
            status = add_scalar(spec, option, feed_node_value(spec, node, i), out);
        } else if (option->type == FEED_OPT_PAIRS) { /* [0, {labels: -100}] */
            status = add_value(spec, option, feed_node_item(spec, node, i), out);
        } else {
            status = add_scalar(spec, option, feed_node_item(spec, node, i), out);
        }
    }
    return status;
}

int feed_node_add_option(const feed_spec *spec, const feed_entry *entry, const feed_option *option,
                         const feed_node *value, feed_text *options)
{
    if (feed_node_is_null(value))
        return FEED_OK;
    feed_text_add(options, "%s", options->size ? " | " : "");
    size_t start = options->size;
    feed_text_add(options, "%s=", option->name);
    int status = add_value(spec, option, value, options);
    if (status || options->failed)
        return status ? status : feed_fail_nomem();

    /* The value is tried by itself here, where its line is known. */
    feed_config trial;
    status = feed_config_init(&trial, entry);
    if (!status)
        status = feed_config_set(&trial, options->data + start);
    feed_config_free(&trial);
    return status ? feed_node_blame(spec, value, status) : FEED_OK;
}

static const char *parts_key(const feed_entry *entry)
{
    return entry->takes == FEED_TAKES_TRANSFORMS ? "ops"
           : entry->takes == FEED_TAKES_INPUTS   ? "inputs"
                                                 : NULL;
}

static int read_named(const feed_spec *spec, const feed_node *body, const char *extra_key,
                      feed_call *call, feed_text *options)
{
    const char *parts = parts_key(call->entry);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(body); i++) {
        const feed_node *key = feed_node_key(spec, body, i),
                        *value = feed_node_value(spec, body, i);
        const feed_option *option;
        if (parts && !strcmp(feed_node_text(key), parts))
            call->parts = value;
        else if (extra_key && !strcmp(feed_node_text(key), extra_key))
            call->extra = value;
        else if ((status = feed_entry_find_option(call->entry, feed_node_text(key), &option)))
            feed_node_place(spec, key);
        else
            status = feed_node_add_option(spec, call->entry, option, value, options);
    }
    return status;
}

/* `rename: {old: new}` gives the mapping by position, and `rename: {columns: {old: new}}` by name.
 */
static bool is_positional(const feed_spec *spec, const feed_option *first, const feed_node *body)
{
    if (body->type != YAML_MAPPING_NODE)
        return true;
    const feed_node *named = first ? feed_node_find(spec, body, first->name) : NULL;
    return first && first->type == FEED_OPT_PAIRS && (!named || feed_node_text(named));
}

static int read_body(const feed_spec *spec, const feed_node *body, const char *extra_key,
                     feed_call *call, feed_text *options)
{
    const feed_option *first = feed_entry_option(call->entry, 0);
    if (!body || feed_node_is_null(body))
        return FEED_OK;
    if (!is_positional(spec, first, body))
        return read_named(spec, body, extra_key, call, options);
    if (parts_key(call->entry)) {
        call->parts = body;
        return FEED_OK;
    }
    if (!first)
        return feed_node_fail(spec, body, "%s takes no options", call->entry->name);
    return feed_node_add_option(spec, call->entry, first, body, options);
}

int feed_node_call(const feed_spec *spec, const feed_node *node, unsigned kinds,
                   const char *extra_key, feed_call *call)
{
    *call = (feed_call){0};
    bool mapping = node->type == YAML_MAPPING_NODE;
    if (mapping && feed_node_count(node) > 1)
        return feed_node_fail(spec, feed_node_key(spec, node, 1),
                              "'%s' stands beside '%s'; indent it further if it is an option of "
                              "that, or start its line with '- ' if it is the next step",
                              feed_node_text(feed_node_key(spec, node, 1)),
                              feed_node_text(feed_node_key(spec, node, 0)));
    if (mapping ? !feed_node_count(node) : !feed_node_text(node) || feed_node_is_null(node))
        return feed_node_fail(spec, node,
                              "expected a name, or a name with options, as in 'batch: 64'");
    int status = feed_catalog_search(
        kinds, feed_node_text(mapping ? feed_node_key(spec, node, 0) : node), &call->entry);
    if (status)
        return feed_node_blame(spec, node, status);

    feed_text options = {0};
    status =
        read_body(spec, mapping ? feed_node_value(spec, node, 0) : NULL, extra_key, call, &options);
    const char *parts = parts_key(call->entry);
    if (!status && parts &&
        (!call->parts || call->parts->type != YAML_SEQUENCE_NODE || !feed_node_count(call->parts)))
        status = feed_node_fail(spec, call->parts ? call->parts : node,
                                "%s needs a list under '%s'", call->entry->name, parts);
    if (!status)
        status = feed_text_finish(&options, &call->options);
    feed_text_free(&options);
    return status;
}
