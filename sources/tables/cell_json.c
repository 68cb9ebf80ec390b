#include "sources/tables/cell_json.h"

#include <string.h>

#include "pipeline/base/json_scan.h"
#include "pipeline/base/utf8.h"
#include "sources/tables/scalars.h"

typedef struct {
    const feed_item *next;
    bool iso_times;
    feed_text *out;
} writer;

static void add(const writer *self, const char *mark)
{
    feed_text_append(self->out, mark, strlen(mark));
}

void feed_json_add_number(feed_text *out, const feed_value *value, size_t index)
{
    if (feed_type_is_real(value->type))
        feed_json_add_real(out, feed_value_real(value, index));
    else if (value->type == FEED_UINT64)
        feed_json_add_unsigned(out, ((const uint64_t *)value->data)[index]);
    else if (value->type == FEED_BOOL)
        feed_text_add(out, "%s", feed_value_int(value, index) ? "true" : "false");
    else
        feed_json_add_signed(out, feed_value_int(value, index));
}

static int write_number(const writer *self, const feed_item *item, size_t index)
{
    const feed_node *leaf = item->node;
    if (leaf->kind == FEED_NODE_DECIMAL)
        return feed_scalar_write_decimal(item, self->out);
    if (self->iso_times && leaf->clock && leaf->clock != FEED_DURATION) {
        add(self, "\"");
        int status = feed_scalar_write_time(item, index, self->out);
        add(self, "\"");
        return status;
    }
    feed_scalar scalar;
    const feed_value number = {leaf->type, .data = &scalar};
    int status = feed_scalar_read(item, index, &scalar);
    if (!status)
        feed_json_add_number(self->out, &number, 0);
    return status;
}

int feed_item_check_text(const feed_item *item)
{
    if (feed_utf8_valid_prefix(item->data, item->size) < item->size)
        return feed_fail(FEED_ERR_BAD_ROW, "the text is not UTF-8");
    feed_json json = {item->data, item->data, item->data + item->size};
    if (item->node->kind == FEED_NODE_JSON &&
        (feed_json_scan(&json, &(feed_json_value){0}) || feed_json_finish(&json)))
        return feed_fail_at(FEED_ERR_BAD_ROW, "its type is JSON, and its value is not");
    return FEED_OK;
}

static int write_leaf(const writer *self, const feed_item *item)
{
    feed_node_kind kind = item->node->kind;
    int status = FEED_OK;
    if (kind == FEED_NODE_BYTES) {
        feed_json_add_base64(self->out, item->data, item->size);
    } else if (item->node->type != FEED_TEXT) {
        for (size_t i = 0; !status && i < (kind == FEED_NODE_NUMBER ? item->size : 1); i++) {
            add(self, i ? "," : "");
            status = write_number(self, item, i);
        }
    } else if (feed_item_check_text(item)) {
        status = FEED_ERR_BAD_ROW;
    } else if (kind == FEED_NODE_JSON) {
        feed_text_append(self->out, item->data, item->size);
    } else {
        feed_json_add_string(self->out, item->data, item->size);
    }
    return status;
}

static int write_value(writer *self);

/* JSON's keys are strings, so any other key becomes one. */
static int write_key(writer *self)
{
    feed_text key = {0};
    writer aside = {self->next, self->iso_times, &key};
    int status = write_value(&aside);
    self->next = aside.next;
    if (*feed_text_get(&key) == '"')
        feed_text_append(self->out, key.data, key.size);
    else
        feed_json_add_string(self->out, feed_text_get(&key), key.size);
    self->out->failed |= key.failed;
    feed_text_free(&key);
    return status;
}

static int write_map(writer *self, size_t count)
{
    int status = FEED_OK;
    add(self, "{");
    for (size_t i = 0; !status && i < count; i++) {
        if (!self->next++->node)
            return feed_fail(FEED_ERR_BAD_ROW, "an entry of a map is null");
        add(self, i ? "," : "");
        status = write_key(self);
        add(self, ":");
        status = status ? status : write_value(self);
    }
    add(self, "}");
    return status;
}

static int write_list(writer *self, size_t count)
{
    int status = FEED_OK;
    add(self, "[");
    for (size_t done = 0; !status && done < count;) {
        const feed_item *item = self->next;
        add(self, done ? "," : "");
        done += item->node && item->node->kind == FEED_NODE_NUMBER ? item->size : 1;
        status = write_value(self);
    }
    add(self, "]");
    return status;
}

static int write_struct(writer *self, const feed_node *node)
{
    int status = FEED_OK;
    add(self, "{");
    for (size_t i = 0; !status && i < node->child_count; i++) {
        add(self, i ? "," : "");
        feed_json_add_string(self->out, node->children[i].name, strlen(node->children[i].name));
        add(self, ":");
        status = write_value(self);
    }
    add(self, "}");
    return status;
}

static int write_value(writer *self)
{
    const feed_item *item = self->next++;
    if (!item->node) {
        add(self, "null");
        return FEED_OK;
    }
    return feed_node_is_leaf(item->node)        ? write_leaf(self, item)
           : item->node->kind == FEED_NODE_LIST ? write_list(self, item->size)
           : item->node->kind == FEED_NODE_MAP  ? write_map(self, item->size)
                                                : write_struct(self, item->node);
}

int feed_items_write_json(const feed_item *items, bool iso_times, feed_text *out)
{
    return write_value(&(writer){items, iso_times, out});
}
