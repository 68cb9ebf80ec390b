/* Reading a model's datasets, scoring it on one, and predicting. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "pipeline/loader/loader.h"
#include "pipeline/row/buffer.h"
#include "pipeline/row/delivery.h"
#include "pipeline/row/row.h"
#include "trainer/model/model.h"

/* How soon a model that waits for a batch sees that it is to stop. */
enum { POLL_MS = 20 };

int feed_model_open_loader(const feed_model *model, feed_role role, const feed_supply *supply,
                           feed_purpose purpose, feed_loader **loader)
{
    feed_config config;
    feed_dataset *data = feed_dataset_ref(supply->dataset);
    int status = feed_config_copy(&config, &feed_loader_entry, &model->self->config); /* the seed */
    if (!status)
        status = feed_config_update(&config, &supply->config);
    if (!status && purpose != FEED_TRAINING)
        status = feed_model_match_labels(model, &data, purpose == FEED_SCORING);
    if (!status)
        status = feed_loader_open_with(data, &config, feed_role_names[role], loader);
    feed_dataset_unref(data);
    feed_config_free(&config);
    if (!status && feed_loader_length(*loader) == FEED_LENGTH_ENDLESS) {
        feed_loader_free(*loader);
        *loader = NULL;
        status =
            feed_fail(FEED_ERR_INVALID, "the dataset never ends, so an epoch would not either; "
                                        "give repeat a count, or set epoch_batches");
    }
    return status;
}

int feed_model_next(feed_model *model, feed_loader *loader, feed_row **batch)
{
    int status = FEED_ERR_TIMEOUT;
    while (status == FEED_ERR_TIMEOUT)
        status = model->stop ? feed_fail(FEED_ERR_CANCELLED, "the model was stopped")
                             : feed_loader_next(loader, POLL_MS, batch);
    return status;
}

void feed_score_sums_add(feed_score_sums *sum, feed_score_sums more)
{
    sum->loss += more.loss;
    sum->correct += more.correct;
    sum->rows += more.rows;
}

feed_score feed_score_of(const feed_graph *graph, feed_score_sums tally)
{
    double rows = tally.rows ? (double)tally.rows : NAN;
    return (feed_score){tally.loss / rows,
                        feed_graph_classifier(graph) ? (double)tally.correct / rows : NAN,
                        tally.rows};
}

int feed_model_score(feed_model *model, feed_role role, const feed_supply *supply,
                     feed_score *score)
{
    feed_loader *loader = NULL;
    feed_score_sums tally = {0};
    feed_row *batch = NULL;
    int status = feed_model_open_loader(model, role, supply, FEED_SCORING, &loader);
    bool own = !status && supply->dataset == model->supplies[role].dataset;
    if (own)
        feed_model_swap_loader(model, role, loader);
    for (int64_t number = 1; !status && !(status = feed_model_next(model, loader, &batch));
         number++) {
        if (!(status = feed_graph_bind(model->graph, batch, FEED_SCORING, 0)))
            feed_score_sums_add(&tally, feed_graph_pass(model->graph, FEED_SCORING));
        if (!status && !isfinite(tally.loss) &&
            !(status = feed_graph_check_inputs(model->graph, batch)))
            status = feed_fail(FEED_ERR_DATA, "the loss is not a finite number; look for huge "
                                              "numbers in the inputs");
        if (status)
            feed_error_place("batch %" PRId64, number);
        feed_row_free(batch);
    }
    feed_stats *stats = NULL;
    if (status == FEED_END && !(status = feed_loader_stats(loader, FEED_SPAN_RUN, &stats))) {
        *score = feed_score_of(model->graph, tally);
        score->bad_rows = stats->skipped + stats->replaced;
    }
    feed_stats_free(stats);
    if (own)
        feed_model_swap_loader(model, role, NULL);
    feed_loader_free(loader);
    if (status)
        return status;
    return tally.rows ? FEED_OK : feed_fail(FEED_ERR_DATA, "the dataset has no batch");
}

int feed_model_evaluate(feed_handle model, feed_dataset *dataset, const char *loader_options,
                        feed_score *score)
{
    feed_access access;
    int status =
        score ? feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_OPEN_TO_MONITOR, &access)
              : feed_fail_null();
    if (status)
        return status;
    const feed_supply *test = &access.model->supplies[FEED_TEST];
    feed_supply given = {dataset ? dataset : test->dataset};
    bool own_options = dataset || (loader_options && *loader_options);
    status = given.dataset ? feed_config_make(&given.config, &feed_loader_entry,
                                              own_options ? NULL : &test->config, loader_options)
                           : feed_fail(FEED_ERR_STATE, "the model has no test dataset");
    if (!status)
        status = feed_model_score(access.model, FEED_TEST, &given, score);
    feed_config_free(&given.config);
    return feed_access_release(access, status);
}

