/* From a YAML node to an entry of the catalog and its options. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/io/path.h"
#include "spec/catalog.h"
#include "spec/document.h"

static int add_scalar(const feed_spec *spec, const feed_option *option, const char *key,
                      const feed_node *node, feed_items *items)
{
    const char *text = feed_node_text(node);
    bool path = option->type == FEED_OPT_PATH || option->type == FEED_OPT_PATHS;
    if (!text)
        return feed_node_fail(spec, node, "%s: expected %s here, not a list or mapping%s",
                              option->name, path ? "a path" : "one value",
                              path ? "; a path that starts with { or [ needs quotes" : "");
    char *resolved = NULL;
    int status = path ? feed_path_resolve(spec->folder, text, &resolved) : FEED_OK;
    feed_items_add(items, key, resolved ? resolved : text);
    free(resolved);
    return status;
}

/* An option that is named for pairs takes them as [[1, 2], [3, 4]] too. */
static bool is_listed_pair(const feed_option *option, const feed_node *item)
{
    return strstr(option->name, "_pairs") && item->type == YAML_SEQUENCE_NODE &&
           feed_node_count(item) == 2;
}

static int add_value(const feed_spec *spec, const feed_option *option, const feed_node *node,
                     feed_items *items)
{
    bool list = option->type >= FEED_OPT_INTS && node->type == YAML_SEQUENCE_NODE;
    bool pairs = option->type == FEED_OPT_PAIRS && node->type == YAML_MAPPING_NODE;
    if (!list && !pairs)
        return add_scalar(spec, option, NULL, node, items);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(node); i++) {
        if (pairs)
            status = add_scalar(spec, option, feed_node_text(feed_node_key(spec, node, i)),
                                feed_node_value(spec, node, i), items);
        else if (option->type == FEED_OPT_PAIRS || /* [0, {labels: -100}] */
                 is_listed_pair(option, feed_node_item(spec, node, i)))
            status = add_value(spec, option, feed_node_item(spec, node, i), items);
        else
            status = add_scalar(spec, option, NULL, feed_node_item(spec, node, i), items);
    }
    return status;
}

int feed_node_set_option(const feed_spec *spec, const feed_option *option, const feed_node *value,
                         feed_config *config)
{
    if (feed_node_is_null(value))
        return FEED_OK;
    feed_items items = {0};
    int status = add_value(spec, option, value, &items);
    items.is_keyword = option->keyword && items.count == 1 &&
                       !strcasecmp(feed_item_text(&items, 0), option->keyword);
    if (!status && (status = feed_config_set_items(config, option, &items)))
        feed_node_place(spec, value);
    feed_items_free(&items);
    return status;
}

static const char *parts_key(const feed_entry *entry)
{
    return entry->takes == FEED_TAKES_TRANSFORMS ? "ops"
           : entry->takes == FEED_TAKES_INPUTS   ? "inputs"
                                                 : NULL;
}

static int read_named(const feed_spec *spec, const feed_node *body, const char *extra_key,
                      feed_call *call)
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
            status = feed_node_set_option(spec, option, value, &call->config);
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
                     feed_call *call)
{
    const feed_option *first = feed_entry_option(call->entry, 0);
    if (!body || feed_node_is_null(body))
        return FEED_OK;
    if (!is_positional(spec, first, body))
        return read_named(spec, body, extra_key, call);
    if (parts_key(call->entry)) {
        call->parts = body;
        return FEED_OK;
    }
    if (!first)
        return feed_node_fail(spec, body, "%s takes no options", call->entry->name);
    return feed_node_set_option(spec, first, body, &call->config);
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

    status = feed_config_init(&call->config, call->entry);
    if (!status)
        status = read_body(spec, mapping ? feed_node_value(spec, node, 0) : NULL, extra_key, call);
    const char *parts = parts_key(call->entry);
    if (!status && parts &&
        (!call->parts || call->parts->type != YAML_SEQUENCE_NODE || !feed_node_count(call->parts)))
        status = feed_node_fail(spec, call->parts ? call->parts : node,
                                "%s needs a list under '%s'", call->entry->name, parts);
    if (!status && call->entry->takes == FEED_TAKES_PROGRAM)
        status = feed_node_fail(spec, node, "%s " FEED_ONLY_FOR_PROGRAMS, call->entry->name);
    if (status)
        feed_config_free(&call->config);
    return status;
}
