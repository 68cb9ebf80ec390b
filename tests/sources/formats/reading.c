#include "tests/sources/formats/reading.h"

#include <inttypes.h>
#include <unistd.h>

#include <zlib.h>
#include <zstd.h>

#include "pipeline/row/value.h"

static feed_text latest;

int enter_scratch(void **state)
{
    return chdir(scratch_path(""));
}

void write_text(const char *name, const char *text)
{
    write_scratch(name, text, strlen(text));
}

void add_gzip(feed_text *file, const void *bytes, size_t size)
{
    z_stream gzip = {.next_in = (Bytef *)bytes, .avail_in = (uInt)size};
    require(deflateInit2(&gzip, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    gzip.avail_out = (uInt)deflateBound(&gzip, size);
    char *packed = malloc(gzip.avail_out);
    gzip.next_out = (Bytef *)packed;
    require(packed && deflate(&gzip, Z_FINISH) == Z_STREAM_END);
    feed_text_append(file, packed, gzip.total_out);
    deflateEnd(&gzip);
    free(packed);
}

void add_zstd(feed_text *file, const void *bytes, size_t size)
{
    char *packed = malloc(ZSTD_compressBound(size));
    require(packed);
    feed_text_append(file, packed, ZSTD_compress(packed, ZSTD_compressBound(size), bytes, size, 1));
    free(packed);
}

void write_contents(const char *name, feed_text *file)
{
    write_scratch(name, feed_text_get(file), file->size);
    feed_text_free(file);
}

static void add_element(const feed_value *value, size_t index)
{
    if (feed_type_is_string(value->type)) {
        size_t size;
        const char *string = feed_value_string(value, index, &size);
        feed_text_add(&latest, "'%.*s'", (int)size, string);
    } else if (value->type == FEED_UINT64) {
        feed_text_add(&latest, "%" PRIu64, ((const uint64_t *)value->data)[index]);
    } else if (feed_type_is_real(value->type)) {
        feed_text_add_real(&latest, feed_value_real(value, index));
    } else {
        feed_text_add(&latest, "%" PRId64, feed_value_int(value, index));
    }
}

static void add_value(const feed_value *value)
{
    if (value->rank > 1)
        feed_text_add(&latest, "%s:", feed_value_describe(value).text);
    else if (value->type != FEED_INT64 && value->type != FEED_TEXT)
        feed_text_add(&latest, "%s:", feed_type_name(value->type));
    feed_text_append(&latest, "[", value->rank > 0);
    for (size_t i = 0; i < feed_value_count(value); i++) {
        feed_text_append(&latest, " ", i > 0);
        add_element(value, i);
    }
    feed_text_append(&latest, "]", value->rank > 0);
}

static const char *finish(int status)
{
    if (status < 0)
        feed_text_add(&latest, "%s! %s", latest.size ? " " : "", feed_error_message());
    return feed_text_get(&latest);
}

const char *rows_text(feed_loader *loader)
{
    feed_text_free(&latest);
    feed_row *row;
    int status;
    for (bool first = true; !(status = feed_loader_next(loader, FEED_FOREVER, &row));
         first = false) {
        feed_text_append(&latest, " | ", first ? 0 : 3);
        for (size_t i = 0; i < feed_row_columns(row); i++) {
            feed_text_add(&latest, "%s%s=", i ? " " : "", feed_row_name(row, i));
            add_value(feed_row_value(row, i));
        }
        feed_row_free(row);
    }
    return finish(status);
}

const char *read_source(const char *name, const char *options)
{
    feed_text_free(&latest);
    feed_dataset *data;
    int status = feed_dataset_source(name, options, &data);
    if (status)
        return finish(status);
    feed_loader *loader = open_loader(data, "");
    rows_text(loader);
    feed_loader_free(loader);
    return feed_text_get(&latest);
}

const char *read_text(const char *name, const char *contents, const char *options)
{
    write_text("file", contents);
    return read_source(name, text_of("path=file%s%s", *options ? " | " : "", options));
}
