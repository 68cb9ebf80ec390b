/* What export.c and its formats see of each other. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_FORMAT_H
#define FEED_SOURCES_WRITERS_EXPORT_FORMAT_H

#include "sources/writers/export/compressor.h"
#include "sources/writers/export/table.h"
#include "sources/writers/shards.h"

enum { FEED_FORMULAS_ERROR, FEED_FORMULAS_ESCAPE, FEED_FORMULAS_KEEP };
enum { FEED_BYTES_ERROR, FEED_BYTES_BASE64 };

typedef struct {
    feed_writer_opts writer;
    int64_t level, group_size;
    feed_pairs types;
    const char *column;
    feed_texts classes;
    int formulas, bytes;
} feed_export_opts;

typedef struct feed_export_format feed_export_format;

typedef struct {
    feed_writer writer;
    const feed_export_format *format;
    const feed_export_opts *opts;
    feed_compression compression; /* of the whole file */
    void *state;                  /* the format's */

    feed_table table; /* the generator's */

    /* The caller's. */
    feed_shards shards;
    size_t old_shards;
    feed_text layout; /* of the load that is being stored: see feed_stored_columns() */
} feed_export;

/* One worker's load in the making. */
typedef struct {
    const feed_export *job;
    const feed_load *load;
    feed_table_columns columns;
    int64_t row; /* the number of the row at hand */
    feed_work *work;

    feed_text out, notes;
    uint64_t row_bytes; /* set by a format that compresses for itself */
    feed_text spare;    /* for any use within a row */
    feed_compressor compressor;

    feed_text packed;
    feed_block_facts *facts;
    size_t fact_count, fact_capacity;
} feed_encoder;

struct feed_export_format {
    const char *suffix;
    feed_output_kind kind;
    bool may_be_compressed; /* its name may go on with .gz or .zst */
    bool typed, widens;     /* as in feed_table */
    bool one_column;
    bool has_header;   /* a file lists its columns, so it can have one that no row has */
    size_t state_size; /* of `state`, which starts as zeros */

    /* On a worker. A format has encode_row(), and then a file can end after any row; or else
     * encode_load(). Both append to `out`. */
    int (*encode_row)(feed_encoder *encoder, feed_slice row);
    int (*encode_load)(feed_encoder *encoder);

    /* The rest is optional. close() also follows an open() that failed. */
    int (*open)(feed_export *job);
    void (*close)(feed_export *job);

    /* On the generator's thread, for what must hold between one row and the next. */
    int (*inspect)(feed_export *job, feed_slice row);

    /* On the caller's thread: may refuse the columns of a load, before they are the stored ones. */
    int (*accept)(feed_export *job, feed_table_columns columns);
    feed_container container;

    /* In place of shards. */
    int (*store)(feed_export *job, const feed_blocks *blocks);
    int (*commit)(feed_export *job);
};

extern const feed_export_format feed_export_parquet, feed_export_tar, feed_export_jsonl,
    feed_export_csv, feed_export_npy, feed_export_bin, feed_export_folder;

static inline feed_export *feed_export_of(const feed_shards *shards)
{
    return (feed_export *)shards->writer;
}

static inline feed_table_columns feed_columns_of(const char *layout, size_t size)
{
    return (feed_table_columns){(const void *)layout, size / sizeof(feed_table_column)};
}

static inline feed_table_columns feed_stored_columns(const feed_export *job)
{
    return feed_columns_of(job->layout.data, job->layout.size);
}

static inline feed_slice feed_load_row(const feed_load *load, size_t index)
{
    const uint64_t *offsets = load->rows.offsets + index;
    return (feed_slice){load->rows.data + offsets[0], load->rows.data + offsets[1]};
}

/* Writes a header or the like into the last file, compressed as that is. */
int feed_export_put(feed_export *job, const feed_text *text);

/* The names that the labels can be trusted to have, and their column. */
feed_classes feed_export_classes(const feed_export *job);

/* Adds a name that no other row of any rank has: "000000042", or "r00001-000000042". */
void feed_encoder_name_row(const feed_encoder *encoder, feed_text *out);

/* Puts the cell's column in front of a failure's message. */
int feed_encoder_blame(const feed_encoder *encoder, const feed_cell *cell, int status);

#endif
