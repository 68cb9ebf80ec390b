/* The contact sheet: a grid with a cell for each row. A cell has the row's images side by side,
 * then its mask, and its label below. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <png.h>

#include "show.h"

enum { MOST_TILES = 4, GAP = 4, BACKGROUND = 32, INK = 230 };
enum { GLYPH_WIDTH = 3, GLYPH_HEIGHT = 5, DOT = 2, ADVANCE = (GLYPH_WIDTH + 1) * DOT };
enum { CAPTION_HEIGHT = GLYPH_HEIGHT * DOT + 2 * GAP };

typedef struct show_cell {
    show_tile tiles[MOST_TILES];
    int count;
    char caption[48];
} show_cell;

/* A number as it is; a soft label as its two likeliest classes, "3:70% 5:30%". */
static void write_caption(show_cell *cell, show_part label)
{
    const feed_value *value = label.value;
    size_t count = show_count(label), best[2] = {0}, used = 0;
    if (value->type >= FEED_BYTES || label.rank > 1)
        return;
    if (count == 1) {
        snprintf(cell->caption, sizeof cell->caption, "%.9g", feed_value_real(value, label.first));
        return;
    }
    double shares[2] = {0};
    for (size_t i = 0; i < count; i++) {
        double share = feed_value_real(value, label.first + i);
        if (share < 0 || share > 1)
            return;
        for (int place = 1; place >= 0 && share > shares[place]; place--) {
            shares[1] = shares[place];
            best[1] = best[place];
            shares[place] = share;
            best[place] = i;
        }
    }
    for (int place = 0; place < 2 && shares[place] > 0 && used < sizeof cell->caption; place++)
        used += (size_t)snprintf(cell->caption + used, sizeof cell->caption - used, "%zu:%.0f%% ",
                                 best[place], 100 * shares[place]);
}

static int refuse(show_row row)
{
    for (size_t i = 0; i < feed_row_columns(row.row); i++)
        if (feed_row_value(row.row, i)->type == FEED_BYTES)
            return cli_complain(EXIT_USAGE,
                                "--png needs pixels, and column '%s' is bytes; add decode_image",
                                feed_row_name(row.row, i));
    return cli_complain(EXIT_USAGE, "--png needs a column of shape [H, W], [H, W, C] or [C, H, W], "
                                    "with 1 to 4 channels; without --png, show prints the columns");
}

int show_sheet_add(show_sheet *sheet, show_row row)
{
    if (!sheet->cells && !(sheet->cells = calloc(SHOW_SHEET_MOST_ROWS, sizeof *sheet->cells)))
        return cli_complain(EXIT_FAILED, "out of memory");
    show_cell *cell = &sheet->cells[sheet->count++];
    const feed_value *mask = feed_row_find(row.row, sheet->mask ? sheet->mask : "mask");
    const feed_value *label = feed_row_find(row.row, "label");
    show_image image;
    if (sheet->mask && !(mask && show_as_image(show_column(row, mask), &image)))
        return cli_complain(
            EXIT_USAGE, "--mask: there is no column '%s' with the shape of an image", sheet->mask);
    bool drawn = true;
    for (size_t i = 0; drawn && i < feed_row_columns(row.row) && cell->count + 1 < MOST_TILES;
         i++) {
        const feed_value *value = feed_row_value(row.row, i);
        double factor[4], offset[4];
        if (value != mask && show_as_image(show_column(row, value), &image))
            drawn = !feed_loader_levels(sheet->loader, feed_row_name(row.row, i), factor, offset) &&
                    show_draw_image(&cell->tiles[cell->count++], &image, factor, offset);
    }
    if (drawn && mask && show_as_image(show_column(row, mask), &image)) {
        const show_tile *under = cell->count ? cell->tiles : NULL;
        drawn = show_draw_mask(&cell->tiles[cell->count++], &image, under);
    }
    if (label)
        write_caption(cell, show_column(row, label));
    return !drawn        ? cli_complain(EXIT_FAILED, "out of memory")
           : cell->count ? EXIT_DONE
                         : refuse(row);
}

static uint8_t *pixel_at(const show_tile *page, int y, int x)
{
    return page->pixels + ((size_t)y * (size_t)page->width + (size_t)x) * 3;
}

static void draw_text(const show_tile *page, int top, int left, int right, const char *text)
{
    /* An octal digit is one line of a glyph. */
    static const char known[] = "0123456789:%.-+e";
    static const uint16_t glyphs[] = {075557, 026227, 071747, 071717, 055711, 074717,
                                      074757, 071111, 075757, 075717, 002020, 051245,
                                      000002, 000700, 002720, 025743};
    for (; *text && left + ADVANCE <= right; text++, left += ADVANCE) {
        const char *found = strchr(known, *text);
        for (int y = 0; found && y < GLYPH_HEIGHT * DOT; y++)
            for (int x = 0; x < GLYPH_WIDTH * DOT; x++)
                if (glyphs[found - known] << (y / DOT * GLYPH_WIDTH + x / DOT) & 040000)
                    memset(pixel_at(page, top + y, left + x), INK, 3);
    }
}

