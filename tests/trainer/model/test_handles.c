/* Handles, ownership, editing a graph, and what compiling refuses. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/trainer/models.h"

static void assert_option(feed_handle handle, const char *option, const char *wanted)
{
    char *value;
    assert_ok(feed_handle_get(handle, option, &value));
    assert_string_equal(value, wanted);
    feed_free(value);
}

static void a_bad_handle_is_an_error(void **state)
{
    feed_handle model, gone = layer_of("flatten", NULL);
    assert_ok(feed_handle_destroy(gone));
    feed_handle layer = layer_of("flatten", NULL); /* in the slot that was freed */
    assert_ok(feed_model_create(NULL, &model));
    assert_fails(feed_model_compile(0), FEED_ERR_INVALID, "the model is null");
    assert_fails(feed_handle_destroy(gone), FEED_ERR_INVALID, "destroyed");
    assert_fails(feed_model_append(model, gone), FEED_ERR_INVALID, "destroyed");
    assert_fails(feed_model_run(UINT64_MAX, NULL), FEED_ERR_INVALID, "never made");
    assert_fails(feed_model_run(layer, NULL), FEED_ERR_INVALID, "of the kind layer");
    assert_fails(feed_model_set_optimizer(model, layer), FEED_ERR_INVALID, "kind optimizer");
    assert_fails(feed_layer_create("conv2", NULL, &gone), FEED_ERR_INVALID, "nearest is 'conv2d'");
    assert_fails(feed_optimizer_create("adam", "lr=1", &gone), FEED_ERR_INVALID,
                 "nearest is 'learning_rate'");
    assert_fails(feed_model_create("loss=mes", &gone), FEED_ERR_INVALID, "nearest is 'mse'");
    assert_ok(feed_handle_destroy(layer));
    assert_ok(feed_handle_destroy(model));
}

static void what_is_attached_belongs_to_its_owner(void **state)
{
    feed_handle model, other, sgd, adam, cosine, layer = layer_of("flatten", NULL);
    const feed_entry *entry;
    assert_ok(feed_model_create(NULL, &model));
    assert_ok(feed_model_create(NULL, &other));
    assert_ok(feed_optimizer_create("sgd", NULL, &sgd));
    assert_ok(feed_optimizer_create("adam", NULL, &adam));
    assert_ok(feed_schedule_create("cosine", NULL, &cosine));
    assert_ok(feed_model_append(model, layer));
    assert_ok(feed_model_set_optimizer(model, sgd));
    assert_ok(feed_optimizer_set_schedule(sgd, cosine));

    assert_fails(feed_model_append(other, layer), FEED_ERR_STATE, "belongs to its model");
    assert_fails(feed_model_append(model, layer), FEED_ERR_STATE, "belongs to its model");
    assert_fails(feed_model_set_optimizer(other, sgd), FEED_ERR_STATE, "belongs");
    assert_fails(feed_optimizer_set_schedule(adam, cosine), FEED_ERR_STATE, "its optimizer");
    assert_fails(feed_handle_destroy(layer), FEED_ERR_STATE, "belongs");
    assert_fails(feed_handle_destroy(cosine), FEED_ERR_STATE, "belongs");

    assert_ok(feed_model_set_optimizer(model, adam));
    assert_fails(feed_handle_entry(sgd, &entry), FEED_ERR_INVALID, "destroyed");
    assert_fails(feed_handle_entry(cosine, &entry), FEED_ERR_INVALID, "destroyed");
    assert_ok(feed_handle_entry(adam, &entry));
    assert_string_equal(entry->name, "adam");
    assert_ok(feed_handle_destroy(model));
    assert_fails(feed_handle_entry(adam, &entry), FEED_ERR_INVALID, "destroyed");
    assert_fails(feed_handle_entry(layer, &entry), FEED_ERR_INVALID, "destroyed");
    assert_ok(feed_handle_destroy(other));
}

