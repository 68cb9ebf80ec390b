#include "tests/trainer/models.h"

#include "pipeline/base/random.h"
#include "trainer/model/model.h"

typedef struct {
    float image[TOY_ROWS][60], features[TOY_ROWS][4], soft[TOY_ROWS][3], wanted[TOY_ROWS][2];
    int64_t ids[TOY_ROWS][5], lengths[TOY_ROWS], label[TOY_ROWS], contrary[TOY_ROWS];
} toy_data;

static void fill(float *numbers, size_t count, feed_rng *rng)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)feed_rng_uniform(rng, -1, 1);
}

feed_dataset *toy_rows(const char *options)
{
    toy_data *toy = malloc(sizeof *toy);
    require(toy);
    feed_rng rng = {1};
    for (int i = 0; i < TOY_ROWS; i++) {
        fill(toy->image[i], 60, &rng);
        fill(toy->features[i], 4, &rng);
        fill(toy->wanted[i], 2, &rng);
        toy->label[i] = i % TOY_CLASSES;
        toy->contrary[i] = (i + 1) % TOY_CLASSES;
        toy->features[i][0] = (float)(2 * (i % TOY_CLASSES) - 2);
        toy->lengths[i] = i % 6;
        for (int k = 0; k < 5; k++)
            toy->ids[i][k] = k < toy->lengths[i] ? (int64_t)feed_rng_below(&rng, 7) : -1;
        for (int k = 0; k < TOY_CLASSES; k++)
            toy->soft[i][k] = k == toy->label[i] ? 0.7F : 0.15F;
    }
    const feed_array columns[] = {
        {"image", {FEED_FLOAT32, 4, toy->image, .shape = {TOY_ROWS, 2, 6, 5}}},
        {"features", {FEED_FLOAT32, 2, toy->features, .shape = {TOY_ROWS, 4}}},
        {"soft", {FEED_FLOAT32, 2, toy->soft, .shape = {TOY_ROWS, 3}}},
        {"wanted", {FEED_FLOAT32, 2, toy->wanted, .shape = {TOY_ROWS, 2}}},
        {"ids", {FEED_INT64, 2, toy->ids, .shape = {TOY_ROWS, 5}}},
        {"ids_length", {FEED_INT64, 1, toy->lengths, .shape = {TOY_ROWS}}},
        {"label", {FEED_INT64, 1, toy->label, .shape = {TOY_ROWS}}},
        {"contrary", {FEED_INT64, 1, toy->contrary, .shape = {TOY_ROWS}}},
    };
    feed_dataset *data;
    assert_ok(feed_dataset_arrays(columns, FEED_COUNT(columns), toy, free, options, &data));
    return data;
}

feed_dataset *toy_batches(void)
{
    return apply(toy_rows("shuffle=true"), "batch", "8");
}

void give_dataset(feed_handle model, feed_role role, feed_dataset *data)
{
    assert_ok(feed_model_set_dataset(model, role, data, NULL));
    feed_dataset_unref(data);
}

feed_handle draft(const char *yaml)
{
    feed_spec *spec;
    feed_handle model;
    assert_ok(feed_spec_parse(yaml, NULL, &spec));
    assert_ok(feed_spec_model(spec, NULL, 0, &model));
    feed_spec_free(spec);
    give_dataset(model, FEED_TRAIN, toy_batches());
    return model;
}

feed_handle compiled(const char *yaml)
{
    feed_handle model = draft(yaml);
    assert_ok(feed_model_compile(model));
    return model;
}

feed_handle layer_of(const char *name, const char *options)
{
    feed_handle layer;
    assert_ok(feed_layer_create(name, options, &layer));
    return layer;
}

uint64_t weights_digest(feed_handle model)
{
    feed_access turn;
    assert_ok(feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_OPEN_TO_MONITOR, &turn));
    const feed_graph *graph = turn.model->graph;
    uint64_t digest = 0;
    for (size_t i = 0; i < graph->tensor_count; i++)
        digest =
            feed_hash(digest, graph->tensors[i]->data, graph->tensors[i]->count * sizeof(float));
    feed_access_release(turn, FEED_OK);
    return digest;
}
