/* Checkpoints: opened as whole models, and loaded and resumed from by the model of the seeds. */
#include <stdio.h>
#include <stdlib.h>

#include <feedline.h>

#include "tests/fuzz/fuzz.h"

enum { ROWS = 43 };

static float features[ROWS][4];
static int64_t labels[ROWS];

static int end_at_once(feed_handle model, const feed_progress *progress, void *user)
{
    return FEED_END;
}

static void open_whole(const char *path, const feed_array *column)
{
    feed_handle model;
    feed_dataset *rows = NULL;
    if (feed_model_open(path, "threads=1", &model))
        return;
    if (!feed_dataset_arrays(column, 1, NULL, NULL, NULL, &rows))
        feed_model_prepare(model, &rows, NULL);
    feed_dataset_unref(rows);
    feed_handle_destroy(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const feed_array columns[] = {{"features", {FEED_FLOAT32, 2, features, .shape = {ROWS, 4}}},
                                  {"label", {FEED_INT64, 1, labels, .shape = {ROWS}}}};
    const char *path = fuzz_file(data, size, ".safetensors");
    feed_spec *spec = NULL;
    feed_dataset *rows = NULL;
    feed_handle model = 0;
    char *options = NULL;
    if (feed_spec_parse(
            "input: features\nmodel: [{fully_connected: 3}]\noptimizer: adam\nthreads: 1", NULL,
            &spec) ||
        feed_spec_model(spec, NULL, 0, &model) ||
        feed_dataset_arrays(columns, 2, NULL, NULL, "shuffle=true", &rows) ||
        feed_dataset_apply(&rows, "batch", "8") ||
        feed_model_set_dataset(model, FEED_TRAIN, rows, "shard=none") ||
        feed_model_set_monitor(model, (feed_monitor){end_at_once, .every = 1}) ||
        feed_model_compile(model) || asprintf(&options, "epochs=3 | resume=%s", path) < 0)
        abort();
    open_whole(path, columns);
    feed_model_load(model, path);
    feed_model_load_except(model, path, "features", NULL);
    feed_model_run(model, options);
    free(options);
    feed_handle_destroy(model);
    feed_dataset_unref(rows);
    feed_spec_free(spec);
    return 0;
}
