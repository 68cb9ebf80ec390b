#include "pipeline/jpeg/scan.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

enum { FIRST_RESTART = 0xd0, END_OF_IMAGE = 0xd9 };

/* The reader's place is checked after each unit, so it can be that far past the data. */
enum { OVERRUN = 4 * FEED_JPEG_COMPONENTS * FEED_MOST_BLOCK_BYTES };

static bool fill_tables(feed_jpeg_scan *scan)
{
    const feed_jpeg_component *all = scan->header->components;
    feed_block_kind kind = {0};
    scan->kind_count = 0;
    for (int c = 0; c < scan->header->count; c++) {
        if (!c || all[c].dc != all[c - 1].dc) {
            kind.dc = &scan->dc[c];
            if (!feed_code_table_fill(&scan->dc[c], all[c].dc))
                return false;
        }
        if (!c || all[c].ac != all[c - 1].ac) {
            kind.ac = &scan->ac[c];
            if (!feed_run_table_fill(&scan->ac[c], all[c].ac))
                return false;
        }
        kind.component = c;
        kind.wide = all[c].wide;
        for (kind.line = 0; kind.line < all[c].high; kind.line++)
            for (kind.column = 0; kind.column < kind.wide; kind.column++)
                scan->kinds[scan->kind_count++] = kind;
    }
    return true;
}

/* In coded data a zero follows each 0xff, and anything else there makes a marker. */
static bool unescape(feed_jpeg_scan *scan, size_t stretches)
{
    const uint8_t *at = (const uint8_t *)scan->header->coded.at;
    const uint8_t *end = (const uint8_t *)scan->header->coded.end;
    uint8_t *out = scan->data;
    for (size_t done = 0; done < stretches;) {
        const uint8_t *mark = memchr(at, 0xff, (size_t)(end - at));
        if (!mark || mark + 1 == end)
            return false;
        out = mempcpy(out, at, (size_t)(mark - at) + !mark[1]);
        at = mark + 2;
        if (!mark[1])
            continue;
        if (mark[1] != (done + 1 < stretches ? FIRST_RESTART + done % 8 : END_OF_IMAGE))
            return false;
        scan->ends[done++] = (uint32_t)(out - scan->data) * 8;
    }
    return true;
}

/* Reads or passes units of one stretch, which ends at `end`. */
FEED_ALWAYS_INLINE bool read_units(feed_jpeg_scan *scan, int first, int count, size_t end,
                                   bool wanted, feed_jpeg_blocks *out)
{
    feed_bit_reader in = feed_bits_at(scan->data, scan->place.at);
    const feed_block_kind *last = scan->kinds + scan->kind_count;
    for (int unit = first; unit < first + count; unit++) {
        for (const feed_block_kind *kind = scan->kinds; kind < last; kind++) {
            size_t block = (size_t)unit * kind->wide + kind->column;
            int16_t *to = wanted ? out->lines[kind->component][kind->line] +
                                       block / 2 * FEED_PAIR_SIZE + block % 2 * FEED_SECOND_BLOCK
                                 : NULL;
            if (!feed_block_read(&in, kind->dc, kind->ac, &scan->place.dc[kind->component], wanted,
                                 to))
                return false;
        }
        if (feed_bits_place(&in, scan->data) > end)
            return false;
    }
    scan->place.at = feed_bits_place(&in, scan->data);
    return true;
}

/* Notes a mark if one is due, and gives the units up to the next. */
static int note(feed_jpeg_scan *scan)
{
    int across = scan->header->across, interval = scan->layout.interval;
    int row = scan->unit / across, column = scan->unit % across;
    if (column % interval == 0)
        scan->noting = feed_marks_put(
            scan->noted, (size_t)row * scan->layout.in_row + column / interval, &scan->place);
    return FEED_MIN(interval - column % interval, across - column);
}

/* A stretch is filled up to a whole byte, and after it the differences start from 0. */
FEED_ALWAYS_INLINE void advance(feed_jpeg_scan *scan, int count, feed_jpeg_blocks *out)
{
    for (int done = 0, part; done < count && !scan->turned_down; done += part) {
        size_t end = scan->ends[scan->unit / scan->stretch];
        int left = FEED_MIN(scan->stretch - scan->unit % scan->stretch, scan->units - scan->unit);
        int unmarked = scan->noting ? note(scan) : left;
        part = FEED_MIN(count - done, FEED_MIN(left, unmarked));
        scan->turned_down = !(out ? read_units(scan, done, part, end, true, out)
                                  : read_units(scan, done, part, end, false, NULL));
        scan->unit += part;
        if (part == left) {
            scan->turned_down |= end - scan->place.at >= 8;
            scan->place = (feed_jpeg_mark){end};
        }
    }
}

