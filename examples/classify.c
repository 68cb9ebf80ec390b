/* Names the class of each photo, from a checkpoint alone: classify model.safetensors PHOTO... */
#include <stdio.h>

#include <feedline.h>

int main(int count, char **words)
{
    feed_handle model = 0;
    int status = feed_model_open(count > 1 ? words[1] : "model.safetensors", NULL, &model);
    for (int i = 2; status >= 0 && i < count; i++) {
        feed_row *outputs;
        if ((status = feed_model_predict_file(model, words[i], &outputs)))
            break;
        const feed_value *scores = feed_row_value(outputs, 0);
        size_t best = 0;
        for (size_t k = 1; k < feed_value_count(scores); k++)
            best = feed_value_real(scores, k) > feed_value_real(scores, best) ? k : best;
        char *name = NULL;
        status = feed_model_class_name(model, best, &name);
        printf("%s: %zu %s\n", words[i], best, name ? name : "(no name)");
        feed_free(name);
        feed_row_free(outputs);
    }
    if (status < 0)
        fprintf(stderr, "%s\n", feed_error_message());
    feed_handle_destroy(model);
    return status < 0;
}
