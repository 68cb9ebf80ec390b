/* A transform of one's own, a bad row, and a run that is saved and resumed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <feedline.h>

static void check(int status)
{
    if (status < 0) {
        fprintf(stderr, "callback: %s\n", feed_error_message());
        exit(1);
    }
}

/* It runs on several workers at once. */
static int square(feed_row *row, void *user)
{
    int64_t index = feed_value_int(feed_row_find(row, "index"), 0);
    if (index == 3)
        return feed_error_set(FEED_ERR_BAD_ROW, "three is not wanted", 0);
    return feed_row_set_int(row, "square", index * index);
}

static int print_batch(feed_loader *loader)
{
    feed_row *batch;
    int status = feed_loader_next(loader, FEED_FOREVER, &batch);
    check(status);
    if (status == FEED_END)
        return status;
    const int64_t *squares = feed_row_find(batch, "square")->data;
    for (int64_t i = 0; i < feed_row_batch_size(batch); i++)
        printf("%s%" PRId64, i ? " " : "", squares[i]);
    printf("\n");
    feed_row_free(batch);
    return status;
}

int main(void)
{
    feed_dataset *data;
    feed_transform *op;
    check(feed_dataset_source("range", "10", &data));
    check(feed_transform_callback("square", (feed_callback){.call = square}, &op));
    check(feed_dataset_map(&data, &op, 1, "on_error=skip"));
    check(feed_dataset_apply(&data, "batch", "4"));
    feed_transform_unref(op);

    feed_loader *loader;
    char *state;
    check(feed_loader_open(data, NULL, &loader));
    print_batch(loader);
    check(feed_loader_save(loader, &state));
    feed_loader_free(loader);

    check(feed_loader_open(data, NULL, &loader));
    check(feed_loader_restore(loader, state));
    while (print_batch(loader) == FEED_OK)
        continue;
    feed_loader_free(loader);
    feed_free(state);
    feed_dataset_unref(data);
    return 0;
}
