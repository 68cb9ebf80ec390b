/* What the tests of file sources share: files to read, and rows as text to compare. */
#ifndef FEED_TESTS_READING_H
#define FEED_TESTS_READING_H

#include "pipeline/base/text.h"
#include "tests/support/support.h"

/* Makes the scratch folder the current one. It is a cmocka group's setup. */
int enter_scratch(void **state);

void write_text(const char *name, const char *text);

/* Adds bytes to a file's contents as one gzip member or zstd frame. */
void add_gzip(feed_text *file, const void *bytes, size_t size);
void add_zstd(feed_text *file, const void *bytes, size_t size);

/* Writes the contents to a file, and frees them. */
void write_contents(const char *name, feed_text *file);

/* An epoch as "a=1 b='x' | a=2 b='y'". Types other than int64 and text are named, as in
 * "float32:0.5" and "uint8:[1 2]"; a failure ends it with "! message". It lasts until the next
 * call. */
const char *rows_text(feed_loader *loader);

/* The same for a whole source. One that cannot be made gives "! message" too. */
const char *read_source(const char *name, const char *options);

/* The same for one file, named "file", with these contents. */
const char *read_text(const char *name, const char *contents, const char *options);

#endif
