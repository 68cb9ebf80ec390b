/* TFRecord files of tf.train.Example. A record is its length in 8 bytes, a checksum of those in 4,
 * its data, and a checksum of that in 4, all little-endian. */
#include <string.h>

#include "pipeline/base/slice.h"
#include "sources/formats/crc32c.h"
#include "sources/formats/tf_example.h"
#include "sources/framing/framed.h"

enum { LENGTH_SIZE = 8, CHECKSUM_SIZE = 4, HEAD_SIZE = 12, RECORD_LIMIT = 1 << 30 };

typedef struct {
    feed_framed_opts framed;
    feed_field_opts fields;
    feed_texts lists;
} tfrecord_opts;

static const feed_option tfrecord_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    {FEED_OPTION(tfrecord_opts, lists, TEXTS,
                 "the features of varying length, which stay lists when they have one value")},
    FEED_FIELD_OPTIONS(tfrecord_opts),
    FEED_FRAMED_OPTIONS,
    {0},
};

typedef struct {
    feed_framed framed;
    feed_example_wishes wishes;
    feed_crc32c crc32c;
} tfrecord_state;

/* Compares `size` bytes with the checksum that follows them. */
static bool is_intact(feed_crc32c crc32c, const void *data, size_t size)
{
    uint32_t crc = crc32c(data, size);
    uint64_t written = feed_little_endian((const char *)data + size, sizeof crc);
    return written == (crc >> 15 | crc << 17) + UINT32_C(0xa282ead8);
}

/* A first record of 559,903 bytes begins as gzip does. */
static bool tfrecord_is_plain(const uint8_t *start, size_t size)
{
    return size >= HEAD_SIZE && is_intact(feed_crc32c_for(FEED_CPU_PLAIN), start, LENGTH_SIZE);
}

static int tfrecord_frame(const feed_dataset *source, const void *layout, const feed_window *window,
                          feed_frame *frame)
{
    const tfrecord_state *state = source->state;
    if (window->size >= HEAD_SIZE) {
        if (!is_intact(state->crc32c, window->data, LENGTH_SIZE))
            return feed_fail(FEED_ERR_BAD_ROW, "%s",
                             window->offset
                                 ? "the record's length fails its checksum"
                                 : "this is not a TFRecord file, or its start is damaged");
        uint64_t length = feed_little_endian(window->data, LENGTH_SIZE);
        frame->size = frame->end =
            length > RECORD_LIMIT ? SIZE_MAX : HEAD_SIZE + length + CHECKSUM_SIZE;
        if (frame->size <= window->size || length > RECORD_LIMIT) /* for the scanner to refuse */
            return FEED_FRAME_RECORD;
    }
    if (!window->last)
        return FEED_FRAME_MORE;
    return window->size ? feed_fail(FEED_ERR_BAD_ROW, "the file is cut short") : FEED_END;
}

static int tfrecord_parse(const feed_dataset *source, const void *layout, const feed_value *record,
                          feed_row *row, feed_work *work)
{
    const tfrecord_state *state = source->state;
    feed_value message = *record;
    message.data = (char *)record->data + HEAD_SIZE;
    message.size -= HEAD_SIZE + CHECKSUM_SIZE;
    if (!is_intact(state->crc32c, message.data, message.size))
        return feed_fail(FEED_ERR_BAD_ROW, "the record fails its checksum");
    return feed_example_to_row(&message, &state->wishes, row, work);
}

static int tfrecord_init(feed_dataset *source)
{
    static const feed_format format = {tfrecord_frame, tfrecord_parse, .record_limit = RECORD_LIMIT,
                                       .is_plain = tfrecord_is_plain};
    const tfrecord_opts *opts = feed_dataset_opts(source);
    tfrecord_state *state = source->state;
    state->crc32c = feed_crc32c_for(feed_cpu());
    state->wishes.lists = &opts->lists;
    int status = feed_fields_init(&state->wishes.fields, &opts->fields);
    if (!status)
        status = feed_framed_open(source, &format);
    return status ? status : feed_framed_finish(source);
}

static void tfrecord_deinit(feed_dataset *source)
{
    feed_fields_free(&((tfrecord_state *)source->state)->wishes.fields);
    feed_framed_deinit(source);
}

const feed_dataset_def feed_source_tfrecord = {
    .entry = {FEED_KIND_SOURCE, "tfrecord",
              "TFRecord files of tf.train.Example: a column for each feature, as int64, float32 or "
              "bytes.",
              .options = tfrecord_options, .options_size = sizeof(tfrecord_opts)},
    .state_size = sizeof(tfrecord_state),
    .init = tfrecord_init,
    .deinit = tfrecord_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
