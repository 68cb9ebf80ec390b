/* Each process of a job gets its own rows, and as many batches as the others.
 *
 *     cc ranks.c $(pkg-config --cflags --libs feedline) -o ranks
 *     mpirun -n 3 ./ranks
 *
 * The program does not use MPI itself: shard=env reads what the launcher put in the environment.
 */
#include <inttypes.h>
#include <stdio.h>

#include <feedline.h>

static int print_epoch(feed_loader *loader)
{
    int status;
    feed_row *batch;
    while ((status = feed_loader_next(loader, FEED_FOREVER, &batch)) == FEED_OK) {
        const feed_value *index = feed_row_find(batch, "index");
        printf("[");
        for (size_t i = 0; i < feed_value_count(index); i++)
            printf("%s%" PRId64, i ? " " : "", feed_value_int(index, i));
        printf("]");
        feed_row_free(batch);
    }
    printf("\n");
    return status;
}

int main(void)
{
    static char line[BUFSIZ]; /* one write for each rank, so that their lines do not mix */
    setvbuf(stdout, line, _IOFBF, sizeof line);

    feed_dataset *data = NULL;
    feed_loader *loader = NULL;
    int status = feed_dataset_source("range", "12 | shuffle=true", &data);
    if (!status)
        status = feed_dataset_apply(&data, "batch", "2");
    if (!status)
        status = feed_loader_open(data, "seed=7 | shard=env", &loader);
    if (!status)
        status = print_epoch(loader);
    if (status < 0)
        fprintf(stderr, "ranks: %s\n", feed_error_message());
    feed_loader_free(loader);
    feed_dataset_unref(data);
    return status < 0;
}
