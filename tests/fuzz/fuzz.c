#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BATCHES = 1000 };

static char folder[PATH_MAX / 2], path[PATH_MAX];

void fuzz_require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "not true: %s (the latest message is: %s)\n", what, feed_error_message());
    abort();
}

const char *fuzz_text(const uint8_t *data, size_t size)
{
    static char *text;
    free(text);
    text = strndup(size ? (const char *)data : "", size);
    fuzz_require(text, "there is memory for the input");
    return text;
}

static void remove_folder(void)
{
    unlink(path);
    rmdir(folder);
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/feedline-fuzz-XXXXXX", parent ? parent : "/tmp");
        fuzz_require(mkdtemp(folder), "a scratch folder can be made");
        atexit(remove_folder);
    }
    return folder;
}

const char *fuzz_file(const uint8_t *data, size_t size, const char *suffix)
{
    unlink(path);
    snprintf(path, sizeof path, "%s/input%s", fuzz_folder(), suffix);
    FILE *file = fopen(path, "wb");
    fuzz_require(file && (!size || fwrite(data, size, 1, file)) && !fclose(file),
                 "the input can be written");
    return path;
}

void fuzz_read(feed_loader *loader)
{
    static volatile uint8_t sink __attribute__((unused));
    feed_row *batch;
    for (int i = 0; i < MOST_BATCHES && !feed_loader_next(loader, FEED_FOREVER, &batch); i++) {
        for (size_t column = 0; column < feed_row_columns(batch); column++) {
            const feed_value *value = feed_row_value(batch, column);
            uint8_t sum = (uint8_t)strlen(feed_row_name(batch, column));
            for (size_t at = 0; at < value->size; at++)
                sum += ((const uint8_t *)value->data)[at];
            sink += sum;
        }
        feed_row_free(batch);
    }
}

void fuzz_drain(feed_dataset *data, const char *loader_options)
{
    feed_loader *loader = NULL;
    if (data && !feed_loader_open(data, loader_options, &loader))
        fuzz_read(loader);
    feed_loader_free(loader);
    feed_dataset_unref(data);
}