static void draw_cell(const show_tile *page, int top, int left, const show_tile *room,
                      const show_cell *cell)
{
    draw_text(page, top + room->height - CAPTION_HEIGHT + GAP, left, left + room->width,
              cell->caption);
    for (const show_tile *tile = cell->tiles; tile < cell->tiles + cell->count; tile++) {
        for (int y = 0; y < tile->height; y++)
            memcpy(pixel_at(page, top + y, left), pixel_at(tile, y, 0), (size_t)tile->width * 3);
        left += tile->width + GAP;
    }
}

/* The size of the largest cell, with the gaps to its right and below. */
static show_tile measure(const show_sheet *sheet)
{
    show_tile room = {NULL, 1, 1};
    for (const show_cell *cell = sheet->cells; cell < sheet->cells + sheet->count; cell++) {
        int width = 0;
        for (int i = 0; i < cell->count; i++) {
            int height = cell->tiles[i].height + (*cell->caption ? CAPTION_HEIGHT : GAP);
            room.height = height > room.height ? height : room.height;
            width += cell->tiles[i].width + GAP;
        }
        room.width = width > room.width ? width : room.width;
    }
    return room;
}

/* A text chunk right after the header tells a sheet from a picture of the user's. */
enum { HEADER_SIZE = 33 };
static const char maker[] = "\0\0\0\x16tEXtSoftware\0feedline show\x75\x23\x2a\x66";

int show_sheet_check_path(const feed_loader *loader, const char *path)
{
    int result = cli_report(feed_loader_check_output(loader, path, "a PNG image", "\211PNG"));
    struct stat facts;
    FILE *file =
        result || stat(path, &facts) || !S_ISREG(facts.st_mode) ? NULL : fopen(path, "rbe");
    if (!file)
        return result;
    char start[HEADER_SIZE + sizeof maker - 1] = "";
    bool foreign = fread(start, 1, sizeof start, file) &&
                   memcmp(start + HEADER_SIZE, maker, sizeof maker - 1) != 0;
    fclose(file);
    return foreign ? cli_complain(EXIT_USAGE,
                                  "%s is not a sheet of feedline's, and would be lost; write to "
                                  "another name, or remove it first",
                                  path)
                   : EXIT_DONE;
}

static int write_png(const show_tile *page, const char *path)
{
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)page->width,
                     .height = (png_uint_32)page->height,
                     .format = PNG_FORMAT_RGB};
    size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    char *bytes = malloc(size);
    FILE *file =
        bytes && png_image_write_to_memory(&png, bytes, &size, false, page->pixels, 0, NULL)
            ? fopen(path, "wb")
            : NULL;
    bool written = file && fwrite(bytes, HEADER_SIZE, 1, file) &&
                   fwrite(maker, sizeof maker - 1, 1, file) &&
                   fwrite(bytes + HEADER_SIZE, size - HEADER_SIZE, 1, file);
    free(bytes);
    if (file && fclose(file) != 0)
        written = false;
    return written ? EXIT_DONE
                   : cli_complain(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
}

int show_sheet_write(const show_sheet *sheet, const char *path)
{
    if (!sheet->count)
        return cli_complain(EXIT_FAILED, "there is no row to draw");
    /* Columns come in a power of two, as batches do, and make the page no higher than wide. */
    show_tile room = measure(sheet);
    int count = (int)sheet->count, columns = 1;
    while (columns < count && (double)columns * columns * room.width < (double)count * room.height)
        columns *= 2;
    columns = columns < count ? columns : count;
    show_tile page = {NULL, GAP + (count + columns - 1) / columns * room.height,
                      GAP + columns * room.width};
    size_t size = (size_t)page.height * (size_t)page.width * 3;
    if (!(page.pixels = malloc(size)))
        return cli_complain(EXIT_FAILED, "out of memory");
    memset(page.pixels, BACKGROUND, size);
    for (int i = 0; i < count; i++)
        draw_cell(&page, GAP + i / columns * room.height, GAP + i % columns * room.width, &room,
                  &sheet->cells[i]);
    int result = write_png(&page, path);
    free(page.pixels);
    return result;
}

void show_sheet_free(show_sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        for (int k = 0; k < sheet->cells[i].count; k++)
            free(sheet->cells[i].tiles[k].pixels);
    free(sheet->cells);
}
