/* Gives a trained model a new head for the class folders in PHOTOS, and trains only that:
 *
 *     new_head old.safetensors PHOTOS new.safetensors
 */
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

/* Four fifths of the photos to train on, and the rest to test, through the model's transforms. */
static size_t set_photos(feed_handle model, feed_role role, const char *folder)
{
    char *quoted, options[4200];
    check(feed_option_quote(folder, &quoted));
    snprintf(options, sizeof options, "path=%s | %s", quoted,
             role == FEED_TRAIN ? "split=0,0.8 | shuffle=true" : "split=0.8,1");
    feed_free(quoted);
    feed_dataset *photos;
    check(feed_dataset_source("image_folder", options, &photos));
    size_t classes = 0;
    while (feed_dataset_class_name(photos, classes))
        classes++;
    check(feed_model_prepare(model, &photos, "32"));
    check(feed_model_set_dataset(model, role, photos, NULL));
    feed_dataset_unref(photos);
    return classes;
}

int main(int count, char **words)
{
    if (count != 4) {
        fputs("usage: new_head OLD PHOTOS NEW\n", stderr);
        return EXIT_FAILURE;
    }
    feed_handle model, head, adam;
    check(feed_model_open_layers(words[1], "train_only=head", &model));
    set_photos(model, FEED_TEST, words[2]);
    size_t classes = set_photos(model, FEED_TRAIN, words[2]);

    /* The last layer gets a new size and a new name, so neither name is loaded. */
    for (size_t i = 0; feed_model_layer(model, i, &head) == FEED_OK;)
        i++;
    char *old_name, options[512], *report;
    check(feed_handle_get(head, "name", &old_name));
    snprintf(options, sizeof options, "name=head | units=%zu", classes);
    check(feed_handle_set(head, options));
    check(feed_optimizer_create("adam", "learning_rate=0.01", &adam));
    check(feed_model_set_optimizer(model, adam));
    check(feed_model_compile(model));
    snprintf(options, sizeof options, "head,%s", old_name);
    check(feed_model_load_except(model, words[1], options, &report));

    feed_score score;
    check(feed_model_run(model, "epochs=10"));
    check(feed_model_evaluate(model, NULL, NULL, &score));
    check(feed_model_save(model, words[3]));
    printf("%s\ntest accuracy %.1f%%\n", report, 100 * score.accuracy);
    feed_free(report);
    feed_free(old_name);
    check(feed_handle_destroy(model));
    return 0;
}
