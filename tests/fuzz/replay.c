/* Stands in for libFuzzer in an ordinary build: runs a target on each file of a folder, and on some
 * of its beginnings, since a cut is the commonest damage. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/text.h"
#include "pipeline/io/file.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_SEED = 1 << 20, CUTS = 8 };

static void replay(const char *path)
{
    char *seed = NULL;
    size_t size = 0;
    puts(path);
    fflush(stdout);
    fuzz_require(!feed_file_load(path, LARGEST_SEED, &seed, &size), "the seed can be read");
    for (size_t cut = 0; seed && cut <= CUTS; cut++) {
        size_t length = size * cut / CUTS;
        uint8_t *exact = malloc(length + !length); /* so that a read past its end is caught */
        fuzz_require(exact, "there is memory for the input");
        if (exact)
            LLVMFuzzerTestOneInput(memcpy(exact, seed, length), length);
        free(exact);
    }
    free(seed);
}

int main(int count, char **words)
{
    glob_t seeds = {0};
    feed_text pattern = {0};
    fuzz_require(count == 2, "there is one argument, the folder of seeds");
    feed_text_add(&pattern, "%s/*", words[1]);
    fuzz_require(!glob(feed_text_get(&pattern), 0, NULL, &seeds), "the target has seeds");
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        replay(seeds.gl_pathv[i]);
    globfree(&seeds);
    feed_text_free(&pattern);
    return 0;
}
