/* A graph's shapes and memory. */
#include "trainer/graph/graph.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/cpu.h"
#include "pipeline/base/random.h"
#include "pipeline/row/row.h"

enum {
    LEAST_SLICE_ROWS = 4,
    LEAST_SLICE_COST =
        1 << 18, /* below this, handing work to a thread takes longer than doing it */
    MOST_BATCH_ROWS = 1 << 24,
};

int feed_vertex_blame(const feed_vertex *node, int status)
{
    feed_error_place("layer %s", node->name);
    return node->place ? feed_fail_at(status, "%s", node->place) : status;
}

static int find_column(const feed_row *batch, const char *name, const feed_value **value)
{
    feed_column *column;
    int status = feed_row_need(batch, name, &column);
    if (status)
        return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : status;
    *value = &column->value;
    if (!column->value.rank || column->value.shape[0] != batch->batch_size)
        return feed_fail(FEED_ERR_DATA, "the column '%s' is %s, in a batch of %lld rows", name,
                         feed_value_describe(*value).text, (long long)batch->batch_size);
    return FEED_OK;
}

/* The column <column>_<ending>, if it has a number for each row. */
static const feed_value *find_sizes(const feed_row *batch, const char *column, const char *ending)
{
    char name[1100];
    snprintf(name, sizeof name, "%s_%s", column, ending);
    const feed_value *sizes = feed_row_find(batch, name);
    bool fits = sizes && !feed_type_is_string(sizes->type) &&
                feed_value_count(sizes) == (size_t)batch->batch_size;
    return fits ? sizes : NULL;
}

/* Data may have a <column>_start of its own. That of padding has one number before every start. */
static bool is_padded_before(const feed_value *value, const feed_value *starts)
{
    if (starts->type != FEED_INT64 || feed_type_is_string(value->type) || value->rank < 2)
        return false;
    size_t size = feed_type_size(value->type), rows = (size_t)value->shape[0];
    size_t steps = (size_t)value->shape[1];
    const char *fill = NULL;
    for (size_t row = 0; value->size && row < rows; row++) {
        uint64_t start = (uint64_t)feed_value_int(starts, row);
        if (start > steps)
            return false;
        const char *at = (const char *)value->data + value->size / rows * row;
        for (const char *end = at + value->size / rows / steps * start; at < end; at += size) {
            fill = fill ? fill : at;
            if (memcmp(at, fill, size) != 0)
                return false;
        }
    }
    return true;
}

static int point_at(feed_vertex *input, const feed_row *batch)
{
    input->value = input->lengths = input->starts = NULL;
    if (!batch)
        return FEED_OK;
    int status = find_column(batch, input->column, &input->value);
    if (status || (input->lengths = find_sizes(batch, input->column, "length")))
        return status;
    const feed_value *starts = find_sizes(batch, input->column, "start");
    if (starts && is_padded_before(input->value, starts))
        input->starts = starts;
    return FEED_OK;
}

static int plan_node(feed_vertex *node, const feed_row *batch)
{
    int status = node->column ? point_at(node, batch) : FEED_OK;
    if (!status)
        status = node->def->plan(node);
    if (status)
        return FEED_ERR_INVALID;
    double size = 1;
    for (int axis = 0; axis < node->shape.rank; axis++)
        size *= (double)node->shape.dims[axis];
    if (size < 1 || size > FEED_MAX_ROW_NUMBERS)
        return feed_fail(FEED_ERR_INVALID, "its rows would be %s, and a row has 1 to %d numbers",
                         feed_shape_text(&node->shape), FEED_MAX_ROW_NUMBERS);
    node->size = (size_t)size;
    node->width = (size_t)node->shape.dims[node->shape.rank == 2 ? 1 : 0];
    return FEED_OK;
}

int feed_graph_plan(feed_graph *graph, const feed_row *batch)
{
    if (batch && (batch->batch_size < 1 || batch->batch_size > MOST_BATCH_ROWS))
        return feed_fail(FEED_ERR_INVALID,
                         "a model reads batches of 1 to %d rows; end the pipeline "
                         "with batch or bucket",
                         MOST_BATCH_ROWS);
    for (size_t i = 0; i < graph->count; i++) {
        int status = plan_node(&graph->nodes[i], batch);
        if (status)
            return feed_vertex_blame(&graph->nodes[i], status);
    }
    return FEED_OK;
}

/* By name, so that adding a layer leaves the first weights of the others as they were. */
static void draw(feed_tensor *tensor, uint64_t seed)
{
    feed_rng rng = {feed_hash_string(feed_hash_string(seed, tensor->layer), tensor->name)};
    for (size_t i = 0; i < tensor->count; i++) {
        double number = feed_rng_uniform(&rng, -1, 1);
        if (tensor->normal)
            number = sqrt(-2 * log(1 - feed_unit(feed_rng_next(&rng)))) * cos(M_PI * number);
        tensor->data[i] = tensor->constant + (float)(tensor->spread * number);
    }
}

