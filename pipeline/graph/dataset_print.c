/* A dataset as a tree for people to read. */
#include <inttypes.h>
#include <string.h>

#include "pipeline/base/url.h"
#include "pipeline/graph/dataset.h"

enum { LONGEST_VALUE = 100 };

static void print_ops(feed_transform *const *ops, size_t count, feed_text *out);

static void print_arguments(const feed_config *config, feed_transform *const *ops, size_t count,
                            feed_text *out)
{
    if (!config->given && !count)
        return;
    feed_text_add(out, "(");
    print_ops(ops, count, out);
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(config->entry, i)); i++) {
        if (!feed_config_given(config, option->name))
            continue;
        feed_text value = {0};
        feed_config_write_value(config, option, &value);
        if (value.data && feed_url_hide_secrets(value.data))
            value.size = strlen(value.data);
        if (value.data && value.size > LONGEST_VALUE) {
            char *comma = memrchr(value.data, ',', LONGEST_VALUE - strlen("..."));
            if (comma)
                memcpy(comma + 1, "...", sizeof "...");
        }
        feed_text_add(out, "%s%s=", count++ ? ", " : "", option->name);
        feed_text_add_printable(out, feed_text_get(&value));
        out->failed |= value.failed;
        feed_text_free(&value);
    }
    feed_text_add(out, ")");
}

static void print_ops(feed_transform *const *ops, size_t count, feed_text *out)
{
    for (size_t i = 0; i < count; i++) {
        feed_text_add(out, "%s%s", i ? ", " : "", ops[i]->name);
        print_arguments(&ops[i]->config, ops[i]->ops, ops[i]->op_count, out);
    }
}

static void print_node(const feed_dataset *dataset, feed_text *margin, feed_text *out)
{
    const feed_extent *extent = &dataset->extent;
    feed_text_add(out, "%s", dataset->def->entry.name);
    print_arguments(&dataset->config, dataset->ops, dataset->op_count, out);
    if (feed_length_is_finite(extent->length))
        feed_text_add(out, "  [%" PRId64 " %s]", extent->length,
                      extent->batched ? (extent->length == 1 ? "batch" : "batches")
                                      : (extent->length == 1 ? "row" : "rows"));
    else if (extent->length == FEED_LENGTH_ENDLESS)
        feed_text_add(out, "  [endless]");

    size_t width = margin->size;
    for (size_t i = 0; i < dataset->input_count; i++) {
        bool last = i + 1 == dataset->input_count;
        feed_text_add(out, "\n%.*s%s", (int)width, feed_text_get(margin), last ? "└─ " : "├─ ");
        feed_text_add(margin, "%s", last ? "   " : "│  ");
        print_node(dataset->inputs[i], margin, out);
        margin->size = width;
    }
}

int feed_dataset_print(const feed_dataset *dataset, char **text)
{
    if (!dataset || !text)
        return feed_fail_null();
    feed_text margin = {0}, out = {0};
    print_node(dataset, &margin, &out);
    out.failed |= margin.failed;
    feed_text_free(&margin);
    return feed_text_finish(&out, text);
}
