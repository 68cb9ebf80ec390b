#include "spec/document.h"

#include <string.h>

enum { DEEPEST = 64, MOST_NODES = 4 << 20, MOST_KEYS = 4096 };

static const feed_node *node_at(const feed_spec *spec, int id)
{
    return spec->document.nodes.start + id - 1;
}

const feed_node *feed_node_root(const feed_spec *spec)
{
    return node_at(spec, 1);
}

const char *feed_node_text(const feed_node *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

bool feed_node_is_null(const feed_node *node)
{
    const char *text = feed_node_text(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || !strcmp(text, "~") || !strcmp(text, "null"));
}

size_t feed_node_count(const feed_node *node)
{
    if (node->type == YAML_SEQUENCE_NODE)
        return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
    if (node->type == YAML_MAPPING_NODE)
        return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
    return 0;
}

const feed_node *feed_node_item(const feed_spec *spec, const feed_node *list, size_t index)
{
    return node_at(spec, list->data.sequence.items.start[index]);
}

const feed_node *feed_node_key(const feed_spec *spec, const feed_node *mapping, size_t index)
{
    return node_at(spec, mapping->data.mapping.pairs.start[index].key);
}

const feed_node *feed_node_value(const feed_spec *spec, const feed_node *mapping, size_t index)
{
    return node_at(spec, mapping->data.mapping.pairs.start[index].value);
}

const feed_node *feed_node_find(const feed_spec *spec, const feed_node *mapping, const char *key)
{
    for (size_t i = 0;
         mapping && mapping->type == YAML_MAPPING_NODE && i < feed_node_count(mapping); i++)
        if (!strcmp(feed_node_text(feed_node_key(spec, mapping, i)), key))
            return feed_node_value(spec, mapping, i);
    return NULL;
}

void feed_node_place(const feed_spec *spec, const feed_node *node)
{
    feed_error_place("%s, line %zu", spec->name, node->start_mark.line + 1);
}

static int check_keys(const feed_spec *spec, const feed_node *mapping)
{
    if (feed_node_count(mapping) > MOST_KEYS)
        return feed_node_fail(spec, mapping, "a mapping has %d keys at most", MOST_KEYS);
    for (size_t i = 0; i < feed_node_count(mapping); i++) {
        const feed_node *key = feed_node_key(spec, mapping, i);
        if (!feed_node_text(key))
            return feed_node_fail(spec, key, "a key must be a name");
        for (size_t k = 0; k < i; k++)
            if (!strcmp(feed_node_text(key), feed_node_text(feed_node_key(spec, mapping, k))))
                return feed_node_fail(spec, key, "'%s' is given twice", feed_node_text(key));
    }
    return FEED_OK;
}

/* Walks the tree as later readers will, through its aliases. Each node costs one of `budget`, and
 * a long scalar or a wide mapping more. */
static int check_tree(const feed_spec *spec, const feed_node *node, int depth, int64_t *budget)
{
    size_t count = feed_node_count(node);
    *budget -= 1 + (int64_t)(node->type == YAML_SCALAR_NODE    ? node->data.scalar.length / 16
                             : node->type == YAML_MAPPING_NODE ? count * count / 64
                                                               : 0);
    if (depth > DEEPEST || *budget < 0)
        return feed_node_fail(
            spec, node,
            "with its aliases written out, a spec nests %d deep and has %d values at most", DEEPEST,
            MOST_NODES);
    if (node->type == YAML_SCALAR_NODE && strlen(feed_node_text(node)) != node->data.scalar.length)
        return feed_node_fail(spec, node, "text cannot hold a zero character");
    int status = node->type == YAML_MAPPING_NODE ? check_keys(spec, node) : FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = check_tree(spec,
                            node->type == YAML_MAPPING_NODE ? feed_node_value(spec, node, i)
                                                            : feed_node_item(spec, node, i),
                            depth + 1, budget);
    return status;
}

/* Gives a mapping the keys of `from` that it lacks. */
static int inherit(feed_spec *spec, const feed_node *mapping, const feed_node *from)
{
    if (from->type != YAML_MAPPING_NODE)
        return feed_node_fail(spec, mapping,
                              "'<<' takes a mapping or a list of them, as in <<: *name");
    int id = (int)(mapping - feed_node_root(spec)) + 1;
    for (size_t i = 0; i < feed_node_count(from); i++) {
        yaml_node_pair_t pair = from->data.mapping.pairs.start[i];
        if (feed_node_count(mapping) > MOST_KEYS)
            return check_keys(spec, mapping);
        if (!feed_node_find(spec, mapping, feed_node_text(node_at(spec, pair.key))) &&
            !yaml_document_append_mapping_pair(&spec->document, id, pair.key, pair.value))
            return feed_fail_nomem();
    }
    return FEED_OK;
}

/* Carries out YAML's merge key, `<<: *name`, which libyaml leaves to its caller. */
static int merge(feed_spec *spec, feed_node *node)
{
    bool mapping = node->type == YAML_MAPPING_NODE;
    const feed_node *from = NULL;
    for (size_t i = feed_node_count(node); i-- > 0;) {
        const feed_node *part = (mapping ? feed_node_value : feed_node_item)(spec, node, i);
        int status = merge(spec, (feed_node *)part);
        if (status)
            return status;
        const feed_node *key = mapping ? feed_node_key(spec, node, i) : NULL;
        if (key && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            !strcmp(feed_node_text(key), "<<")) {
            yaml_node_pair_t *pair = node->data.mapping.pairs.start + i;
            memmove(pair, pair + 1, (size_t)(--node->data.mapping.pairs.top - pair) * sizeof *pair);
            from = part;
        }
    }
    if (!from || from->type != YAML_SEQUENCE_NODE)
        return from ? inherit(spec, node, from) : FEED_OK;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(from); i++)
        status = inherit(spec, node, feed_node_item(spec, from, i));
    return status;
}