static int equip_node(feed_graph *graph, feed_vertex *node, uint64_t seed)
{
    node->needs_gradient = node->trained;
    for (size_t i = 0; i < node->input_count; i++)
        node->needs_gradient |= node->inputs[i]->needs_gradient;
    for (size_t i = 0; i < node->tensor_count; i++) {
        feed_tensor *tensor = graph->tensors[graph->tensor_count++] = &node->tensors[i];
        bool trained = node->trained && !tensor->statistic;
        if (!(tensor->data = feed_floats_new(tensor->count)) ||
            (trained && !(tensor->gradient = feed_floats_new(tensor->count))))
            return feed_fail_nomem();
        graph->trained_numbers += trained ? tensor->count : 0;
        draw(tensor, seed);
    }
    return FEED_OK;
}

static bool has_one_reader(const feed_graph *graph, const feed_vertex *node)
{
    size_t readers = 0;
    for (const feed_vertex *other = node; other < graph->nodes + graph->count; other++)
        for (size_t i = 0; i < other->input_count; i++)
            readers += other->inputs[i] == node;
    return readers == 1;
}

/* A ReLU gives the same after a maximum as before it, on a fraction of the numbers. Then the way
 * back needs nothing that the convolution gave. */
static void fuse_pooling(feed_graph *graph)
{
    for (feed_vertex *pool = graph->nodes + 1; pool < graph->nodes + graph->count; pool++) {
        feed_vertex *before = pool - 1;
        if (pool->def != &feed_layer_max_pool2d || pool->inputs[0] != before ||
            before->def != &feed_layer_conv2d || before->activation > FEED_RELU ||
            !has_one_reader(graph, before))
            continue;
        pool->activation = before->activation;
        before->activation = FEED_LINEAR;
        before->fleeting = true;
        before->sparse = 4 * pool->size <= before->size;
    }
}

int feed_graph_equip(feed_graph *graph, uint64_t seed, int threads)
{
    fuse_pooling(graph);
    graph->threads = threads;
    graph->pass.wide = feed_cpu() >= FEED_CPU_AVX2;
    graph->pass.multiplier = feed_multiplier_for(feed_cpu());
    graph->tensors = calloc(graph->count * FEED_MAX_LAYER_TENSORS, sizeof *graph->tensors);
    graph->program = calloc(graph->count * FEED_INSTRUCTIONS_PER_NODE, sizeof *graph->program);
    int status = graph->tensors && graph->program ? FEED_OK : feed_fail_nomem();
    for (size_t i = 0; !status && i < graph->count; i++)
        status = equip_node(graph, &graph->nodes[i], seed);
    return status ? status : feed_thread_pool_create(threads, &graph->pool);
}

/* Hands out the arena; with no `base`, it only measures. */
typedef struct {
    char *base;
    size_t used;
} carver;

static void *carve(carver *arena, size_t bytes)
{
    void *piece = arena->base ? arena->base + arena->used : NULL;
    if (__builtin_add_overflow(arena->used, feed_line_up(bytes), &arena->used))
        arena->used = SIZE_MAX;
    return piece;
}

static void lay_out(feed_graph *graph, feed_purpose purpose, carver *arena)
{
    size_t rows = graph->pass.rows, slices = (size_t)graph->pass.slices;
    bool training = purpose == FEED_TRAINING;
    graph->pass.rooms = carve(arena, slices * FEED_MULTIPLY_ROOM);
    for (feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        size_t bytes = rows * node->size * sizeof(float);
        if (node->view)
            node->result = node->column ? node->value->data : node->inputs[0]->output;
        else
            node->result = carve(arena, bytes);
        node->output = node->activation == FEED_GELU ? carve(arena, bytes) : node->result;
        node->gradient = training && node->needs_gradient ? carve(arena, bytes) : NULL;
        node->kept = carve(arena, rows * node->kept_size);
        node->sums = carve(arena, training ? slices * feed_line_up(node->sums_size) : 0);
        node->scratch = carve(arena, slices * feed_line_up(node->scratch_size));
        node->shared = carve(arena, node->shared_size);
        node->claimed = false;
        if (node->loss && purpose != FEED_PREDICTING)
            node->loss->targets = carve(arena, bytes);
    }
    /* A layer's last reader writes its gradient, and the earlier ones add theirs to that. */
    for (size_t n = graph->count; n-- > 0;) {
        feed_vertex *node = &graph->nodes[n];
        for (size_t i = 0; i < node->input_count; i++) {
            feed_vertex *input = node->inputs[i];
            node->input_gradients[i] = training && input->needs_gradient && input->claimed
                                           ? carve(arena, rows * input->size * sizeof(float))
                                           : input->gradient;
            input->claimed = true;
        }
    }
}

