/* Reads one file of a framed source in large pooled blocks, and finds its records. A record lies
 * whole in one block, and is never copied but for the one that a block's end cuts. */
#ifndef FEED_SOURCES_FRAMING_SCANNER_H
#define FEED_SOURCES_FRAMING_SCANNER_H

#include "sources/framing/framed.h"
#include "sources/framing/read_ahead.h"

typedef struct {
    const feed_dataset *source;
    const void *layout;
    feed_buffer_pool *pool;
    size_t file;

    feed_reader *reader; /* NULL once closed */
    feed_buffer *block;
    const char *start;  /* of the bytes in the block */
    size_t references;  /* to the block: see feed_scanner_keep() */
    feed_window window; /* what is left of the block */
    uint64_t lines;     /* before the window */
    uint64_t seal;      /* of the place after the latest record, if its reader made that; or 0 */
    bool goes_ahead;    /* it is worth reading such a file on other threads */
    size_t usual;       /* bytes in a record, lately */
    void *notes;        /* see feed_window */
} feed_scanner;

typedef struct {
    feed_value bytes; /* it has no reference of its own, and lasts until the next call */
    feed_place place;
} feed_record;

/* A reader of the file from `place` on, which is where a record or the file's body begins. */
int feed_scanner_make_reader(const feed_dataset *source, size_t file, feed_place place,
                             feed_read_ahead *threads, feed_reader **out);

/* Takes over such a reader. It needs closing after a failure too, and may be closed twice. */
int feed_scanner_open(feed_scanner *scanner, const feed_dataset *source, size_t file,
                      feed_place place, feed_reader *reader, feed_buffer_pool *pool);
void feed_scanner_close(feed_scanner *scanner);

/* The next record or FEED_END. FEED_ERR_BAD_ROW says that the file is damaged from record->place
 * on. After anything but a record, it gives no more. */
int feed_scanner_next(feed_scanner *scanner, feed_record *record);

/* Gives the latest record a reference of its own. The scanner takes more than it could hand out
 * when it makes a block, so this does not contend with the workers that let go of earlier records.
 */
static inline void feed_scanner_keep(feed_scanner *scanner)
{
    scanner->references--;
}

/* After damage, with so many `records` before it: about how many more than one it hides, or
 * FEED_LENGTH_UNKNOWN. That goes by the bytes that are left, which for a cut file are those that it
 * lacks to the largest of its neighbours; or else by what other files had, if that is not 0. */
int64_t feed_scanner_loss(const feed_scanner *scanner, uint64_t records, double usual_records);

/* Right after a record: the seal of the scanner's place, which comes without one. */
uint64_t feed_scanner_seal(const feed_scanner *scanner);

static inline feed_place feed_scanner_place(const feed_scanner *scanner)
{
    return (feed_place){scanner->window.offset, scanner->lines};
}

#endif
