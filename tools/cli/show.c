/* feedline show: the first rows of a pipeline, as the model would get them. */
#include <stdlib.h>
#include <string.h>

#include "show.h"

static const cli_flag show_flags[] = {
    {"rows", "N", "how many rows (default 16)", 'n'},
    {"png", "FILE", "also draw their images, labels and file names as a contact sheet"},
    {"mask", "COLUMN", "the column to draw as labels over the image (default mask)"},
    {"boxes", "COLUMN", "the column to draw as boxes (default boxes)"},
    {"keypoints", "COLUMN", "the column to draw as keypoints (default keypoints)"},
    {"masks", "COLUMN", "the column to draw as a mask for each object (default masks)"},
    {"batches", NULL, "print and count whole batches, not the rows in them"},
    {"full", NULL, "print large tensors and bytes whole, not as a summary"},
    {"seed", "N", "the seed, in place of the spec's"},
    {0},
};

enum { USUAL_ROWS = 16 };

static bool has_entry(show_row row, size_t column)
{
    return row.index != SHOW_WHOLE && feed_row_form(row.row, column) == FEED_FORM_RAGGED &&
           feed_row_value(row.row, column)->rank == 1;
}

show_part show_column(show_row row, size_t column)
{
    if (has_entry(row, column))
        return show_all(&row.entries[column]);
    show_part all = show_all(feed_row_value(row.row, column));
    all.ragged = feed_row_form(row.row, column) == FEED_FORM_RAGGED;
    bool by_row = all.rank && all.shape[0] == feed_row_batch_size(row.row);
    return row.index != SHOW_WHOLE && by_row ? show_slice(all, row.index) : all;
}

show_part show_find(show_row row, const char *name)
{
    for (size_t i = 0; i < feed_row_columns(row.row); i++)
        if (!strcmp(feed_row_name(row.row, i), name))
            return show_column(row, i);
    return (show_part){0};
}

static int show_one(show_row row, bool full, show_sheet *sheet)
{
    feed_value *entries = calloc(feed_row_columns(row.row) + 1, sizeof *entries);
    if (!entries)
        return cli_complain(EXIT_FAILED, "out of memory");
    for (size_t i = 0; i < feed_row_columns(row.row); i++)
        if (has_entry(row, i))
            entries[i] = feed_value_entry(feed_row_value(row.row, i), (size_t)row.index);
    row.entries = entries;
    int result = sheet ? show_sheet_add(sheet, row) : EXIT_DONE;
    if (!result)
        result = show_json(row, full);
    free(entries);
    return result;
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

static show_sheet new_sheet(const cli_arguments *arguments, const feed_loader *loader)
{
    show_sheet sheet = {loader, cli_value(arguments, "mask"), {"boxes", "keypoints", "masks"}};
    for (show_annotation kind = 0; kind < SHOW_ANNOTATIONS; kind++) {
        const char *named = cli_value(arguments, sheet.annotations[kind]);
        if (named) {
            sheet.annotations[kind] = named;
            sheet.demanded |= 1U << kind;
        }
    }
    return sheet;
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
    show_sheet sheet = new_sheet(arguments, loader);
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
