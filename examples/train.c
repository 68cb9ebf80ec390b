/* Learns exclusive or from four rows in memory, and prints what the model then predicts. */
#include <stdio.h>
#include <stdlib.h>

#include <feedline.h>

static void check(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", feed_error_message());
        exit(EXIT_FAILURE);
    }
}

static void append(feed_handle model, const char *name, const char *options)
{
    feed_handle layer;
    check(feed_layer_create(name, options, &layer));
    check(feed_model_append(model, layer));
}

int main(void)
{
    static float bits[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    static int64_t labels[4] = {0, 1, 1, 0};
    const feed_array columns[] = {{"bits", {FEED_FLOAT32, 2, bits, .shape = {4, 2}}},
                                  {"label", {FEED_INT64, 1, labels, .shape = {4}}}};
    feed_dataset *data;
    check(feed_dataset_arrays(columns, 2, NULL, NULL, NULL, &data));
    check(feed_dataset_apply(&data, "batch", "4"));

    feed_handle model, adam;
    check(feed_model_create("input=bits", &model));
    append(model, "fully_connected", "16 | activation=tanh");
    append(model, "fully_connected", "2 | name=logits");
    check(feed_optimizer_create("adam", "learning_rate=0.05", &adam));
    check(feed_model_set_optimizer(model, adam));
    check(feed_model_set_dataset(model, FEED_TRAIN, data, NULL));
    feed_dataset_unref(data);
    check(feed_model_compile(model));
    check(feed_model_run(model, "epochs=100"));

    feed_row *outputs;
    check(feed_model_predict(model, columns, 1, &outputs));
    const float *logits = feed_row_find(outputs, "logits")->data;
    for (int row = 0; row < 4; row++)
        printf("%g xor %g = %d\n", bits[row][0], bits[row][1],
               logits[2 * row + 1] > logits[2 * row]);
    feed_row_free(outputs);
    check(feed_handle_destroy(model));
    return 0;
}
