/* Running a batch through a graph. The layers' functions are written down as one program, which
 * every slice follows without waiting for the others, except at a join. */
#include <string.h>

#include "trainer/graph/graph.h"

/* Rows go through neighbouring layers in tiles of about this many numbers, to stay in the cache. */
enum { TILE_NUMBERS = 8192 };

static void emit(feed_graph *graph, const feed_vertex *node, feed_rows_fn rows, bool whole_slices)
{
    if (rows)
        graph->program[graph->program_size++] =
            (feed_instruction){node, rows, .whole_slices = whole_slices};
}

static void emit_survey(feed_graph *graph, const feed_vertex *node, feed_survey survey)
{
    if (!survey.measure || !graph->pass.training || !node->trained)
        return;
    emit(graph, node, survey.measure, false);
    graph->program[graph->program_size++] = (feed_instruction){node, .join = survey.join};
}

FEED_INLINE void add_to_inputs_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const feed_vertex *input = node->inputs[i];
        size_t start = rows->begin * input->size;
        if (node->input_gradients[i] != input->gradient)
            feed_floats_add(input->gradient + start, node->input_gradients[i] + start,
                            (rows->end - rows->begin) * input->size);
    }
}
FEED_VECTORIZE(add_to_inputs)

static void write_program(feed_graph *graph, feed_purpose purpose)
{
    graph->program_size = 0;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        emit_survey(graph, node, node->def->before_forward);
        emit(graph, node, node->view ? NULL : node->def->forward, node->def->whole_slices);
        emit(graph, node, node->activation ? feed_activate : NULL, false);
        if (node->loss && purpose != FEED_PREDICTING)
            emit(graph, node, node->loss->def->judge, false);
    }
    for (size_t i = graph->count; purpose == FEED_TRAINING && i-- > 0;) {
        const feed_vertex *node = &graph->nodes[i];
        if (!node->needs_gradient)
            continue;
        emit(graph, node, node->activation ? feed_activate_backward : NULL, false);
        emit_survey(graph, node, node->def->before_backward);
        emit(graph, node, node->def->backward, node->def->whole_slices);
        emit(graph, node, add_to_inputs, false);
    }
}

/* Instructions with no join among them. */
typedef struct {
    const feed_graph *graph;
    const feed_instruction *begin, *end;
} stretch;

static void run_slice(void *context, int slice, int slices)
{
    const stretch *work = context;
    const feed_graph *graph = work->graph;
    const feed_batch_pass *pass = &graph->pass;
    for (size_t i = 0; pass->training && work->begin == graph->program && i < graph->count; i++)
        memset(feed_vertex_sums(&graph->nodes[i], slice), 0, graph->nodes[i].sums_size);

    size_t begin = feed_part_start(pass->rows, slice, slices),
           end = feed_part_start(pass->rows, slice + 1, slices);
    for (const feed_instruction *first = work->begin, *last; first < work->end; first = last) {
        size_t widest = 1;
        for (last = first; last < work->end && last->whole_slices == first->whole_slices; last++)
            widest = FEED_MAX(widest, last->node->size);
        size_t tile = first->whole_slices ? end - begin : FEED_MAX(1, TILE_NUMBERS / widest);
        for (size_t row = begin; row < end; row += tile) {
            feed_slice_rows rows = {pass, slice, row, FEED_MIN(row + tile, end)};
            for (const feed_instruction *next = first; next < last; next++)
                next->rows(next->node, &rows);
        }
    }
}

static void write_gradients(void *context, int part, int parts)
{
    const feed_graph *graph = context;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->trained && node->def->gradients)
            node->def->gradients(node, &graph->pass, part, parts);
}

static feed_score_sums add_tallies(const feed_graph *graph)
{
    const feed_output *classifier = feed_graph_classifier(graph);
    feed_score_sums total = {.rows = (int64_t)graph->pass.rows};
    for (int slice = 0; slice < graph->pass.slices; slice++) {
        for (size_t i = 0; i < graph->output_count; i++)
            total.loss += graph->outputs[i].tallies[slice].loss;
        total.correct += classifier ? classifier->tallies[slice].correct : 0;
    }
    return total;
}

static void clear_gradients(feed_graph *graph)
{
    for (size_t i = 0; graph->has_gradients && i < graph->tensor_count; i++)
        if (graph->tensors[i]->gradient)
            memset(graph->tensors[i]->gradient, 0, graph->tensors[i]->count * sizeof(float));
    graph->has_gradients = true;
}

feed_score_sums feed_graph_pass(feed_graph *graph, feed_purpose purpose)
{
    if (purpose == FEED_TRAINING)
        clear_gradients(graph);
    for (size_t i = 0; i < graph->output_count; i++)
        memset(graph->outputs[i].tallies, 0, sizeof graph->outputs[i].tallies);
    write_program(graph, purpose);
    const feed_instruction *end = graph->program + graph->program_size;
    if (graph->pass.multiplier.uses_blas)
        feed_blas_enter();
    for (stretch work = {graph, graph->program}; work.begin < end; work.begin = work.end) {
        for (work.end = work.begin; work.end < end && !work.end->join;)
            work.end++;
        feed_thread_pool_run(graph->pool, run_slice, &work, graph->pass.slices);
        if (work.end < end) {
            work.end->join(work.end->node, &graph->pass);
            work.end++;
        }
    }
    if (purpose == FEED_TRAINING)
        feed_thread_pool_run(graph->pool, write_gradients, graph, graph->pass.slices);
    if (graph->pass.multiplier.uses_blas)
        feed_blas_leave();
    return add_tallies(graph);
}

void feed_graph_commit(feed_graph *graph)
{
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->trained && node->def->commit)
            node->def->commit(node, &graph->pass);
}
