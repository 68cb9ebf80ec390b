/* What a layer is made of: one descriptor, whose functions work on a node of a compiled graph.
 *
 * A batch is cut into one *slice* of rows for each thread, which takes it through all layers and
 * back. A layer is called for a few rows at a time, so that the next one finds them in the cache.
 * What must be summed over the batch goes into each slice's own `sums`, which are added in the
 * order of the slices, so timing cannot change a result.
 *
 * Shapes and weights are PyTorch's. In memory, though, an image of shape [C, H, W] lies as H×W×C,
 * so that the features of anything are its innermost axis: the *width*.
 */
#ifndef FEED_TRAINER_LAYERS_LAYER_H
#define FEED_TRAINER_LAYERS_LAYER_H

#include <feedline/row.h>

#include "pipeline/base/array.h"
#include "pipeline/options/options.h"
#include "trainer/compute/multiply.h"
#include "trainer/compute/transpose.h"

enum {
    FEED_MAX_LAYER_INPUTS = 16,
    FEED_MAX_LAYER_TENSORS = 4,
    FEED_MAX_ROW_NUMBERS = 1 << 28,
    FEED_MAX_TENSOR_NUMBERS = 1 << 30,
};

/* Of one row: [features], [steps, features] or [channels, height, width]. */
typedef struct {
    int rank;
    int64_t dims[3];
} feed_shape;

typedef struct {
    char text[96];
} feed_shape_label;

feed_shape_label feed_dims_describe(int rank, const int64_t *dims);
#define feed_shape_text(shape) (feed_dims_describe((shape)->rank, (shape)->dims).text)

/* Weights, or statistics that are kept with them. The first values are `constant` plus a draw from
 * within `spread` of zero, or from a normal distribution of that deviation. */
typedef struct {
    const char *name;
    int rank;
    int64_t shape[4];
    float constant, spread;
    bool normal, statistic;

    const char *layer;
    size_t count;
    float *data;
    float *gradient;   /* NULL unless it is trained */
    float *moments[2]; /* the optimizer's */
    float *best;       /* with `keep_best` */
} feed_tensor;

typedef enum {
    FEED_LINEAR,
    FEED_RELU,
    FEED_GELU,
    FEED_SIGMOID,
    FEED_TANH,
    FEED_SOFTMAX,
} feed_activation;

extern const char *const feed_activation_names[];

/* Every layer's options begin with these. */
typedef struct {
    const char *name;
    feed_texts inputs;
    bool trainable;
    int activation;
} feed_layer_opts;

// clang-format off
#define FEED_LAYER_NAME_OPTION                                                                     \
    {FEED_OPTION(feed_layer_opts, name, TEXT, "its name, in `inputs` and in checkpoints")}
#define FEED_LAYER_OPTIONS                                                                         \
    FEED_LAYER_NAME_OPTION,                                                                        \
    {FEED_OPTION(feed_layer_opts, inputs, TEXTS,                                                   \
                 "the layer that it reads; by default the one before it"),                         \
     .max_items = FEED_MAX_LAYER_INPUTS}
#define FEED_WEIGHTED_LAYER_OPTIONS                                                                \
    FEED_LAYER_OPTIONS,                                                                            \
    {FEED_OPTION(feed_layer_opts, trainable, BOOL, "false keeps its weights as they are"),         \
     .def = "true"}
#define FEED_ACTIVATION_OPTION                                                                     \
    {FEED_OPTION(feed_layer_opts, activation, CHOICE, "a function applied to its result"),         \
     .def = "none", .choices = feed_activation_names}
// clang-format on

typedef struct feed_layer_def feed_layer_def;
typedef struct feed_vertex feed_vertex;

/* A layer in a compiled graph. */
struct feed_vertex {
    const feed_layer_def *def;
    const feed_config *config;
    const void *opts;
    const char *name, *place;
    feed_vertex *inputs[FEED_MAX_LAYER_INPUTS];
    size_t input_count;
    feed_activation activation;
    bool claimed;        /* while memory is laid out: a reader writes straight to `gradient` */
    bool trained;        /* it has weights that the optimizer changes */
    bool fleeting;       /* only the next layer needs its rows, at once: see feed_vertex_place() */
    bool sparse;         /* at most a quarter of its gradient is not zero */
    bool needs_gradient; /* it, or a layer before it, is trained */
    feed_tensor tensors[FEED_MAX_LAYER_TENSORS];
    size_t tensor_count;

