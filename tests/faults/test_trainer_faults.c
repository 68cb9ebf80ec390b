/* Fault sweeps over building, training, saving, resuming and using a model. */

#include "pipeline/base/random.h"
#include "tests/faults/sweep.h"

static const char *const spec_text =
    "train: &rows [raw: {path: rows.bin, columns: {image: uint8 4x4x1, label: uint8}},\n"
    "              map: {ops: [normalize: {mean: 0.5, std: 0.5}]}, batch: 4]\n"
    "test: *rows\n"
    "model: [conv2d: {filters: 2, kernel_size: 3, activation: relu}, flatten, fully_connected: 3]\n"
    "loss: cross_entropy\n"
    "optimizer: adam\n"
    "schedule: cosine\n";

static char folder[1024], checkpoint[1100];

static int write_rows(void **state)
{
    uint8_t rows[8][17];
    for (size_t row = 0; row < FEED_COUNT(rows); row++)
        for (size_t i = 0; i < sizeof *rows; i++)
            rows[row][i] = (uint8_t)(feed_mix(row, i) % (i == 16 ? 3 : 256));
    write_scratch("rows.bin", rows, sizeof rows);
    snprintf(folder, sizeof folder, "%s", scratch_path("."));
    snprintf(checkpoint, sizeof checkpoint, "%s/model.safetensors", folder);
    fault_spare_json_tokens();
    return 0;
}

static int build(feed_handle *model)
{
    feed_spec *spec = NULL;
    int status = feed_spec_parse(spec_text, folder, &spec);
    if (!status)
        status = feed_spec_model(spec, NULL, FEED_ALL_ROLES, model);
    feed_spec_free(spec);
    return status ? status : feed_model_compile(*model);
}

/* Scores the model unless something has failed, and destroys it. */
static int finish(feed_handle model, int status, uint64_t *digest)
{
    feed_score score = {0};
    if (!status)
        status = feed_model_evaluate(model, NULL, NULL, &score);
    *digest = feed_hash(*digest, &score.loss, sizeof score.loss);
    if (model)
        feed_handle_destroy(model);
    return status;
}

static int train(const void *options, uint64_t *digest)
{
    feed_handle model = 0;
    int status = build(&model);
    if (!status)
        status = feed_model_run(model, options);
    return finish(model, status, digest);
}

/* What is saved under a fault must load as the same weights. */
static int train_aside_and_reload(const void *argument, uint64_t *digest)
{
    feed_handle model = 0;
    char *summary = NULL;
    int status = build(&model);
    if (!status)
        status = feed_model_summary(model, true, &summary);
    if (!status)
        *digest = feed_hash_string(0, summary);
    if (!status)
        status = feed_model_start(model, "epochs=1", NULL, NULL, NULL);
    if (!status)
        status = feed_model_wait(model, FEED_FOREVER);
    if (!status)
        status = feed_model_save(model, checkpoint);
    if (!status)
        status = feed_model_load(model, checkpoint);
    feed_free(summary);
    return finish(model, status, digest);
}

static int open_and_prepare(const void *argument, uint64_t *digest)
{
    char options[1200], *report = NULL;
    snprintf(options, sizeof options, "path=%s/rows.bin | columns=image:uint8 4x4x1,label:uint8",
             folder);
    feed_handle model = 0;
    feed_dataset *rows = NULL;
    int status = feed_model_open(checkpoint, "threads=1", &model);
    if (!status && !(status = feed_dataset_source("raw", options, &rows)))
        status = feed_model_prepare(model, &rows, "8");
    if (!status && !(status = feed_model_set_dataset(model, FEED_TEST, rows, NULL)))
        status = feed_model_load_except(model, checkpoint, "conv2d_1", &report);
    feed_free(report);
    feed_dataset_unref(rows);
    return finish(model, status, digest);
}

static void training_in_the_background(void **state)
{
    sweep("start, save and load", train_aside_and_reload, NULL);
}

static void saving_and_resuming(void **state)
{
    char options[1200];
    snprintf(options, sizeof options, "epochs=1 | save=%s", checkpoint);
    sweep("train and save", train, options);
    uint64_t digest = 0;
    assert_ok(train(options, &digest));
    snprintf(options, sizeof options, "epochs=2 | resume=%s", checkpoint);
    sweep("resume", train, options);
    sweep("open as a whole model", open_and_prepare, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_in_the_background),
        cmocka_unit_test(saving_and_resuming),
    };
    return cmocka_run_group_tests(tests, write_rows, NULL);
}