/* What usually lies behind libyaml's complaint, by the character that it stopped at. */
static const char *advice(const yaml_parser_t *parser, const char *text, size_t size)
{
    const char *end = text + size, *at = text;
    for (size_t line = 0; line < parser->problem_mark.line && at < end; at++)
        line += *at == '\n';
    const char *line_end = memchr(at, '\n', (size_t)(end - at));
    size_t length = (size_t)((line_end ? line_end : end) - at);
    char found = parser->problem_mark.column < length ? at[parser->problem_mark.column] : '\0';
    if (found == '\t')
        return "; indent with spaces, not tabs";
    if (found == '`')
        return "; remove the ``` lines that came with a copy from Markdown";
    if (memmem(text, (size_t)(at - text) + length, ":\xc2\xa0", 3) ||
        memmem(at, length, "\xc2\xa0", 2))
        return "; it has no-break spaces, as copies from web pages do: type plain spaces instead";
    if (found == '\\')
        return "; put a path with backslashes in 'single quotes'";
    if ((found && strchr("{[*?%", found)) || memchr(at, '*', length) || memmem(at, length, "..", 2))
        return "; a value that holds {, [, * or ? needs quotes, as in \"shard-{000..127}.tar\"";
    return "";
}

static int fail_syntax(const feed_spec *spec, const yaml_parser_t *parser, const char *text,
                       size_t size)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return feed_fail_nomem();
    if (parser->error == YAML_READER_ERROR)
        return feed_fail(FEED_ERR_INVALID, "%s, byte %zu: %s; save the spec as UTF-8 text",
                         spec->name, parser->problem_offset, parser->problem);
    return feed_fail(FEED_ERR_INVALID, "%s, line %zu: this is not valid YAML: %s%s%s%s", spec->name,
                     parser->problem_mark.line + 1, parser->problem, parser->context ? " " : "",
                     parser->context ? parser->context : "", advice(parser, text, size));
}

/* libyaml takes quadratic time over deep nesting and many anchors, so those are counted first. */
static int check_events(const feed_spec *spec, yaml_parser_t *parser, const char *text, size_t size)
{
    enum { MOST_ANCHORS = 256 };
    int depth = 0, documents = 0, anchors = 0, nodes = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(spec, parser, text, size);
        type = event.type;
        size_t line = event.start_mark.line + 1;
        bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        bool scalar = type == YAML_SCALAR_EVENT;
        documents += !depth && (opens || (scalar && event.data.scalar.length));
        depth += opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
        anchors += (opens || scalar) && event.data.scalar.anchor; /* first in all three */
        yaml_event_delete(&event);
        if (documents > 1)
            return feed_fail(FEED_ERR_INVALID,
                             "%s, line %zu: a spec is one YAML document; remove the ---",
                             spec->name, line);
        if (depth > DEEPEST || anchors > MOST_ANCHORS || (nodes += opens || scalar) > MOST_NODES)
            return feed_fail(
                FEED_ERR_INVALID,
                "%s, line %zu: a spec nests %d deep, and has %d anchors and %d values, at most",
                spec->name, line, DEEPEST, MOST_ANCHORS, MOST_NODES);
    }
    return FEED_OK;
}

static int parse(feed_spec *spec, const char *text, size_t size, bool load)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return feed_fail_nomem();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int status = FEED_OK;
    if (!load)
        status = check_events(spec, &parser, text, size);
    else if (!(spec->loaded = yaml_parser_load(&parser, &spec->document)))
        status = fail_syntax(spec, &parser, text, size);
    yaml_parser_delete(&parser);
    return status;
}

int feed_document_load(feed_spec *spec, const char *text, size_t size)
{
    int status = parse(spec, text, size, false);
    if (!status)
        status = parse(spec, text, size, true);
    if (status)
        return status;
    feed_node *root = yaml_document_get_root_node(&spec->document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return feed_fail(
            FEED_ERR_INVALID,
            "%s, line %zu: a spec is a YAML mapping, with its list of steps under 'pipeline:'",
            spec->name, root ? root->start_mark.line + 1 : 1);
    int64_t budget = MOST_NODES;
    status = check_tree(spec, root, 1, &budget);
    if (!status)
        status = merge(spec, root);
    budget = MOST_NODES;
    return status ? status : check_tree(spec, root, 1, &budget);
}
