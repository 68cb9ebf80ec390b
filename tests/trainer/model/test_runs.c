/* Training, scoring, predicting and checkpoints. */
#include <math.h>

#include "pipeline/io/file.h"
#include "tests/trainer/models.h"

/* Everything that has state: moments, running statistics, draws and a schedule. */
#define RICH_SPEC                                                                      \
    "model: [{conv2d: 4}, {batch_norm: {activation: relu}}, {dropout: 0.2}, flatten, " \
    "{fully_connected: 3}]\noptimizer: {adamw: 0.01}\nschedule: cosine\nepochs: 3\nseed: 5\n"

typedef struct {
    int steps, epochs, stop_after, result;
    feed_progress last;
} watcher;

static int watch(feed_handle model, const feed_progress *progress, void *user)
{
    watcher *seen = user;
    seen->steps += progress->kind == FEED_STEP_END;
    seen->epochs += progress->kind == FEED_EPOCH_END;
    seen->last = *progress;
    if (seen->steps + seen->epochs != seen->stop_after)
        return FEED_OK;
    return seen->result ? feed_error_set(seen->result, "enough", 0) : feed_model_stop(model);
}

static feed_handle watched(feed_handle model, watcher *seen)
{
    assert_ok(feed_model_set_monitor(model, (feed_monitor){watch, seen, .every = 1}));
    return model;
}

static void it_learns_and_reports(void **state)
{
    watcher seen = {0};
    feed_handle model = watched(compiled(LINEAR_SPEC), &seen);
    feed_score score;
    feed_stats *stats;
    assert_fails(feed_model_evaluate(model, NULL, NULL, &score), FEED_ERR_STATE, "no test dataset");
    give_dataset(model, FEED_VALID, toy_batches());
    give_dataset(model, FEED_TEST, apply(toy_rows(NULL), "batch", "20"));
    assert_ok(feed_model_run(model, "epochs=20"));
    assert_int_equal(seen.steps, 20 * TOY_STEPS);
    assert_int_equal(seen.last.epoch, 20);
    assert_int_equal(seen.last.steps, TOY_STEPS);
    assert_int_equal(seen.last.train.rows, TOY_ROWS);
    assert_ok(feed_model_evaluate(model, NULL, NULL, &score));
    require(score.accuracy == 1 && score.rows == TOY_ROWS && seen.last.best);
    assert_float_equal(score.loss, seen.last.valid.loss, 1e-6);
    assert_ok(feed_model_stats(model, &stats));
    assert_int_equal(stats->rows, 20 * TOY_ROWS);
    feed_stats_free(stats);

    double rows[2][4] = {{-2}, {2}};
    feed_array column = {"features", {FEED_FLOAT64, 2, rows, .shape = {2, 4}}};
    feed_row *outputs;
    assert_ok(feed_model_predict(model, &column, 1, &outputs));
    column.value.shape[1] = 3;
    assert_fails(feed_model_predict(model, &column, 1, &outputs), FEED_ERR_DATA,
                 "its weight is [3, 4]");
    assert_ok(feed_handle_destroy(model));
    const float *logits = column_of(outputs, "fully_connected_1")->data;
    require(logits[0] > logits[1] + 1 && logits[5] > logits[4] + 1);
    feed_row_free(outputs);
}

static void a_mean_ignores_padding(void **state)
{
    feed_handle model = compiled("input: ids\nmodel: [{embedding: {vocabulary: 7, features: 3, "
                                 "init_std: 1}}, layer_norm, global_avg_pool]");
    int64_t ids[] = {4, 2, 0, 0}, length = 2;
    feed_array columns[] = {{"ids", {FEED_INT64, 2, ids, .shape = {1, 4}}},
                            {"ids_length", {FEED_INT64, 1, &length, .shape = {1}}}};
    feed_row *padded, *unmarked, *bare;
    assert_ok(feed_model_predict(model, columns, 2, &padded));
    assert_ok(feed_model_predict(model, columns, 1, &unmarked));
    columns[0].value.shape[1] = 2;
    assert_ok(feed_model_predict(model, columns, 1, &bare));
    require(row_digest(padded) == row_digest(bare) && row_digest(unmarked) != row_digest(bare));
    feed_row_free(padded), feed_row_free(unmarked), feed_row_free(bare);
    assert_ok(feed_handle_destroy(model));
}

static int spoil_row_20(feed_row *row, void *column)
{
    float nans[4] = {NAN};
    if (feed_row_position(row) != 20)
        return FEED_OK;
    return !strcmp(column, "label")
               ? feed_row_set_int(row, "label", 3)
               : feed_row_set(row, column, &(feed_value){FEED_FLOAT32, 1, nans, .shape = {4}});
}

