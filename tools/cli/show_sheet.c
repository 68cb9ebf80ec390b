/* The contact sheet: a grid with a cell for each row. A cell has the row's images side by side,
 * the first with its objects, then its mask, and below them its label and its file's name. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <png.h>

#include "show.h"

enum { MOST_TILES = 13, GAP = 4, BACKGROUND = 32 };
enum { LONGEST_CAPTION = 64, LETTERS_AT_LEAST = 17 };

/* Each begins a line, and goes on in the next if it is long. */
enum { LABEL, RUNNER_UP, FILE_NAME, CAPTIONS };
static const uint8_t inks[CAPTIONS] = {255, 255, 185};

typedef struct show_cell {
    show_tile tiles[MOST_TILES];
    int count;
    char captions[CAPTIONS][LONGEST_CAPTION + 1];
} show_cell;

static void write_class(char *caption, const char *number, const char *name)
{
    char text[1024];
    snprintf(text, sizeof text, "%s %s", number, name ? cli_printable(name) : "");
    show_spell(text, strlen(text) - !name, caption, LONGEST_CAPTION);
}

static void write_string(char *caption, show_part part, bool is_path)
{
    if (part.value->type != FEED_TEXT || part.rank)
        return;
    size_t size;
    const char *text = feed_value_string(part.value, part.first, &size);
    const char *slash = is_path && size ? memrchr(text, '/', size) : NULL;
    size_t folder = slash ? (size_t)(slash + 1 - text) : 0;
    show_spell(text + folder, size - folder, caption, LONGEST_CAPTION);
}

/* Its two likeliest classes: "70% cat" and "30% dog". */
static void write_soft_label(show_cell *cell, show_row row, show_part label)
{
    size_t count = show_count(label), best[2] = {0};
    double shares[2] = {0};
    for (size_t i = 0; i < count; i++) {
        double share = feed_value_real(label.value, label.first + i);
        if (share < 0 || share > 1)
            return;
        for (int place = 1; place >= 0 && share > shares[place]; place--) {
            shares[1] = shares[place];
            best[1] = best[place];
            shares[place] = share;
            best[place] = i;
        }
    }
    for (int place = 0; place < 2 && shares[place] > 0; place++) {
        char share[8], number[32];
        snprintf(share, sizeof share, "%.0f%%", 100 * shares[place]);
        snprintf(number, sizeof number, "class %zu", best[place]);
        write_class(cell->captions[LABEL + place], share,
                    count == row.classes.count ? row.classes.names[best[place]] : number);
    }
}

static void write_label(show_cell *cell, show_row row, show_part label)
{
    if (label.value->type >= FEED_BYTES) {
        write_string(cell->captions[LABEL], label, false);
    } else if (show_count(label) == 1) {
        char number[32];
        snprintf(number, sizeof number, "%.9g", feed_value_real(label.value, label.first));
        write_class(cell->captions[LABEL], number, show_class(row, label.value, label.first));
    } else if (label.rank == 1) {
        write_soft_label(cell, row, label);
    }
}

static show_part find_either(show_row row, const char *name, const char *other)
{
    show_part part = show_find(row, name);
    return part.value ? part : show_find(row, other);
}

/* A tar shard's rows have `cls` and `key`. The labels of boxes stand at those. */
static void write_captions(const show_sheet *sheet, show_cell *cell, show_row row)
{
    show_part label =
        row.classes.count ? show_find(row, row.classes.column) : find_either(row, "label", "cls");
    show_part path = find_either(row, "path", "key");
    show_part id = show_find(row, "image_id");
    if (label.value && !show_find(row, sheet->annotations[SHOW_BOXES]).value)
        write_label(cell, row, label);
    if (id.value && id.value->type == FEED_INT64 && !id.rank)
        snprintf(cell->captions[FILE_NAME], LONGEST_CAPTION, "image %" PRId64,
                 feed_value_int(id.value, id.first));
    else if (id.value)
        write_string(cell->captions[FILE_NAME], id, false);
    if (path.value)
        write_string(cell->captions[FILE_NAME], path, true);
}

static int refuse(show_row row)
{
    for (size_t i = 0; i < feed_row_columns(row.row); i++)
        if (show_column(row, i).value->type == FEED_BYTES)
            return cli_complain(EXIT_USAGE,
                                "--png needs pixels, and column '%s' is bytes; add decode_image",
                                feed_row_name(row.row, i));
    return cli_complain(EXIT_USAGE, "--png needs a column of shape [H, W], [H, W, C] or [C, H, W], "
                                    "with 1 to 4 channels; without --png, show prints the columns");
}

static int check_demanded(const show_sheet *sheet, show_row row)
{
    static const char *const shapes[] = {"boxes, [N, 4]", "keypoints, [N, K, 2 or 3]",
                                         "masks, [N, H, W]"};
    for (show_annotation kind = 0; kind < SHOW_ANNOTATIONS; kind++)
        if (sheet->demanded >> kind & 1 &&
            !show_is_annotation(show_find(row, sheet->annotations[kind]), kind))
            return cli_complain(EXIT_USAGE, "there is no column '%s' with the shape of %s",
                                sheet->annotations[kind], shapes[kind]);
    return EXIT_DONE;
}

