/* What a fuzz target defines, and what it can use. */
#ifndef FEED_TESTS_FUZZ_H
#define FEED_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

#include <feedline.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input as a string, and as a file whose name ends in `suffix`. Each lasts until its next call,
 * and the path needs no quotes in an options string. */
const char *fuzz_text(const uint8_t *data, size_t size);
const char *fuzz_file(const uint8_t *data, size_t size, const char *suffix);

/* Reads up to a thousand batches of a dataset, touches all their bytes, and unrefs the dataset. */
void fuzz_drain(feed_dataset *data, const char *loader_options);

#endif
