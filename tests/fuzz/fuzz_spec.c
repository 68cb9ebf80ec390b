/* Specs, as far as an open loader. A dataset that is built must be written back as a spec that
 * builds. None is run: a valid spec may ask for any amount of work. */
#include <string.h>

#include "tests/fuzz/fuzz.h"

static void write_back(const feed_dataset *data)
{
    char *yaml = NULL;
    feed_spec *spec = NULL;
    feed_dataset *again = NULL;
    if (!feed_dataset_to_spec(data, &yaml)) {
        fuzz_require(!feed_spec_parse(yaml, fuzz_folder(), &spec), "a written spec parses");
        fuzz_require(!feed_spec_dataset(spec, NULL, &again), "a written spec builds");
        fuzz_require(feed_dataset_length(again) == feed_dataset_length(data), "it is as long");
    }
    feed_dataset_unref(again);
    feed_spec_free(spec);
    feed_free(yaml);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = fuzz_text(data, size);
    feed_spec *spec;
    if (feed_spec_parse(text, fuzz_folder(), &spec))
        return 0;
    /* With one of these, a path could lead out of the empty folder. */
    bool confined = !strpbrk(text, "/\\~") && !strstr(text, "..") && !strstr(text, "{.") &&
                    !strstr(text, ".{") && !strstr(text, ".}") && !strstr(text, ".,");
    feed_dataset *dataset = NULL;
    feed_loader *loader = NULL;
    if (confined && !feed_spec_dataset(spec, NULL, &dataset)) {
        write_back(dataset);
        feed_spec_checker(spec, NULL, &loader);
    }
    feed_loader_free(loader);
    feed_dataset_unref(dataset);
    feed_spec_free(spec);
    return 0;
}