static int find_memory(feed_graph *graph, feed_purpose purpose)
{
    carver arena = {0};
    lay_out(graph, purpose, &arena);
    if (arena.used > graph->arena_size) {
        /* With room to spare, for sequences that grow a step at a time. */
        size_t size = arena.used + (graph->arena ? arena.used / 4 : 0);
        free(graph->arena);
        graph->arena = arena.used < SIZE_MAX / 4 ? malloc(size + feed_line_up(1)) : NULL;
        graph->arena_size = graph->arena ? size : 0;
        if (!graph->arena)
            return feed_fail(FEED_ERR_NOMEM,
                             "out of memory for a batch of %zu rows, which needs %zu "
                             "MiB; use smaller batches",
                             graph->pass.rows, arena.used >> 20);
    }
    arena = (carver){graph->arena + (-(uintptr_t)graph->arena & (feed_line_up(1) - 1))};
    lay_out(graph, purpose, &arena);
    return FEED_OK;
}

static int count_slices(const feed_graph *graph, size_t rows)
{
    double cost = 0;
    for (size_t i = 0; i < graph->count; i++)
        cost += (double)rows * (double)FEED_MAX(graph->nodes[i].cost, graph->nodes[i].size);
    size_t most = FEED_MIN((size_t)graph->threads, rows / LEAST_SLICE_ROWS);
    return (int)fmax(1, fmin((double)most, cost / LEAST_SLICE_COST));
}

static int misfit(const feed_graph *graph)
{
    return graph->compiled ? FEED_ERR_DATA : FEED_ERR_INVALID;
}

static int read_targets(const feed_graph *graph, const feed_output *output, const feed_row *batch)
{
    if (!output->target) {
        feed_text names = {0};
        for (size_t i = 0; i < graph->output_count; i++)
            feed_text_add(&names, "%s%s", i ? ", " : "", graph->outputs[i].node->name);
        feed_error_format(
            "`target` must name a column for each output, and the outputs (the layers "
            "that no other reads) are: %s",
            feed_text_get(&names));
        feed_text_free(&names);
        return FEED_ERR_INVALID;
    }
    const feed_value *column = NULL;
    if (find_column(batch, output->target, &column))
        return feed_fail_at(misfit(graph), "the model's target");
    if (feed_type_is_string(column->type))
        return feed_fail(misfit(graph),
                         "the target '%s' is %s; turn it into numbers in the "
                         "pipeline, with lookup or the source's types",
                         output->target, feed_value_describe(column).text);
    int status = output->def->read(output, batch, column);
    return status == FEED_ERR_INVALID ? misfit(graph) : status;
}

int feed_graph_bind(feed_graph *graph, const feed_row *batch, feed_purpose purpose, uint64_t key)
{
    if (feed_graph_plan(graph, batch))
        return misfit(graph);
    feed_batch_pass *pass = &graph->pass;
    pass->rows = (size_t)batch->batch_size;
    pass->slices = count_slices(graph, pass->rows);
    pass->training = purpose == FEED_TRAINING;
    pass->key = key;
    int status = find_memory(graph, purpose);
    for (feed_vertex *node = graph->nodes; !status && node < graph->nodes + graph->count; node++) {
        node->mask = node->shape.rank == 2 && node->input_count ? node->inputs[0]->mask : NULL;
        if (node->def->prepare && (status = node->def->prepare(node, pass)))
            return feed_vertex_blame(node, status);
    }
    for (size_t i = 0; !status && purpose != FEED_PREDICTING && i < graph->output_count; i++)
        status = read_targets(graph, &graph->outputs[i], batch);
    return status;
}

int feed_graph_check_inputs(const feed_graph *graph, const feed_row *batch)
{
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (size_t i = 0; node->column && i < graph->pass.rows * node->size; i++) {
            double number = feed_value_real(node->value, i);
            if (isfinite(number))
                continue;
            feed_error_format("the column '%s' holds %s at index %zu; standardize fills what is "
                              "missing, and feedline describe counts it",
                              node->column, isnan(number) ? "NaN" : "infinity", i % node->size);
            return feed_batch_blame_row(batch, i / node->size);
        }
    }
    return FEED_OK;
}

const feed_output *feed_graph_classifier(const feed_graph *graph)
{
    for (size_t i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].def->classifies)
            return &graph->outputs[i];
    return NULL;
}

void feed_graph_free(feed_graph *graph)
{
    if (!graph)
        return;
    feed_thread_pool_free(graph->pool);
    for (size_t i = 0; i < graph->tensor_count; i++) {
        feed_tensor *tensor = graph->tensors[i];
        free(tensor->data);
        free(tensor->gradient);
        free(tensor->moments[0]);
        free(tensor->moments[1]);
        free(tensor->best);
    }
    feed_config_free(&graph->implicit_input);
    free(graph->tensors);
    free(graph->program);
    free(graph->arena);
    free(graph->nodes);
    free(graph);
}
