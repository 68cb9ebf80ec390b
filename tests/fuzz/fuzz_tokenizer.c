/* The input is a tokenizer.json, and also the text that it tokenizes. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const ways[] = {"", "pair=text | max_length=200",
                                       "offsets=true | split_special_tokens=true",
                                       "max_length=50 | stride=9 | word_ids=true"};
    char options[4200];
    snprintf(options, sizeof options, "%s | token_type_ids=true | %s",
             fuzz_file(data, size, ".json"), ways[size % 4]);
    feed_transform *tokenize;
    if (feed_transform_create("tokenize", options, &tokenize))
        return 0;
    const char *text = (const char *)data;
    feed_array column = {"text", {.type = FEED_BYTES, .rank = 1, .shape = {1}}, &text, &size};
    feed_dataset *rows;
    if (!feed_dataset_arrays(&column, 1, NULL, NULL, NULL, &rows)) {
        feed_dataset_map(&rows, &tokenize, 1, "workers=1");
        fuzz_drain(rows, NULL);
    }
    feed_transform_unref(tokenize);
    return 0;
}
