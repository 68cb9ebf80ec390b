/* The IDX files of MNIST and its relatives, held in memory.
 *
 * A file is two zero bytes, a type, a count of axes, a big-endian 32-bit size for each, and then
 * the elements. */
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/slice.h"
#include "pipeline/graph/source.h"
#include "pipeline/row/tensor_rows.h"
#include "sources/storage/input.h"

enum { UNSIGNED_BYTES = 0x08 };

typedef struct {
    feed_source_opts source;
    const char *images, *labels;
} idx_opts;

static const feed_option idx_options[] = {
    {FEED_OPTION(idx_opts, images, PATH, "the file of images"), .required = true},
    {FEED_OPTION(idx_opts, labels, PATH, "the file of their labels; without it there is no label")},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_value images, labels; /* whole */
    feed_value first_image;
} idx_state;

static int fail_cut_short(void)
{
    return feed_fail(FEED_ERR_DATA, "the file is cut short; fetch it again");
}

static int read_exactly(feed_input *file, void *data, size_t size)
{
    size_t got = 0;
    bool ended = false;
    int status = feed_input_fill(file, data, size, &got, &ended);
    return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : ended ? fail_cut_short() : status;
}

static int read_header(feed_input *file, bool images, feed_value *tensor)
{
    uint8_t head[4], sizes[4][4];
    int status = read_exactly(file, head, sizeof head);
    if (status)
        return status;
    int rank = head[3];
    if (head[0] || head[1] || head[2] != UNSIGNED_BYTES || !rank || rank > 4)
        return feed_fail(FEED_ERR_DATA, "this is not an IDX file of bytes, as MNIST's are");
    if (images ? rank < 3 : rank != 1)
        return feed_fail(FEED_ERR_DATA,
                         "it has %d %s, so it does not hold %s; are images and "
                         "labels swapped?",
                         rank, rank == 1 ? "axis" : "axes", images ? "images" : "labels");
    if ((status = read_exactly(file, sizes, (size_t)rank * sizeof *sizes)))
        return status;
    int64_t shape[] = {1, 1, 1, 1};
    for (int i = 0; i < rank; i++)
        shape[i] = (int64_t)feed_big_endian(sizes[i], 4);
    return feed_value_shape(tensor, FEED_UINT8, images ? 4 : 1, shape) ? FEED_ERR_DATA : FEED_OK;
}

static int read_elements(feed_input *file, feed_value *tensor)
{
    char *data = NULL;
    size_t size = 0;
    int status = feed_input_load(file, tensor->size + 1, &data, &size);
    tensor->data = data;
    if (status || size == tensor->size)
        return status;
    return size < tensor->size
               ? fail_cut_short()
               : feed_fail(FEED_ERR_DATA, "it does not end where its header says, or is damaged");
}

static int load(feed_store *store, const char *path, bool images, feed_value *tensor)
{
    feed_input *file;
    int status = feed_input_open(store, path, (feed_input_settings){0}, &file);
    if (status)
        return status;
    status = read_header(file, images, tensor);
    if (!status)
        status = read_elements(file, tensor);
    feed_input_close(file);
    return status ? feed_fail_at(status, "%s", path) : FEED_OK;
}

static int idx_init(feed_dataset *source)
{
    const idx_opts *opts = feed_dataset_opts(source);
    idx_state *state = source->state;
    int status = load(source->store, opts->images, true, &state->images);
    if (!status && opts->labels)
        status = load(source->store, opts->labels, false, &state->labels);
    if (status)
        return status;
    if (opts->labels && state->labels.shape[0] != state->images.shape[0])
        return feed_fail(FEED_ERR_DATA, "%s has %" PRId64 " images, and %s has %" PRId64 " labels",
                         opts->images, state->images.shape[0], opts->labels,
                         state->labels.shape[0]);
    state->first_image = feed_first_slice(&state->images);
    source->records = state->images.shape[0];
    source->identity = feed_hash_string(0, basename(opts->images));
    return FEED_OK;
}

static void idx_deinit(feed_dataset *source)
{
    idx_state *state = source->state;
    free(state->images.data);
    free(state->labels.data);
}

static int idx_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    const uint8_t *labels = ((const idx_state *)source->state)->labels.data;
    if (!labels)
        return feed_fail(FEED_ERR_INVALID, "weights: balanced needs labels");
    *label = labels[index];
    return FEED_OK;
}

static int idx_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const idx_state *state = source->state;
    const uint8_t *labels = state->labels.data;
    int status = feed_row_put_slice(row, "image", &state->first_image, row->origin.record);
    return status || !labels ? status
                             : feed_row_put_int(row, "label", labels[row->origin.record], work);
}

static void idx_prefetch(const feed_dataset *source, uint64_t index)
{
    feed_prefetch_slice(&((const idx_state *)source->state)->first_image, index);
}

static void idx_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    feed_text_add(out, "%s, image %" PRIu64, ((const idx_opts *)feed_dataset_opts(source))->images,
                  row->origin.record);
}

const feed_dataset_def feed_source_idx = {
    .entry = {FEED_KIND_SOURCE, "idx",
              "MNIST's files, as the columns image (uint8, H×W×1) and label (int64).",
              .options = idx_options, .options_size = sizeof(idx_opts)},
    .state_size = sizeof(idx_state),
    .init = idx_init,
    .deinit = idx_deinit,
    .source = &(const feed_source_ops){.read = idx_read,
                                       .describe = idx_describe,
                                       .prefetch = idx_prefetch,
                                       .label = idx_label},
};