static void bad_numbers_stop_the_run_and_say_where(void **state)
{
    feed_handle model = compiled(LINEAR_SPEC);
    give_dataset(model, FEED_TRAIN,
                 apply(map_call(toy_rows(NULL), spoil_row_20, "label", NULL), "batch", "8"));
    assert_fails(feed_model_run(model, NULL), FEED_ERR_DATA,
                 "epoch 1, step 3: row 4 of the batch: 'label' is 3");
    give_dataset(model, FEED_TRAIN,
                 apply(map_call(toy_rows(NULL), spoil_row_20, "features", NULL), "batch", "8"));
    assert_fails(feed_model_run(model, NULL), FEED_ERR_DATA,
                 "epoch 1, step 3: row 4 of the batch: the column 'features' holds NaN");
    give_dataset(model, FEED_TRAIN, toy_batches());
    assert_ok(feed_model_run(model, NULL)); /* the NaN reached no weight */
    assert_fails(feed_model_run(model, "save=/no/such/folder/model"), FEED_ERR_NOT_FOUND,
                 "cannot write");
    assert_ok(feed_handle_destroy(model));
}

static void an_unknown_length_is_counted(void **state)
{
    watcher seen = {0};
    feed_handle model = watched(compiled(LINEAR_SPEC), &seen),
                timed = compiled(LINEAR_SPEC "schedule: cosine");
    feed_dataset *data =
        apply(map_op(toy_rows(NULL), "scale", "column=features | factor=1"), "batch", "8");
    assert_ok(feed_model_set_dataset(model, FEED_TRAIN, data, "on_error=skip"));
    assert_ok(feed_model_set_dataset(timed, FEED_TRAIN, data, "on_error=skip"));
    feed_dataset_unref(data);
    assert_ok(feed_model_run(model, NULL));
    require(seen.last.steps == FEED_LENGTH_UNKNOWN && seen.last.step == TOY_STEPS);
    assert_fails(feed_model_run(timed, NULL), FEED_ERR_INVALID, "give it a length, or unit: epoch");
    assert_ok(feed_handle_destroy(model));
    assert_ok(feed_handle_destroy(timed));
}

/* The validation labels contradict those of training, so the first epoch is the best. */
static feed_handle overfitting(watcher *seen)
{
    feed_handle model = watched(compiled(LINEAR_SPEC), seen);
    give_dataset(
        model, FEED_VALID,
        apply(apply(toy_batches(), "select", "features,contrary"), "rename", "contrary:label"));
    return model;
}

static void it_stops_early_and_keeps_the_best(void **state)
{
    watcher seen = {0}, broken = {.stop_after = 2 * TOY_STEPS}, rest = {0};
    feed_handle one = compiled(LINEAR_SPEC), model = overfitting(&seen),
                first = overfitting(&broken), second = overfitting(&rest);
    char options[1024];
    snprintf(options, sizeof options,
             "epochs=50 | patience=2 | keep_best=true | save=%s | save_best=%s",
             scratch_path("last"), scratch_path("best"));
    assert_ok(feed_model_run(one, "epochs=1"));
    uint64_t best = weights_digest(one);
    assert_ok(feed_model_run(model, options));
    require(seen.epochs == 3 && !seen.last.best && weights_digest(model) == best);
    assert_ok(feed_model_run(one, "epochs=1"));
    assert_ok(feed_model_load(one, scratch_path("best")));
    require(weights_digest(one) == best);

    assert_fails(feed_model_run(first, options), FEED_ERR_CANCELLED, "stopped");
    assert_ok(feed_model_run(second, text_of("%s | resume=%s", options, scratch_path("last"))));
    require(rest.epochs == 2 && weights_digest(second) == best);
    feed_handle_destroy(one), feed_handle_destroy(model), feed_handle_destroy(first),
        feed_handle_destroy(second);
}

static void the_monitor_can_end_a_run(void **state)
{
    watcher seen = {.stop_after = 2, .result = FEED_END};
    feed_handle model = watched(compiled(LINEAR_SPEC), &seen), unbroken = compiled(LINEAR_SPEC);
    assert_ok(feed_model_run(model, "epochs=9"));
    assert_int_equal(seen.steps, 2);
    seen = (watcher){.stop_after = 1, .result = FEED_ERR_STOPPED};
    assert_fails(feed_model_run(model, NULL), FEED_ERR_STOPPED, "enough");
    assert_ok(feed_model_run(model, "epochs=1")); /* the rest of the first epoch */
    assert_ok(feed_model_run(model, "epochs=1"));
    assert_ok(feed_model_run(unbroken, "epochs=2"));
    require(weights_digest(model) == weights_digest(unbroken));
    feed_handle_destroy(model), feed_handle_destroy(unbroken);
}

static feed_handle rich_model(watcher *seen)
{
    feed_handle model = watched(compiled(RICH_SPEC), seen);
    give_dataset(model, FEED_VALID, toy_batches());
    return model;
}

