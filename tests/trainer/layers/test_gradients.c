/* Every layer and loss against differences of the loss. */
#include <math.h>

#include "tests/trainer/models.h"
#include "trainer/model/model.h"

#define HEAD "flatten, {fully_connected: 3}]\n"

/* A layer without weights stands behind one with them, whose gradient has to pass through it. */
static const char *const specs[] = {
    "input: features\nmodel: [{fully_connected: {units: 5, bias: false}}, " HEAD,
    "model: [{conv2d: 3}, {conv2d: {filters: 18, padding: 1}}, " HEAD,
    "model: [{conv2d: {filters: 7, kernel_size: 1}}, {conv2d: {filters: 2, kernel_size: [2, 3], "
    "stride: [3, 2], padding: [0, 2], bias: false}}, " HEAD,
    "model: [{conv2d: {filters: 17, padding: 1}}, {max_pool2d: 2}, " HEAD,
    "model: [{conv2d: {filters: 280, padding: 1, activation: relu}}, {max_pool2d: 2}, " HEAD,
    "model: [{conv2d: {filters: 2, activation: relu, name: a}}, {max_pool2d: 1}, "
    "{add: [a, max_pool2d_1]}, " HEAD,
    "model: [{conv2d: {filters: 16, padding: 1}}, {conv2d: {filters: 34, activation: relu}}, "
    "{max_pool2d: 3}, " HEAD,
    "model: [{conv2d: {filters: 40, padding: 2}}, {conv2d: {filters: 3, kernel_size: [3, 2], "
    "stride: [1, 2]}}, {max_pool2d: {kernel_size: 3, stride: 2}}, " HEAD,
    "model: [{conv2d: 2}, {max_pool2d: {kernel_size: 3, stride: 2, padding: 1}}, " HEAD,
    "model: [{conv2d: 17}, {avg_pool2d: {kernel_size: [2, 3], stride: 1, padding: 1}}, " HEAD,
    "model: [{conv2d: 3}, global_avg_pool]\n",
    "model: [{conv2d: {filters: 2, activation: relu}}, " HEAD,
    "model: [{conv2d: 2}, {activation: gelu}, " HEAD,
    "model: [{conv2d: 2}, {activation: sigmoid}, " HEAD,
    "model: [{conv2d: 2}, {activation: tanh}, " HEAD,
    "model: [{conv2d: 3}, {activation: softmax}, " HEAD,
    "model: [{conv2d: 2}, {dropout: 0.3}, " HEAD,
    "model: [{conv2d: {filters: 17, bias: false}}, {batch_norm: {activation: tanh}}, " HEAD,
    "input: features\nmodel: [batch_norm, " HEAD,
    "model: [{conv2d: 2}, {batch_norm: {trainable: false}}, {conv2d: {filters: 2, trainable: "
    "no}}, " HEAD,
    "input: features\nmodel: [{fully_connected: 6}, layer_norm, " HEAD,
    "model: [{conv2d: 5}, layer_norm, " HEAD,
    "input: ids\nmodel: [{embedding: {vocabulary: 7, features: 4, init_std: 1}}, "
    "{fully_connected: {units: 3, activation: tanh}}, global_avg_pool]\n",
    "model: [{conv2d: {filters: 2, name: a}}, {conv2d: {filters: 2, padding: 1, name: b}}, "
    "{add: {inputs: [a, b, a], activation: tanh}}, " HEAD,
    "model: [{conv2d: {filters: 2, padding: 1, name: a}}, {conv2d: {filters: 3, padding: 1, name: "
    "b}}, {concat: [b, image, a]}, " HEAD,
    "input: features\ntarget: soft\nlabel_smoothing: 0.2\nmodel: [{fully_connected: 3}]\n",
    "input: features\nmodel: [{fully_connected: {units: 3, activation: softmax}}]\n",
    "target: image\nloss: mse\nmodel: [{conv2d: {filters: 2, padding: 1}}]\n",
    "target: [label, wanted]\nloss: [cross_entropy, mse]\nloss_weights: [0.5, 3]\n"
    "model: [{input: features}, {input: image}, flatten, {concat: [features, flatten_1]}, "
    "{fully_connected: {units: 4, name: trunk}}, {fully_connected: 3}, "
    "{fully_connected: {units: 2, inputs: trunk}}]\n",
};

