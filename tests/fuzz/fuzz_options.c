/* Options strings, against every table of the catalog. What is taken must be written back as a
 * string that means the same. */
#include <string.h>

#include "pipeline/options/options.h"
#include "tests/fuzz/fuzz.h"

static void try_entry(const feed_entry *entry, const char *options)
{
    feed_config first, second = {0};
    feed_text written = {0}, again = {0};
    if (!feed_config_parse(&first, entry, options)) {
        feed_config_write(&first, &written);
        fuzz_require(!feed_config_parse(&second, entry, feed_text_get(&written)),
                     "written options parse");
        feed_config_write(&second, &again);
        fuzz_require(!strcmp(feed_text_get(&written), feed_text_get(&again)),
                     "written options mean the same");
    }
    feed_text_free(&written);
    feed_text_free(&again);
    feed_config_free(&first);
    feed_config_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *options = fuzz_text(data, size);
    const feed_entry *entry;
    for (size_t i = 0; (entry = feed_catalog_entry(i)); i++)
        try_entry(entry, options);
    return 0;
}