static void a_run_stopped_anywhere_resumes_exactly(void **state)
{
    watcher whole = {0};
    feed_handle unbroken = rich_model(&whole);
    assert_ok(feed_model_run(unbroken, NULL));
    for (int stop = 1; stop < 3 * (TOY_STEPS + 1) - 1; stop += 1 + (stop > TOY_STEPS + 1) * 3) {
        watcher before = {.stop_after = stop}, after = {0};
        feed_handle first = rich_model(&before), second = rich_model(&after);
        assert_fails(feed_model_run(first, text_of("save=%s", scratch_path("run"))),
                     FEED_ERR_CANCELLED, "stopped");
        assert_ok(feed_model_run(second, text_of("resume=%s", scratch_path("run"))));
        require(weights_digest(second) == weights_digest(unbroken));
        assert_int_equal(before.steps + after.steps, whole.steps);
        require(after.last.train.loss == whole.last.train.loss &&
                before.epochs + after.epochs == 3);
        feed_handle_destroy(first), feed_handle_destroy(second);
    }
    feed_handle_destroy(unbroken);
}

static void a_file_that_does_not_fit_changes_nothing(void **state)
{
    static const char *const others[][3] = {
        {LINEAR_SPEC "seed: 1", "with the seed 0, not 1"},
        {"input: features\nmodel: [{fully_connected: 3}]\noptimizer: sgd",
         "optimizer 'adam', not 'sgd'"},
        {"input: features\nmodel: [{fully_connected: 4}]\noptimizer: adam",
         "units: 3, of features) where the model has", "is [3, 4], and the model's is [4, 4]"},
        {"input: features\nmodel: [{fully_connected: 3}, layer_norm]\noptimizer: adam",
         "where the model has layer_norm_1", "no tensor layer_norm_1.weight"},
        {"input: features\nmodel: [{fully_connected: {units: 3, bias: false}}]\noptimizer: adam",
         "bias: false", "and the model has none"},
    };
    feed_handle model = compiled(LINEAR_SPEC);
    assert_ok(feed_model_run(model, text_of("save=%s", scratch_path("linear"))));
    for (size_t i = 0; i < FEED_COUNT(others); i++) {
        feed_handle other = compiled(others[i][0]);
        uint64_t before = weights_digest(other);
        assert_fails(feed_model_run(other, text_of("resume=%s", scratch_path("linear"))),
                     FEED_ERR_MISMATCH, others[i][1]);
        if (others[i][2])
            assert_fails(feed_model_load(other, scratch_path("linear")), FEED_ERR_MISMATCH,
                         others[i][2]);
        require(weights_digest(other) == before);
        feed_handle_destroy(other);
    }
    char *bytes;
    size_t size;
    assert_ok(feed_file_load(scratch_path("linear"), 1 << 20, &bytes, &size));
    assert_fails(feed_model_run(model, text_of("resume=%s", write_scratch("cut", bytes, size - 1))),
                 FEED_ERR_DATA, "cut short");
    assert_fails(feed_model_load(model, write_scratch("cut", bytes, 40)), FEED_ERR_DATA,
                 "cut short");
    assert_fails(feed_model_load(model, write_scratch("zip", "PK\3\4 and so on", 14)),
                 FEED_ERR_DATA, "torch.save");
    assert_fails(feed_model_load(model, write_scratch("empty", "", 0)), FEED_ERR_DATA,
                 "not a safetensors file");
    free(bytes);
    feed_handle_destroy(model);
}

/* The sample is this model after 8 steps of a run of 3 epochs. */
static void the_stored_sample_of_each_version_resumes(void **state)
{
    watcher whole = {0};
    feed_handle unbroken = watched(compiled(LINEAR_SPEC), &whole);
    assert_ok(feed_model_run(unbroken, "epochs=3"));
    feed_handle_destroy(unbroken);
    for (int version = 1; version <= 2; version++) {
        watcher rest = {0};
        feed_handle model = watched(compiled(LINEAR_SPEC), &rest);
        assert_ok(
            feed_model_run(model, text_of("epochs=3 | resume=\"%s/version-%d.safetensors\"",
                                          project_path("tests/fuzz/seeds/checkpoint"), version)));
        assert_int_equal(rest.steps, 3 * TOY_STEPS - 8);
        assert_float_equal(rest.last.train.loss, whole.last.train.loss, 1e-5);
        feed_handle_destroy(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_learns_and_reports),
        cmocka_unit_test(a_mean_ignores_padding),
        cmocka_unit_test(bad_numbers_stop_the_run_and_say_where),
        cmocka_unit_test(an_unknown_length_is_counted),
        cmocka_unit_test(it_stops_early_and_keeps_the_best),
        cmocka_unit_test(the_monitor_can_end_a_run),
        cmocka_unit_test(a_run_stopped_anywhere_resumes_exactly),
        cmocka_unit_test(a_file_that_does_not_fit_changes_nothing),
        cmocka_unit_test(the_stored_sample_of_each_version_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