    /* Set by plan(), but for the shape all optional. */
    feed_shape shape;
    size_t cost;         /* multiplications for each row, if more than `size` */
    bool view;           /* its output is its input's memory, so forward() is not called */
    size_t kept_size;    /* bytes for each row, from forward() to backward() */
    size_t sums_size;    /* bytes for each slice, which are zero when a training step begins */
    size_t scratch_size; /* bytes for each slice */
    size_t shared_size;  /* bytes that prepare() and join() write, and slices read */

    /* The batch in hand. */
    size_t size, width; /* numbers in a row, and in its innermost axis */
    float *result;      /* what forward() writes: the output before the activation */
    float *output;
    float *gradient; /* of the loss; by the time of backward(), with respect to `result` */
    float *input_gradients[FEED_MAX_LAYER_INPUTS]; /* backward() writes those that are not NULL */
    const uint8_t *mask; /* for each step of a sequence, 0 if it is padding; or NULL */
    char *kept, *sums, *scratch, *shared;

    struct feed_output *loss; /* of an output of the model */

    /* Of an input layer. */
    const char *column;
    const feed_value *value;
    const feed_value *lengths, *starts; /* where it was padded: on the right, or on the left */
    feed_shape first_rows; /* as the column had them when the model was first compiled */
    bool channels_last;
    bool one_number; /* in each row, so that the column may have no axis but the batch */
};

/* One batch on its way through a graph. */
typedef struct {
    size_t rows;
    int slices;
    bool training;
    bool wide;    /* AVX2 may be used */
    uint64_t key; /* for this step's random draws */
    feed_multiplier multiplier;
    char *rooms; /* the multiplier's, for each slice */
} feed_batch_pass;

/* Rows [begin, end), which lie in slice `index`. */
typedef struct {
    const feed_batch_pass *pass;
    int index;
    size_t begin, end;
} feed_slice_rows;

typedef void (*feed_rows_fn)(const feed_vertex *node, const feed_slice_rows *rows);

/* For a layer that needs sums over the whole batch first: all slices measure, then one thread
 * joins what they found. */
typedef struct {
    feed_rows_fn measure;
    void (*join)(const feed_vertex *node, const feed_batch_pass *pass);
} feed_survey;

/* Only plan() and forward() are required. */
struct feed_layer_def {
    feed_entry entry;
    bool joins;        /* it reads two or more layers */
    bool whole_slices; /* it is much faster on many rows at once */

    /* Checks the inputs' shapes, sets its own, and declares its tensors. It runs for every batch,
     * since lengths and image sizes may vary. */
    int (*plan)(feed_vertex *node);

    /* Before each batch, on one thread. It may refuse the batch. */
    int (*prepare)(feed_vertex *node, const feed_batch_pass *pass);

    feed_rows_fn forward, backward;
    feed_survey before_forward, before_backward; /* in training, for a layer that is trained */

    /* After all slices are back: writes one of `parts` parts of its tensors' gradients, which
     * are zero before. */
    void (*gradients)(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts);

    /* After a step whose loss was finite: updates its statistics. */
    void (*commit)(const feed_vertex *node, const feed_batch_pass *pass);
};

extern const feed_layer_def feed_layer_conv2d, feed_layer_max_pool2d;

/* In plan(): declares tensor `index`, or checks that it still has this shape. */
int feed_vertex_declare(feed_vertex *node, size_t index, feed_tensor tensor);

/* In plan(): refuses an input that is no image. */
int feed_vertex_need_image(const feed_vertex *node);

/* In plan(): the [height, width] that a window leaves of the input. Each list has one or two
 * numbers, and an empty `stride` means the kernel's size. */
typedef struct {
    size_t channels, in[2], out[2], kernel[2], stride[2], padding[2];
} feed_window2d;

