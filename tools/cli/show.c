/* feedline show: the first rows of a pipeline, as the model would get them. */
#include "show.h"

static const cli_flag show_flags[] = {
    {"rows", "N", "how many rows (default 16)", 'n'},
    {"png", "FILE", "also draw their images, labels and file names as a contact sheet"},
    {"mask", "COLUMN", "the column to draw as labels over the image (default mask)"},
    {"batches", NULL, "print and count whole batches, not the rows in them"},
    {"full", NULL, "print large tensors and bytes whole, not as a summary"},
    {"seed", "N", "the seed, in place of the spec's"},
    {0},
};

enum { USUAL_ROWS = 16 };

static int show_one(show_row row, bool full, show_sheet *sheet)
{
    int result = sheet ? show_sheet_add(sheet, row) : EXIT_DONE;
    return result ? result : show_json(row, full);
}

static int show_rows(const cli_arguments *arguments, feed_loader *loader, int64_t left,
                     show_sheet *sheet)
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
            result = show_one((show_row){batch, i, feed_loader_classes(loader)}, full, sheet);
        feed_row_free(batch);
    }
    return result;
}

static int show(const cli_arguments *arguments)
{
    int64_t rows = USUAL_ROWS;
    feed_loader *loader = NULL;
    int result = cli_number(arguments, "rows", 0, &rows);
    const char *png = cli_value(arguments, "png");
    if (!result && png && (rows > SHOW_SHEET_MOST_ROWS || cli_value(arguments, "batches")))
        result =
            cli_complain(EXIT_USAGE, "--png draws single rows, %d at most", SHOW_SHEET_MOST_ROWS);
    if (!result)
        result = cli_open_loader(arguments, NULL, &loader);
    if (!result && png)
        result = show_sheet_check_path(loader, png);
    show_sheet sheet = {loader, cli_value(arguments, "mask")};
    if (!result)
        result = show_rows(arguments, loader, rows, png ? &sheet : NULL);
    if (!result && png)
        result = show_sheet_write(&sheet, png);
    show_sheet_free(&sheet);
    feed_loader_free(loader);
    return result;
}

const cli_command cli_command_show = {
    "show",     "SPEC|DATA", "Prints the first rows as JSON lines, and can draw them.",
    show_flags, show,        .decodes_images = true};
