/* feedline show: the first rows of a pipeline, as the model would get them. */
#include "show.h"

static const cli_flag show_flags[] = {
    {"rows", "N", "how many rows (default 16)", 'n'},
    {"batches", NULL, "print and count whole batches, not the rows in them"},
    {"full", NULL, "print large tensors and bytes whole, not as a summary"},
    {"seed", "N", "the seed, in place of the spec's"},
    {0},
};

enum { USUAL_ROWS = 16 };

static int show_rows(const cli_arguments *arguments, feed_loader *loader, int64_t left)
{
    bool whole = cli_value(arguments, "batches"), full = cli_value(arguments, "full");
    int result = EXIT_DONE;
    while (!result && left > 0 && !ferror(stdout)) {
        feed_row *batch;
        int status = cli_next(loader, &batch);
        if (status)
            return cli_report(status);
        int64_t size = whole ? 0 : feed_row_batch_size(batch);
        for (int64_t i = size ? 0 : SHOW_WHOLE; !result && i < size && left > 0; i++, left--)
            result = show_json((show_row){batch, i}, full);
        feed_row_free(batch);
    }
    return result;
}

static int show(const cli_arguments *arguments)
{
    int64_t rows = USUAL_ROWS;
    feed_loader *loader = NULL;
    int result = cli_number(arguments, "rows", 0, &rows);
    if (!result)
        result = cli_open_loader(arguments, NULL, &loader);
    if (!result)
        result = show_rows(arguments, loader, rows);
    feed_loader_free(loader);
    return result;
}

const cli_command cli_command_show = {"show", "SPEC", "Prints the first rows as JSON lines.",
                                      show_flags, show};