feed_window2d feed_window2d_make(const feed_vertex *node, feed_ints kernel, feed_ints stride,
                                 feed_ints padding);
int feed_window2d_check(const feed_vertex *node, const feed_window2d *window);

/* Memory for slices is laid out in whole cache lines. */
static inline size_t feed_line_up(size_t bytes)
{
    return (bytes + 63) & ~(size_t)63;
}

/* Zeros, for free(), that begin a cache line so that no vector straddles two; or NULL. */
float *feed_floats_new(size_t count);

static inline void *feed_vertex_sums(const feed_vertex *node, int slice)
{
    return node->sums + (size_t)slice * feed_line_up(node->sums_size);
}

static inline void *feed_vertex_scratch(const feed_vertex *node, int slice)
{
    return node->scratch + (size_t)slice * feed_line_up(node->scratch_size);
}

/* Float `index` of the sums, added over the slices. */
static inline float feed_vertex_total(const feed_vertex *node, const feed_batch_pass *pass,
                                      size_t index)
{
    float total = 0;
    for (int slice = 0; slice < pass->slices; slice++)
        total += ((const float *)feed_vertex_sums(node, slice))[index];
    return total;
}

/* Where part `part` of `count` things begins. */
static inline size_t feed_part_start(size_t count, int part, int parts)
{
    return count * (size_t)part / (size_t)parts;
}

/* Where a row lies in a node's result and gradient. Every tile of a fleeting node uses the first
 * places of its slice, which so stay in the cache. */
static inline size_t feed_vertex_place(const feed_vertex *node, const feed_slice_rows *rows,
                                       size_t row)
{
    if (node->fleeting)
        row += feed_part_start(rows->pass->rows, rows->index, rows->pass->slices) - rows->begin;
    return row * node->size;
}

/* Loops over features go in blocks of a fixed size where that lets the compiler unroll them. */
enum { FEED_BLOCK = 16 };

#define FEED_INLINE static inline __attribute__((always_inline))

FEED_INLINE void feed_floats_add(float *restrict to, const float *restrict from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

/* Adds every row of a matrix to `to`. The sums of a block of columns stay in registers. */
FEED_INLINE void feed_floats_add_rows(float *to, const float *from, size_t rows, size_t width)
{
    size_t j = 0;
    for (; j + FEED_BLOCK <= width; j += FEED_BLOCK) {
        float sums[FEED_BLOCK] = {0};
        for (size_t i = 0; i < rows; i++)
            feed_floats_add(sums, from + i * width + j, FEED_BLOCK);
        feed_floats_add(to + j, sums, FEED_BLOCK);
    }
    for (size_t i = 0; j < width && i < rows; i++)
        feed_floats_add(to + j, from + i * width + j, width - j);
}

/* Defines the feed_rows_fn `name` from the FEED_INLINE function `name##_rows`, whose loops the
 * compiler vectorizes twice: for any processor, and for AVX2. Both give the same numbers. */
#ifdef __x86_64__
#define FEED_TARGET_AVX2 __attribute__((target("avx2")))
#else
#define FEED_TARGET_AVX2
#endif
#define FEED_VECTORIZE(name)                                                                       \
    FEED_TARGET_AVX2 static void name##_avx2(const feed_vertex *node, const feed_slice_rows *rows) \
    {                                                                                              \
        name##_rows(node, rows);                                                                   \
    }                                                                                              \
    static void name(const feed_vertex *node, const feed_slice_rows *rows)                         \
    {                                                                                              \
        if (rows->pass->wide)                                                                      \
            name##_avx2(node, rows);                                                               \
        else                                                                                       \
            name##_rows(node, rows);                                                               \
    }

/* The activation of any layer: from `result` to `output`, and back through `gradient` in place. */
void feed_activate(const feed_vertex *node, const feed_slice_rows *rows);
void feed_activate_backward(const feed_vertex *node, const feed_slice_rows *rows);

/* The forward() and backward() of a layer that passes its input on. */
void feed_pass_through(const feed_vertex *node, const feed_slice_rows *rows);
void feed_pass_back(const feed_vertex *node, const feed_slice_rows *rows);

#endif
