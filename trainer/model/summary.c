/* A compiled model as a table. */
#include <string.h>

#include "trainer/model/model.h"

static void add_options(feed_text *text, const char *label, const feed_config *config)
{
    feed_text options = {0};
    feed_config_write(config, &options);
    if (options.size || config->entry->kind != FEED_KIND_LAYER) {
        feed_text_add(text, "%s%s%s", label, config->entry->name, options.size ? ": " : "");
        feed_text_add_printable(text, feed_text_get(&options));
        feed_text_add(text, "\n");
    }
    text->failed |= options.failed;
    feed_text_free(&options);
}

static void add_detail(feed_text *text, const feed_vertex *node)
{
    add_options(text, "    ", node->config);
    if (node->column) {
        feed_text_add(text, "    reads the column ");
        feed_text_add_printable(text, node->column);
        feed_text_add(text, "%s",
                      node->shape.rank < 3  ? ""
                      : node->channels_last ? ", as hwc"
                                            : ", as chw");
    }
    for (size_t i = 0; i < node->input_count; i++) {
        feed_text_add(text, "%s", i ? ", " : "    reads ");
        feed_text_add_printable(text, node->inputs[i]->name);
    }
    feed_text_add(text, "\n");
    for (const feed_tensor *tensor = node->tensors; tensor < node->tensors + node->tensor_count;
         tensor++)
        feed_text_add(text, "    %s %s%s\n", tensor->name,
                      feed_dims_describe(tensor->rank, tensor->shape).text,
                      tensor->gradient ? "" : ", not trained");
    if (node->loss) {
        feed_text_add(text, "    an output, with %s against ", node->loss->def->entry.name);
        feed_text_add_printable(text, node->loss->target ? node->loss->target : "no target");
        feed_text_add(text, "\n");
    }
}

static void add_table(feed_text *text, const feed_model *model, bool detailed)
{
    const feed_graph *graph = model->graph;
    int width = (int)strlen("layer");
    for (size_t i = 0; i < graph->count; i++)
        width = FEED_MAX(width, (int)strlen(graph->nodes[i].name));
    feed_text_add(text, "%-*s  %-15s  %-18s %11s\n", width, "layer", "kind", "output", "weights");
    size_t total = 0;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        size_t weights = 0;
        for (size_t i = 0; i < node->tensor_count; i++)
            weights += node->tensors[i].statistic ? 0 : node->tensors[i].count;
        total += weights;
        feed_text_add_printable(text, node->name);
        feed_text_add(text, "%*s  %-15s  %-18s %11zu\n", width - (int)strlen(node->name), "",
                      node->def->entry.name, feed_shape_text(&node->shape), weights);
        if (detailed)
            add_detail(text, node);
    }
    for (const feed_object *part = model->self->part; detailed && part; part = part->part)
        add_options(text, part == model->self->part ? "optimizer " : "schedule ", &part->config);
    feed_text_add(text, "%zu weights, %zu of them trainable\n", total, graph->trained_numbers);
    feed_text_add(text, "computes with ");
    feed_multiplier_describe(&graph->pass.multiplier, text);
}

int feed_model_summary(feed_handle model, bool detailed, char **text)
{
    feed_access access;
    int status =
        text ? feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_OPEN_TO_MONITOR, &access)
             : feed_fail_null();
    if (status)
        return status;
    feed_text table = {0};
    add_table(&table, access.model, detailed);
    return feed_access_release(access, feed_text_finish(&table, text));
}
