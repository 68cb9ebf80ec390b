/* What the C tests share: cmocka, short ways to build and drain pipelines, and scratch files.
 * A helper fails the test by itself, so none returns a status unless that is its point. */
#ifndef FEED_TESTS_SUPPORT_H
#define FEED_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <feedline.h>

#include "pipeline/base/array.h"

/* A failed check does not return, which the static analyser cannot see in cmocka's own. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define require(condition) \
    ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "not true: %s", #condition))

/* Checks a call's status, and that the message of a failure holds `fragment`. */
#define assert_ok(call) assert_fails(call, FEED_OK, "")
#define assert_fails(call, status, fragment) \
    check_status(call, status, fragment, __FILE__, __LINE__)
#define assert_contains(text, fragment) check_contains(text, fragment, __FILE__, __LINE__)

void check_contains(const char *text, const char *fragment, const char *file, int line);

static inline void check_status(int got, int wanted, const char *fragment, const char *file,
                                int line)
{
    if (got != wanted)
        fail_at(file, line, "%s (%s), not %s", feed_status_name(got),
                got < 0 ? feed_error_message() : "", feed_status_name(wanted));
    if (got < 0)
        check_contains(feed_error_message(), fragment, file, line);
}

/* printf into one of a few rotating buffers. */
const char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each takes over the dataset that it is given, so calls nest. */
feed_dataset *source(const char *name, const char *options);
feed_dataset *apply(feed_dataset *data, const char *name, const char *options);
feed_dataset *map_op(feed_dataset *data, const char *name, const char *options);
feed_dataset *map_call(feed_dataset *data, int (*call)(feed_row *, void *), void *user,
                       const char *options);
feed_dataset *combine(const char *name, feed_dataset *a, feed_dataset *b, const char *options);
feed_loader *open_loader(feed_dataset *data, const char *options);

/* The dataset of a spec's text. Relative paths start at the scratch folder. */
feed_dataset *from_spec(const char *yaml);

/* The next batch, or NULL at the end of the epoch. */
feed_row *next_batch(feed_loader *loader);

/* A column that must be there, and its first element. */
const feed_value *column_of(const feed_row *row, const char *name);
int64_t int_of(const feed_row *row, const char *name);

/* Reads to the end of the epoch or a failure, and returns that status. The elements of `column` go
 * to `numbers`, which has room for `capacity`, and their count to *count. */
int drain_ints(feed_loader *loader, const char *column, int64_t *numbers, size_t capacity,
               size_t *count);

/* The same as text: "0 1 | 2 3 | 4", with bars between batches of an epoch that must not fail. It
 * lasts until the next call. */
const char *epoch_text(feed_loader *loader, const char *column);

/* A hash of the names, types, shapes and data of a row, and of the rest of an epoch. */
uint64_t row_digest(const feed_row *row);
uint64_t epoch_digest(feed_loader *loader);

/* A path in this program's scratch folder, which is removed at exit; and a file written there, with
 * the folders above it. Both return text as text_of() does. */
const char *scratch_path(const char *name);
const char *write_scratch(const char *name, const void *bytes, size_t size);

/* cmocka's skip() with a reason, as for printf, which .ci/skips.py weighs. */
#define SKIP(...)                               \
    do {                                        \
        print_message("skipped: " __VA_ARGS__); \
        print_message("\n");                    \
        skip();                                 \
    } while (0)

/* A path in the checkout. */
const char *project_path(const char *name);

/* A path under the shared data ("photos"), which lies beside the checkout or at FEED_TEST_DATA.
 * Where it is missing, the test is skipped and says so. */
const char *shared_data(const char *name);

void sleep_ms(double milliseconds);

#endif
