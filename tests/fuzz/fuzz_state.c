/* Saved states. The input is tried as it is; and, since no change gets past the checksum, its bytes
 * also move a loader to an odd position, which that loader then saves. */
#include "pipeline/base/array.h"
#include "pipeline/loader/core.h"
#include "tests/fuzz/fuzz.h"

static const char *const specs[] = {
    "pipeline: [range: {count: 20, shuffle: true}, repeat: 2, skip: 1, take: 30, batch: 3]",
    "pipeline: [mix: {stop: all, inputs: [[range: 9, filter: {column: index, min: 2}, cache], "
    "[concat: {inputs: [[range: 4], [range: 5]]}, repeat: 2]]}, shuffle: 4, batch: 3]",
    "pipeline: [range: 20, map: {ops: [reshape: {column: index, shape: [1]}]}, "
    "bucket: {column: index, boundaries: [2], size: 3}]",
};

/* Each pair of bytes says which number of the position to change, and to what. */
static void displace(feed_loader *closed, const uint8_t *data, size_t size)
{
    static const uint64_t large[] = {UINT64_C(1) << 32, UINT64_C(1) << 62, INT64_MAX, UINT64_MAX};
    feed_position *position = &closed->position;
    int64_t *counts[] = {&position->epoch, &position->step, &position->total_step};
    size_t words = closed->passes->word_count;
    for (size_t i = 0; i + 1 < size; i += 2) {
        size_t which = data[i] % (words + FEED_COUNT(counts)), from_top = UINT8_MAX - data[i + 1];
        uint64_t number = from_top < FEED_COUNT(large) ? large[from_top] : data[i + 1];
        if (which < words)
            position->words[which] = number;
        else
            *counts[which - words] = (int64_t)number;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    feed_spec *spec = NULL;
    feed_loader *saver = NULL, *loader = NULL;
    feed_row *batch = NULL;
    char *good = NULL, *odd = NULL;
    fuzz_require(!feed_spec_parse(specs[size % FEED_COUNT(specs)], NULL, &spec) &&
                     !feed_spec_loader(spec, NULL, "shard=none", &saver) &&
                     !feed_spec_loader(spec, NULL, "shard=none", &loader) &&
                     !feed_loader_next(saver, FEED_FOREVER, &batch) && !feed_loader_close(saver) &&
                     !feed_loader_save(saver, &good),
                 "the pipeline runs");
    if (!feed_loader_restore(loader, fuzz_text(data, size)))
        fuzz_read(loader);
    if (saver)
        displace(saver, data, size);
    if (!feed_loader_save(saver, &odd) && !feed_loader_restore(loader, odd))
        fuzz_read(loader);
    fuzz_require(!feed_loader_restore(loader, good), "a good state still restores");
    feed_free(good);
    feed_free(odd);
    feed_row_free(batch);
    feed_loader_free(saver);
    feed_loader_free(loader);
    feed_spec_free(spec);
    return 0;
}
