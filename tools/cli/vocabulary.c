/* feedline vocabulary: counts a column's texts or words into a file for `lookup`. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli.h"

static const cli_flag vocabulary_flags[] = {
    {"column", "NAME", "the column to count (default text)"},
    {"words", NULL, "count the words between white space, not whole texts"},
    {"min-count", "N", "leave out what is rarer"},
    {"max-size", "N", "entries at most, the reserved ones among them"},
    {"reserved", "TEXT", "an entry that comes first, such as <unk>; it may be repeated"},
    {"workers", "[STAGE=]N", "workers for one stage or for all: a number, or auto"},
    {0},
};

static int watch(int64_t rows, void *bar)
{
    cli_progress_show(bar, "counting", rows, FEED_LENGTH_UNKNOWN, "");
    return cli_interrupted() ? FEED_ERR_CANCELLED : FEED_OK;
}

static int vocabulary(const cli_arguments *arguments)
{
    const char *path = arguments->operands[1];
    char *options = NULL;
    feed_loader *loader = NULL;
    cli_progress bar = {0};
    int64_t size = 0;
    int result = cli_writer_options(arguments, "vocabulary", &options);
    if (!result)
        result = cli_open_loader(arguments, NULL, &loader);
    if (!result) {
        int status = feed_vocabulary_write(loader, path, options, watch, &bar, &size);
        cli_progress_clear(&bar);
        result = cli_report(status);
    }
    if (!result)
        printf("Wrote %" PRId64 " entr%s to %s\n", size, size == 1 ? "y" : "ies",
               cli_printable(path));
    feed_loader_free(loader);
    free(options);
    return result;
}

const cli_command cli_command_vocabulary = {"vocabulary", "SPEC|DATA OUT.txt",
                                            "Counts a column's texts or words, for lookup.",
                                            vocabulary_flags, vocabulary};
