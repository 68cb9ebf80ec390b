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

/* The scratch folder in which that file lies, with nothing else. */
const char *fuzz_folder(void);

/* Reads up to a thousand batches of a dataset, touches all their bytes, and unrefs the dataset. */
void fuzz_drain(feed_dataset *data, const char *loader_options);

/* The same for a loader, which stays open. */
void fuzz_read(feed_loader *loader);

/* Ends the program, as a finding, unless something holds. */
void fuzz_require(bool holds, const char *what);

#endif