int feed_model_test_loader(feed_handle model, feed_loader **out)
{
    feed_access access;
    int status =
        out ? feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_OPEN_TO_MONITOR, &access)
            : feed_fail_null();
    if (status)
        return status;
    const feed_supply *test = &access.model->supplies[FEED_TEST];
    status = test->dataset
                 ? feed_model_open_loader(access.model, FEED_TEST, test, FEED_PREDICTING, out)
                 : feed_fail(FEED_ERR_STATE, "the model has no test dataset");
    return feed_access_release(access, status);
}

static int copy_output(const feed_vertex *node, size_t rows, feed_buffer_pool *pool,
                       feed_row *result)
{
    int64_t shape[] = {(int64_t)rows, node->shape.dims[0], node->shape.dims[1],
                       node->shape.dims[2]};
    feed_value value = {0};
    int status = feed_value_shape(&value, FEED_FLOAT32, node->shape.rank + 1, shape);
    if (status)
        return status;
    if (!(value.buffer = feed_buffer_new(pool, value.size)))
        return feed_fail_nomem();
    value.data = feed_buffer_data(value.buffer);
    size_t planes = node->shape.rank == 3 ? node->width : 1;
    for (size_t at = 0; at < rows * node->size; at += node->size)
        feed_floats_transpose((float *)value.data + at, node->output + at, node->size / planes,
                              planes);
    return feed_row_put(result, node->name, &value);
}

static bool outputs_are_finite(const feed_graph *graph)
{
    bool finite = true;
    for (size_t i = 0; i < graph->output_count; i++)
        for (size_t k = 0; k < graph->pass.rows * graph->outputs[i].node->size; k++)
            finite &= isfinite(graph->outputs[i].node->output[k]) != 0;
    return finite;
}

static int predict(feed_graph *graph, const feed_row *batch, feed_row **outputs)
{
    feed_buffer_pool *pool = NULL;
    feed_row result = {.batch_size = batch->batch_size, .position = batch->position};
    int status = feed_graph_bind(graph, batch, FEED_PREDICTING, 0);
    if (!status) {
        feed_graph_pass(graph, FEED_PREDICTING);
        status = outputs_are_finite(graph) ? FEED_OK : feed_graph_check_inputs(graph, batch);
    }
    if (!status)
        status = feed_buffer_pool_create(0, &pool);
    for (size_t i = 0; !status && i < graph->output_count; i++)
        status = copy_output(graph->outputs[i].node, graph->pass.rows, pool, &result);
    if (!status)
        status = feed_row_deliver(&result, pool, outputs);
    feed_row_destroy(&result);
    feed_buffer_pool_close(pool);
    return status;
}

int feed_model_predict_batch(feed_handle model, const feed_row *batch, feed_row **outputs)
{
    feed_access access;
    int status =
        batch && outputs
            ? feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_OPEN_TO_MONITOR, &access)
            : feed_fail_null();
    return status ? status
                  : feed_access_release(access, predict(access.model->graph, batch, outputs));
}

int feed_model_predict(feed_handle model, const feed_array *columns, size_t count,
                       feed_row **outputs)
{
    if (!columns || !count)
        return feed_fail(FEED_ERR_INVALID, "a prediction needs at least one column");
    feed_row batch = {.batch_size = columns[0].value.shape[0]};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++) {
        const feed_value *given = &columns[i].value;
        feed_value value = {0};
        if (!columns[i].name || !given->data || (unsigned)given->type >= FEED_BYTES ||
            given->rank < 1 || feed_value_shape(&value, given->type, given->rank, given->shape) ||
            !value.size)
            status = feed_fail(FEED_ERR_INVALID,
                               "column %zu needs a name, and numbers whose first "
                               "axis is one or more rows",
                               i);
        value.data = given->data;
        if (!status)
            status = feed_row_put_shared(&batch, columns[i].name, &value);
    }
    if (!status)
        status = feed_model_predict_batch(model, &batch, outputs);
    feed_row_destroy(&batch);
    return status;
}
