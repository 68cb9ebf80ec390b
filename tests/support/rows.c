#include "tests/support/rows.h"

#include <stdatomic.h>

int add_draw(feed_row *row, void *calls)
{
    if (calls)
        ++*(atomic_int *)calls;
    return feed_row_set_int(row, "draw", (int64_t)(feed_row_seed(row) >> 16));
}

int fail_marked(feed_row *row, void *pattern)
{
    size_t index = (size_t)feed_value_int(feed_row_find(row, "index"), 0);
    if (index < strlen(pattern) && ((const char *)pattern)[index] == 'x')
        return feed_error_set(FEED_ERR_BAD_ROW, "it is marked", 1000 + index);
    return FEED_OK;
}

static int count_on(void *pass, feed_row *row, void *count)
{
    int64_t index = feed_row_position(row);
    return index < *(intptr_t *)count ? feed_row_set_int(row, "index", index) : FEED_END;
}

feed_dataset *counting_stream(intptr_t count)
{
    intptr_t *own = malloc(sizeof *own);
    require(own);
    *own = count;
    feed_dataset *data;
    assert_ok(feed_dataset_generator(
        (feed_generator){.next = count_on, .user = own, .destroy = free}, NULL, &data));
    return data;
}

char *save_after(feed_loader *loader, int batches)
{
    for (int i = 0; i < batches; i++) {
        feed_row *batch = next_batch(loader);
        require(batch);
        feed_row_free(batch);
    }
    char *state;
    assert_ok(feed_loader_save(loader, &state));
    return state;
}

void expect_epoch(feed_dataset *data, const char *loader_options, const char *expected)
{
    feed_loader *loader = open_loader(data, loader_options);
    assert_string_equal(epoch_text(loader, "index"), expected);
    feed_loader_free(loader);
}

void expect_failure(feed_dataset *data, const char *loader_options, int status,
                    const char *fragment)
{
    feed_loader *loader = NULL;
    feed_row *batch = NULL;
    int got = feed_loader_open(data, loader_options, &loader);
    while (!got && !(got = feed_loader_next(loader, FEED_FOREVER, &batch)))
        feed_row_free(batch);
    feed_loader_free(loader);
    feed_dataset_unref(data);
    assert_fails(got, status, fragment);
}
