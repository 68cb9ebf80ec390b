/* The binary version of CIFAR. A record is its label, which in CIFAR-100 follows a coarse one, and
 * then the red, the green and the blue plane of a 32 by 32 image. */
#include "sources/framing/fixed.h"

enum { SIDE = 32, CHANNELS = 3, PLANE = SIDE * SIDE, PIXELS = CHANNELS * PLANE };
enum { CIFAR10_SIZE = 1 + PIXELS, CIFAR100_SIZE = 2 + PIXELS, COARSE_CLASSES = 20 };

typedef struct {
    feed_source_opts source;
    feed_texts path;
    int classes;
} cifar_opts;

static const char *const class_counts[] = {"10", "100", NULL};

static const feed_option cifar_options[] = {
    FEED_PATHS_OPTION(cifar_opts),
    {FEED_OPTION(cifar_opts, classes, CHOICE, "which CIFAR it is; by default, what its size says"),
     .choices = class_counts},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

static int choose_version(feed_fixed *fixed, uint64_t size)
{
    bool ten = size % CIFAR10_SIZE == 0, hundred = size % CIFAR100_SIZE == 0;
    if (ten == hundred)
        return feed_fail(FEED_ERR_DATA, "%s",
                         ten ? "its size fits both CIFAR-10 and CIFAR-100; set `classes`"
                             : "it is cut short, or is not a .bin file of CIFAR's binary version "
                               "(unpack the archive; the Python version is not read)");
    fixed->record_size = ten ? CIFAR10_SIZE : CIFAR100_SIZE;
    return FEED_OK;
}

static int cifar_init(feed_dataset *source)
{
    const cifar_opts *opts = feed_dataset_opts(source);
    if (opts->classes != FEED_UNSET)
        ((feed_fixed *)source->state)->record_size = opts->classes ? CIFAR100_SIZE : CIFAR10_SIZE;
    return feed_fixed_open(source, &opts->path, choose_version);
}

static size_t label_bytes(const feed_dataset *source)
{
    return ((const feed_fixed *)source->state)->record_size - PIXELS;
}

static int cifar_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    uint8_t record[CIFAR100_SIZE];
    size_t labels = label_bytes(source);
    int status = feed_fixed_read(source, row->origin.record, record, labels + PIXELS);
    if (status)
        return status;
    if (labels == 1 ? record[0] >= 10 : record[0] >= COARSE_CLASSES || record[1] >= 100)
        return feed_fail(FEED_ERR_BAD_ROW, "its label is none of CIFAR-%s's",
                         class_counts[labels - 1]);

    feed_value image;
    status = feed_work_tensor(work, FEED_UINT8, 3, (int64_t[]){SIDE, SIDE, CHANNELS}, &image);
    if (status)
        return status;
    uint8_t *restrict pixels = image.data;
    for (size_t i = 0; i < PLANE; i++)
        for (size_t channel = 0; channel < CHANNELS; channel++)
            pixels[CHANNELS * i + channel] = record[labels + channel * PLANE + i];
    status = feed_row_put(row, "image", &image);
    if (!status)
        status = feed_row_put_int(row, "label", record[labels - 1], work);
    return status || labels == 1 ? status : feed_row_put_int(row, "coarse_label", record[0], work);
}

static int cifar_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    uint8_t labels[2] = {0};
    int status = feed_fixed_read(source, index, labels, sizeof labels);
    *label = labels[label_bytes(source) - 1];
    return status;
}

const feed_dataset_def feed_source_cifar = {
    .entry = {FEED_KIND_SOURCE, "cifar",
              "CIFAR's binary files, as image (uint8, 32×32×3), label (int64) and, for CIFAR-100, "
              "coarse_label.",
              .options = cifar_options, .options_size = sizeof(cifar_opts)},
    .state_size = sizeof(feed_fixed),
    .init = cifar_init,
    .deinit = feed_fixed_deinit,
    .source = &(const feed_source_ops){.read = cifar_read,
                                       .describe = feed_fixed_describe,
                                       .file = feed_fixed_file,
                                       .sample = feed_fixed_sample,
                                       .key = feed_fixed_key,
                                       .label = cifar_label},
};