static void compiling_freezes_the_model(void **state)
{
    feed_handle model = draft(LINEAR_SPEC), layer, spare = layer_of("flatten", NULL);
    assert_ok(feed_model_layer(model, 0, &layer));
    assert_ok(feed_handle_set(layer, "units=5 | activation=tanh"));
    assert_fails(feed_handle_set(layer, "units=6 | bias=maybe"), FEED_ERR_INVALID, "bias");
    assert_option(layer, "units", "5");
    assert_fails(feed_model_run(model, NULL), FEED_ERR_STATE, "not compiled");
    assert_fails(feed_model_save(model, scratch_path("early")), FEED_ERR_STATE, "not compiled");

    assert_ok(feed_model_compile(model));
    assert_fails(feed_model_compile(model), FEED_ERR_STATE, "compiled already");
    assert_fails(feed_handle_set(model, "epochs=2"), FEED_ERR_STATE, "compiled");
    assert_fails(feed_handle_set(layer, "units=6"), FEED_ERR_STATE, "compiled");
    assert_fails(feed_model_append(model, spare), FEED_ERR_STATE, "compiled");
    assert_fails(feed_model_run(model, "seed=1"), FEED_ERR_INVALID, "run has no option 'seed'");
    assert_option(layer, "activation", "tanh");
    assert_ok(feed_handle_destroy(spare));
    assert_ok(feed_handle_destroy(model));
}

static void layers_are_inserted_listed_and_found(void **state)
{
    feed_handle model =
        draft("input: features\ntarget: [label, wanted]\nloss: [cross_entropy, mse]\n"
              "model: [{fully_connected: {units: 8, name: a}}, "
              "{fully_connected: {units: 3, name: b}}]");
    feed_handle middle = layer_of("dropout", "name=middle"), twin = layer_of("flatten", "name=a"),
                found;
    assert_fails(feed_model_append(model, twin), FEED_ERR_INVALID, "has a layer 'a' already");
    assert_fails(feed_model_insert(model, middle, "aa", "b"), FEED_ERR_INVALID, "nearest is 'a'");
    assert_fails(feed_model_insert(model, middle, "b", "a"), FEED_ERR_INVALID, "reads none");
    assert_ok(feed_model_insert(model, middle, "a", "b"));
    assert_ok(feed_model_insert(model, layer_of("batch_norm", NULL), "features", "a"));
    assert_ok(feed_model_insert(model, layer_of("fully_connected", "2"), "middle", NULL));

    static const char *const order[] = {"batch_norm_1", "a", "middle", "b", "fully_connected_1"};
    for (size_t i = 0; i < FEED_COUNT(order); i++) {
        assert_ok(feed_model_layer(model, i, &found));
        assert_option(found, "name", order[i]);
    }
    assert_int_equal(feed_model_layer(model, FEED_COUNT(order), &found), FEED_END);
    assert_ok(feed_model_find_layer(model, "b", &found));
    assert_option(found, "inputs", "middle");
    assert_fails(feed_handle_set(found, "name=a"), FEED_ERR_INVALID, "already");

    char *brief, *detailed;
    assert_ok(feed_model_compile(model));
    assert_ok(feed_model_summary(model, false, &brief));
    assert_ok(feed_model_summary(model, true, &detailed));
    assert_contains(brief, "93 weights, 93 of them trainable");
    assert_null(strstr(brief, "reads"));
    assert_contains(detailed, "reads batch_norm_1\n    weight [8, 4]");
    assert_contains(detailed, "an output, with mse against wanted");
    feed_free(brief);
    feed_free(detailed);
    assert_ok(feed_handle_destroy(twin));
    assert_ok(feed_handle_destroy(model));
}