/* These batches are too small to be sliced, so the nodes are made to look costly. */
static double loss_of(feed_graph *graph, const feed_row *batch, int slices)
{
    graph->nodes[0].cost = slices > 1 ? 1 << 20 : 0;
    assert_ok(feed_graph_bind(graph, batch, FEED_TRAINING, 5));
    require(graph->pass.slices >= slices);
    feed_score_sums sums = feed_graph_pass(graph, FEED_TRAINING);
    return sums.loss / (double)sums.rows;
}

static double slope_of(feed_graph *graph, const feed_row *batch, float *weight, float down,
                       float up)
{
    float was = *weight, above = was + up, below = was - down;
    *weight = above;
    double rise = loss_of(graph, batch, 1);
    *weight = below;
    rise -= loss_of(graph, batch, 1);
    *weight = was;
    return rise / (above - below);
}

static void check_tensor(const char *spec, feed_graph *graph, const feed_row *batch,
                         const feed_tensor *tensor)
{
    double largest = 0;
    for (size_t i = 0; i < tensor->count; i += 1 + tensor->count / 10) {
        loss_of(graph, batch, 3);
        double ours = tensor->gradient[i], tolerance = 0.01 * fabs(ours);
        /* A long step is precise, but may cross a kink of ReLU or of a maximum. Short ones to
         * either side do not both. */
        float *weight = &tensor->data[i];
        double slope = slope_of(graph, batch, weight, 1e-2F, 1e-2F);
        if (fabs(slope - ours) > tolerance + 3e-5 &&
            fabs(slope_of(graph, batch, weight, 1e-3F, 1e-3F) - ours) > tolerance + 1e-4 &&
            fabs(slope_of(graph, batch, weight, 0, 5e-4F) - ours) > tolerance + 3e-4 &&
            fabs(slope_of(graph, batch, weight, 5e-4F, 0) - ours) > tolerance + 3e-4)
            fail_msg("%s%s.%s[%zu]: %g, and the loss moves by %g", spec, tensor->layer,
                     tensor->name, i, ours, slope);
        largest = fmax(largest, fabs(ours));
    }
    if (largest < 1e-3)
        fail_msg("%s%s.%s has too little gradient to show anything", spec, tensor->layer,
                 tensor->name);
}

static void check_all(void)
{
    feed_loader *loader = open_loader(apply(toy_rows(NULL), "batch", "13"), NULL);
    feed_row *batch = next_batch(loader);
    for (size_t s = 0; s < FEED_COUNT(specs); s++) {
        feed_handle model = compiled(text_of("threads: 3\n%s", specs[s]));
        feed_access turn;
        assert_ok(feed_access_acquire(model, FEED_WAITS, &turn));
        feed_graph *graph = turn.model->graph;
        for (size_t i = 0; i < graph->tensor_count; i++)
            if (graph->tensors[i]->gradient)
                check_tensor(specs[s], graph, batch, graph->tensors[i]);
        feed_access_release(turn, FEED_OK);
        assert_ok(feed_handle_destroy(model));
    }
    feed_row_free(batch);
    feed_loader_free(loader);
}

static void gradients_are_the_slopes_of_the_loss(void **state)
{
    check_all();
}

static void so_are_those_of_the_plain_kernels(void **state)
{
    setenv("FEEDLINE_SIMD", "none", 1);
    check_all();
    unsetenv("FEEDLINE_SIMD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_are_the_slopes_of_the_loss),
        cmocka_unit_test(so_are_those_of_the_plain_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