static void advance_plain(feed_jpeg_scan *scan, int count, feed_jpeg_blocks *out)
{
    advance(scan, count, out);
}

#if defined(__x86_64__)
/* Its shifts take their count from any register. */
__attribute__((target("bmi2"))) static void advance_bmi2(feed_jpeg_scan *scan, int count,
                                                         feed_jpeg_blocks *out)
{
    advance(scan, count, out);
}
#endif

static int choose_marks(feed_jpeg_scan *scan, const feed_scan_marks *marks)
{
    scan->key = marks->key;
    scan->layout = feed_marks_check(marks->known, scan->header, marks->key);
    scan->known = scan->layout.size ? marks->known.at : NULL;
    if (!scan->known && marks->wanted)
        scan->layout = feed_marks_plan(scan->header);
    scan->noting = !scan->known && scan->layout.size;
    return scan->noting ? FEED_RESERVE(scan->noted, scan->noted_capacity, scan->layout.size)
                        : FEED_OK;
}

int feed_jpeg_scan_open(feed_jpeg_scan *scan, const feed_jpeg_header *header,
                        const feed_scan_marks *marks, feed_cpu_level level)
{
    scan->header = header;
    scan->advance = advance_plain;
#if defined(__x86_64__)
    if (level >= FEED_CPU_AVX2)
        scan->advance = advance_bmi2;
#endif
    scan->units = header->across * header->down;
    scan->stretch = header->restart_interval ? header->restart_interval : scan->units;
    scan->unit = 0;
    scan->place = (feed_jpeg_mark){0};

    /* Each stretch ends in a marker, so a small file cannot ask for much memory. */
    size_t size = feed_slice_size(header->coded);
    size_t stretches = (size_t)FEED_DIVIDE_UP(scan->units, scan->stretch);
    scan->turned_down = stretches > size / 2 || !fill_tables(scan);
    if (scan->turned_down)
        return FEED_OK;
    if (FEED_RESERVE(scan->data, scan->data_capacity, size + OVERRUN) ||
        FEED_RESERVE(scan->ends, scan->ends_capacity, stretches))
        return FEED_ERR_NOMEM;
    scan->turned_down = !unescape(scan, stretches);
    return choose_marks(scan, marks);
}

/* Marks that pass their check can still have been made up, so they are kept inside the data. */
static void seek(feed_jpeg_scan *scan, int row, int column)
{
    int index = column / scan->layout.interval;
    int unit = row * scan->header->across + index * scan->layout.interval;
    if (unit <= scan->unit)
        return;
    scan->unit = unit;
    scan->place = feed_marks_get(scan->known, (size_t)row * scan->layout.in_row + index);
    scan->turned_down = scan->place.at > scan->ends[unit / scan->stretch];
}

void feed_jpeg_scan_read(feed_jpeg_scan *scan, int row, int column, int count,
                         feed_jpeg_blocks *out)
{
    if (!scan->turned_down && scan->known)
        seek(scan, row, column);
    scan->advance(scan, row * scan->header->across + column - scan->unit, NULL);
    scan->advance(scan, count, out);
}

feed_slice feed_jpeg_scan_finish(feed_jpeg_scan *scan)
{
    if (!scan->known)
        scan->advance(scan, scan->units - scan->unit, NULL);
    if (scan->turned_down || !scan->noting)
        return (feed_slice){0};
    feed_marks_seal(scan->noted, scan->layout, scan->key);
    return feed_slice_of(scan->noted, scan->layout.size);
}

void feed_jpeg_scan_destroy(void *pointer)
{
    feed_jpeg_scan *scan = pointer;
    free(scan->data);
    free(scan->ends);
    free(scan->noted);
}

int feed_jpeg_make_marks(feed_jpeg_scan *scan, feed_slice file, feed_cpu_level level,
                         feed_slice *marks)
{
    feed_jpeg_header header;
    *marks = (feed_slice){0};
    if (!feed_jpeg_header_read(&header, file) || !feed_marks_plan(&header).size)
        return FEED_OK;
    int status = feed_jpeg_scan_open(
        scan, &header, &(feed_scan_marks){feed_marks_key(file), .wanted = true}, level);
    if (!status)
        *marks = feed_jpeg_scan_finish(scan);
    scan->header = NULL;
    return status;
}