static void compiling_says_what_does_not_fit(void **state)
{
    static const struct {
        const char *spec;
        int status;
        const char *message;
    } cases[] = {
        {"model:\n- conv2d: 2\n- fully_connected: 3", FEED_ERR_INVALID,
         "the spec, line 3: layer fully_connected_1: conv2d_1 gives images of [2, 4, 3]; put "
         "flatten"},
        {"model: [flatten, {conv2d: 2}]", FEED_ERR_INVALID, "it needs images"},
        {"model: [{max_pool2d: 6}]", FEED_ERR_INVALID, "6x6 is larger than the 6x5 image"},
        {"model: [fully_connected]", FEED_ERR_INVALID, "needs the option 'units'"},
        {"model: [{conv2d: {filters: 2, name: a}}, {add: [a, image]}]", FEED_ERR_INVALID,
         "a gives [2, 4, 3] and image gives [2, 6, 5]"},
        {"model: [{flatten: {name: a, inputs: b}}, {flatten: {name: b}}]", FEED_ERR_INVALID,
         "depends on it in turn"},
        {"model: [{flatten: {name: top}}, {flatten: {inputs: tpo}}]", FEED_ERR_INVALID,
         "nearest is 'top'"},
        {"input: pixels\nmodel: [flatten]", FEED_ERR_INVALID, "pixels"},
        {"model: [{input: {shape: [3, 6, 5]}}, flatten]", FEED_ERR_INVALID,
         "rows of 'image' are [2, 6, 5]"},
        {"target: class\nmodel: [flatten]", FEED_ERR_INVALID,
         "the training data: the model's target"},
        {"target: wanted\nmodel: [flatten, {fully_connected: 3}]", FEED_ERR_INVALID,
         "a class number, or a share"},
        {"model: [flatten, {fully_connected: 2}]", FEED_ERR_DATA,
         "'label' is 2, and fully_connected_1 has the classes 0 to 1"},
        {"loss: mse\nmodel: [flatten]", FEED_ERR_INVALID, "targets of the output's shape"},
        {"model: [flatten, {flatten: {inputs: image}}]", FEED_ERR_INVALID,
         "are: flatten_1, flatten_2"},
        {"input: ids\nmodel: [{embedding: {vocabulary: 2, features: 3}}, global_avg_pool]",
         FEED_ERR_DATA, "the vocabulary is 0 to 1"},
        {"model: [flatten, {fully_connected: 268435456}]", FEED_ERR_INVALID, "the limit is"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        feed_handle model = draft(cases[i].spec);
        give_dataset(model, FEED_TRAIN, apply(toy_rows(NULL), "batch", "8"));
        assert_fails(feed_model_compile(model), cases[i].status, cases[i].message);
        assert_ok(feed_handle_destroy(model));
    }
}

static void every_dataset_is_checked_and_a_model_can_be_mended(void **state)
{
    feed_handle model = draft(LINEAR_SPEC);
    give_dataset(model, FEED_VALID, toy_rows(NULL));
    assert_fails(feed_model_compile(model), FEED_ERR_INVALID,
                 "the validation data: a model reads batches");
    give_dataset(model, FEED_VALID, apply(toy_batches(), "repeat", NULL));
    assert_fails(feed_model_compile(model), FEED_ERR_INVALID, "never ends");
    give_dataset(model, FEED_VALID, NULL);
    give_dataset(model, FEED_TEST, apply(toy_batches(), "select", "features"));
    assert_ok(feed_model_compile(model));
    assert_ok(feed_handle_destroy(model));
}

static void a_parent_model_is_refused_after_a_fork(void **state)
{
    feed_handle model = compiled(LINEAR_SPEC), fresh;
    pid_t child = fork();
    if (child == 0)
        _exit(feed_model_run(model, NULL) != FEED_ERR_FORKED || feed_model_create(NULL, &fresh));
    int outcome = -1;
    waitpid(child, &outcome, 0);
    assert_int_equal(outcome, 0);
    assert_ok(feed_handle_destroy(model));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_handle_is_an_error),
        cmocka_unit_test(what_is_attached_belongs_to_its_owner),
        cmocka_unit_test(compiling_freezes_the_model),
        cmocka_unit_test(layers_are_inserted_listed_and_found),
        cmocka_unit_test(compiling_says_what_does_not_fit),
        cmocka_unit_test(every_dataset_is_checked_and_a_model_can_be_mended),
        cmocka_unit_test(a_parent_model_is_refused_after_a_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
