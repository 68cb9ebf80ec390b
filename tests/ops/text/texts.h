/* A dataset of texts, for the tests of this folder. */
#ifndef FEED_TESTS_OPS_TEXT_TEXTS_H
#define FEED_TESTS_OPS_TEXT_TEXTS_H

#include "tests/support/support.h"

/* A row for each string, in the column "text". The strings must outlive the dataset. */
#define TEXTS(...) strings_of(FEED_TEXT, (const char *const[]){__VA_ARGS__, NULL})

static inline int get_string(feed_type type, const char *string, feed_row *row)
{
    feed_value value = {.type = type, .data = (void *)string, .size = strlen(string)};
    return feed_row_set(row, "text", &value);
}

static inline int get_text(int64_t index, feed_row *row, void *strings)
{
    return get_string(FEED_TEXT, ((const char **)strings)[index], row);
}

static inline int get_bytes(int64_t index, feed_row *row, void *strings)
{
    return get_string(FEED_BYTES, ((const char **)strings)[index], row);
}

static inline feed_dataset *strings_of(feed_type type, const char *const *strings)
{
    feed_sequence sequence = {0, type == FEED_TEXT ? get_text : get_bytes, (void *)strings};
    while (strings[sequence.length])
        sequence.length++;
    feed_dataset *data;
    assert_ok(feed_dataset_sequence(sequence, NULL, &data));
    return data;
}

static inline const char *write_text(const char *name, const char *text)
{
    return write_scratch(name, text, strlen(text));
}

/* The numbers of a column: those of a row with spaces between them, and the rows with bars. */
static inline void assert_numbers(feed_dataset *data, const char *column, const char *wanted)
{
    feed_loader *loader = open_loader(data, NULL);
    char text[4096] = "";
    size_t used = 0, rows = 0;
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
        const feed_value *value = column_of(row, column);
        used += (size_t)sprintf(text + used, "%s", !rows++ ? "" : used ? " |" : "|");
        for (size_t i = 0; i < feed_value_count(value); i++)
            used += (size_t)sprintf(text + used, used ? " %lld" : "%lld",
                                    (long long)feed_value_int(value, i));
    }
    feed_loader_free(loader);
    assert_string_equal(text, wanted);
}

static inline void assert_run_fails(feed_dataset *data, int status, const char *fragment)
{
    feed_loader *loader = open_loader(data, NULL);
    feed_row *row;
    int got;
    while ((got = feed_loader_next(loader, FEED_FOREVER, &row)) == FEED_OK)
        feed_row_free(row);
    assert_fails(got, status, fragment);
    feed_loader_free(loader);
}

static inline void assert_refused(const char *name, const char *options, int status,
                                  const char *fragment)
{
    feed_transform *transform;
    assert_fails(feed_transform_create(name, options, &transform), status, fragment);
}

/* The status of restoring one dataset's state into another. */
static inline int restore_across(feed_dataset *saved, feed_dataset *restored)
{
    feed_loader *from = open_loader(saved, NULL), *to = open_loader(restored, NULL);
    char *state;
    assert_ok(feed_loader_save(from, &state));
    int status = feed_loader_restore(to, state);
    feed_free(state);
    feed_loader_free(from);
    feed_loader_free(to);
    return status;
}

#endif