/* By their shapes, boxes and keypoints could be small images. */
static bool annotates(const show_sheet *sheet, show_row row, size_t column)
{
    for (show_annotation kind = 0; kind < SHOW_ANNOTATIONS; kind++)
        if (!strcmp(feed_row_name(row.row, column), sheet->annotations[kind]))
            return show_is_annotation(show_column(row, column), kind);
    return false;
}

/* Draws a column's image, or each of a stack of views, and leaves room for a mask. */
static bool add_images(const show_sheet *sheet, show_cell *cell, show_row row, size_t column)
{
    const char *name = feed_row_name(row.row, column);
    show_part part = show_column(row, column);
    bool stacked = part.rank == 4;
    for (int64_t i = 0; i < (stacked ? part.shape[0] : 1) && cell->count + 1 < MOST_TILES; i++) {
        show_image image;
        double factor[4], offset[4];
        if (!show_as_image(stacked ? show_slice(part, i) : part, &image))
            break;
        if (feed_loader_levels(sheet->loader, name, factor, offset) ||
            !show_draw_image(&cell->tiles[cell->count++], &image, factor, offset))
            return false;
        if (cell->count == 1 && !stacked)
            show_draw_objects(sheet, row, name, &image, cell->tiles);
    }
    return true;
}

int show_sheet_add(show_sheet *sheet, show_row row)
{
    if (!sheet->cells && !(sheet->cells = calloc(SHOW_SHEET_MOST_ROWS, sizeof *sheet->cells)))
        return cli_complain(EXIT_FAILED, "out of memory");
    show_cell *cell = &sheet->cells[sheet->count++];
    show_part mask = show_find(row, sheet->mask ? sheet->mask : "mask");
    show_image image;
    if (sheet->mask && !(mask.value && show_as_image(mask, &image)))
        return cli_complain(
            EXIT_USAGE, "--mask: there is no column '%s' with the shape of an image", sheet->mask);
    int result = check_demanded(sheet, row);
    if (result)
        return result;
    bool drawn = true;
    for (size_t i = 0; drawn && i < feed_row_columns(row.row); i++) {
        show_part part = show_column(row, i);
        if (part.value != mask.value && !annotates(sheet, row, i))
            drawn = add_images(sheet, cell, row, i);
    }
    if (drawn && mask.value && show_as_image(mask, &image)) {
        const show_tile *under = cell->count ? cell->tiles : NULL;
        drawn = show_draw_mask(&cell->tiles[cell->count++], &image, under);
    }
    write_captions(sheet, cell, row);
    return !drawn        ? cli_complain(EXIT_FAILED, "out of memory")
           : cell->count ? EXIT_DONE
                         : refuse(row);
}

static int height_of_tiles(const show_cell *cell)
{
    int height = 0;
    for (int i = 0; i < cell->count; i++)
        height = cell->tiles[i].height > height ? cell->tiles[i].height : height;
    return height + GAP;
}

static int letters_in_line(const show_tile *room)
{
    return room->width / SHOW_LETTER_WIDTH - 1; /* which leaves a space before the next cell */
}

static int height_of_caption(const char *caption, const show_tile *room)
{
    return *caption ? (((int)strlen(caption) - 1) / letters_in_line(room) + 1) * SHOW_LINE_HEIGHT
                    : 0;
}

static void draw_cell(const show_tile *page, int top, int left, const show_tile *room,
                      const show_cell *cell)
{
    for (int i = 0, y = top + height_of_tiles(cell), line = letters_in_line(room); i < CAPTIONS;
         i++) {
        for (int k = 0; cell->captions[i][k]; k++)
            show_draw_letter(page, y + k / line * SHOW_LINE_HEIGHT,
                             left + k % line * SHOW_LETTER_WIDTH, cell->captions[i][k], inks[i],
                             SHOW_DOT);
        y += height_of_caption(cell->captions[i], room);
    }
    for (const show_tile *tile = cell->tiles; tile < cell->tiles + cell->count; tile++) {
        for (int y = 0; y < tile->height; y++)
            memcpy(show_pixel(page, top + y, left), show_pixel(tile, y, 0),
                   (size_t)tile->width * 3);
        left += tile->width + GAP;
    }
}

/* Under a small image, a caption widens the cell before it breaks. */
static int width_of_cell(const show_cell *cell)
{
    int width = 0;
    for (int i = 0; i < cell->count; i++)
        width += cell->tiles[i].width + GAP;
    for (int i = 0; i < CAPTIONS; i++) {
        int own = ((int)strnlen(cell->captions[i], LETTERS_AT_LEAST) + 1) * SHOW_LETTER_WIDTH;
        width = own > width ? own : width;
    }
    return width;
}

/* The size of the largest cell, with the gaps to its right and below. */
static show_tile measure(const show_sheet *sheet)
{
    show_tile room = {NULL, 1, 1};
    const show_cell *end = sheet->cells + sheet->count;
    for (const show_cell *cell = sheet->cells; cell < end; cell++)
        room.width = width_of_cell(cell) > room.width ? width_of_cell(cell) : room.width;
    for (const show_cell *cell = sheet->cells; cell < end; cell++) {
        int height = height_of_tiles(cell) + GAP;
        for (int i = 0; i < CAPTIONS; i++)
            height += height_of_caption(cell->captions[i], &room);
        room.height = height > room.height ? height : room.height;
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
