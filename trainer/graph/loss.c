#include "trainer/graph/loss.h"

#include <math.h>
#include <string.h>

#include "pipeline/row/value.h"
#include "trainer/layers/input.h"

/* Where a softmax underflows, its logarithm and its reciprocal stay finite. */
#define LEAST_PROBABILITY 1e-30F

static int fail_shape(const feed_output *output, const feed_value *column, const char *needed)
{
    return feed_fail(
        FEED_ERR_INVALID, "%s needs %s; %s gives rows of %s, and the target '%s' is %s",
        output->def->entry.name, needed, output->node->name, feed_shape_text(&output->node->shape),
        output->target, feed_value_describe(column).text);
}

int feed_batch_blame_row(const feed_row *batch, size_t row)
{
    const feed_value *paths = feed_row_find(batch, "path");
    if (!paths || paths->type != FEED_TEXT || paths->rank != 1 || row >= feed_value_count(paths))
        return feed_fail_at(FEED_ERR_DATA, "row %zu of the batch", row);
    size_t size;
    const char *path = feed_value_string(paths, row, &size);
    return feed_fail_at(FEED_ERR_DATA, "row %zu of the batch (%.*s)", row, (int)size, path);
}

static int read_label(const feed_output *output, const feed_value *column, size_t row,
                      float *shares)
{
    size_t classes = output->node->size;
    if (feed_value_count(column) == (size_t)column->shape[0]) {
        double label = feed_value_real(column, row);
        if (!(label >= 0 && label < (double)classes && label == floor(label)))
            return feed_fail(FEED_ERR_DATA, "'%s' is %.10g, and %s has the classes 0 to %zu",
                             output->target, label, output->node->name, classes - 1);
        memset(shares, 0, classes * sizeof *shares);
        shares[(size_t)label] = 1;
        return FEED_OK;
    }
    feed_floats_read(shares, column, row * classes, 1, classes);
    for (size_t i = 0; i < classes; i++)
        if (!(shares[i] >= 0 && shares[i] <= 1.001F))
            return feed_fail(FEED_ERR_DATA, "the soft label '%s' holds %g, which is no probability",
                             output->target, shares[i]);
    return FEED_OK;
}

static int read_labels(const feed_output *output, const feed_row *batch, const feed_value *column)
{
    size_t classes = output->node->size, rows = (size_t)column->shape[0],
           count = feed_value_count(column);
    if (output->node->shape.rank != 1 || classes < 2)
        return fail_shape(output, column, "a score for each of two or more classes");
    if (count != rows && (column->rank != 2 || count != rows * classes))
        return fail_shape(output, column, "a class number, or a share for each class, in each row");
    for (size_t row = 0; row < rows; row++)
        if (read_label(output, column, row, output->targets + row * classes))
            return feed_batch_blame_row(batch, row);
    return FEED_OK;
}

static size_t largest(const float *numbers, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = numbers[i] > numbers[best] ? i : best;
    return best;
}

/* An output that ends in softmax gives probabilities, and any other gives logits. */
static void cross_entropy(const feed_vertex *node, const feed_slice_rows *rows)
{
    feed_output *output = node->loss;
    feed_score_sums *tally = &output->tallies[rows->index];
    size_t classes = node->size;
    bool logits = node->activation != FEED_SOFTMAX;
    float smoothing = rows->pass->training ? output->smoothing : 0,
          scale = output->weight / (float)rows->pass->rows;
    for (size_t row = rows->begin; row < rows->end; row++) {
        const float *y = node->output + row * classes, *shares = output->targets + row * classes;
        size_t guess = largest(y, classes);
        tally->correct += guess == largest(shares, classes);
        float sum = 0, mass = 0, loss = 0;
        for (size_t i = 0; logits && i < classes; i++) {
            sum += expf(y[i] - y[guess]);
            mass += shares[i] * (1 - smoothing) + smoothing / (float)classes;
        }
        float log_sum = logits ? logf(sum) : 0;
        for (size_t i = 0; i < classes; i++) {
            float share = shares[i] * (1 - smoothing) + smoothing / (float)classes,
                  floored = y[i] < LEAST_PROBABILITY ? LEAST_PROBABILITY : y[i],
                  log_p = logits ? y[i] - y[guess] - log_sum : logf(floored);
            loss -= share * log_p;
            if (node->gradient)
                node->gradient[row * classes + i] =
                    scale * (logits ? mass * expf(log_p) - share : -share / floored);
        }
        tally->loss += output->weight * loss;
    }
}

static int read_numbers(const feed_output *output, const feed_row *batch, const feed_value *column)
{
    const feed_vertex *node = output->node;
    size_t rows = (size_t)column->shape[0];
    bool same =
        column->rank == node->shape.rank + 1 &&
        !memcmp(column->shape + 1, node->shape.dims, (size_t)node->shape.rank * sizeof(int64_t));
    /* A flat output may be matched with any shape, as an autoencoder's is with its image. */
    if (!same && (node->shape.rank > 1 || feed_value_count(column) != rows * node->size))
        return fail_shape(output, column, "targets of the output's shape");
    for (size_t row = 0; row < rows; row++) {
        float *targets = output->targets + row * node->size;
        feed_floats_read(targets, column, row * node->size, node->shape.rank == 3 ? node->width : 1,
                         node->size);
        for (size_t i = 0; i < node->size; i++) {
            if (!isfinite(targets[i])) {
                feed_error_format("the target '%s' holds %g", output->target, targets[i]);
                return feed_batch_blame_row(batch, row);
            }
        }
    }
    return FEED_OK;
}

static void squared_error(const feed_vertex *node, const feed_slice_rows *rows)
{
    feed_output *output = node->loss;
    float scale = 2 * output->weight / (float)(rows->pass->rows * node->size);
    double sum = 0;
    for (size_t i = rows->begin * node->size; i < rows->end * node->size; i++) {
        float error = node->output[i] - output->targets[i];
        sum += (double)error * error;
        if (node->gradient)
            node->gradient[i] = scale * error;
    }
    output->tallies[rows->index].loss += output->weight * sum / (double)node->size;
}

const feed_loss_def feed_loss_cross_entropy = {
    {FEED_KIND_LOSS, "cross_entropy",
     "For a classifier. Its targets are class numbers or soft labels, and it reads logits, or "
     "probabilities where the output ends in softmax."},
    .classifies = true,
    .read = read_labels,
    .judge = cross_entropy,
};

const feed_loss_def feed_loss_mse = {
    {FEED_KIND_LOSS, "mse", "The mean of the squared differences from the target."},
    .read = read_numbers,
    .judge = squared_error,
};

int feed_loss_find(const char *name, const feed_loss_def **def)
{
    static const feed_loss_def *const losses[] = {&feed_loss_cross_entropy, &feed_loss_mse};
    feed_nearest nearest = {.typed = name};
    for (size_t i = 0; i < FEED_COUNT(losses); i++) {
        *def = losses[i];
        if (!strcmp(losses[i]->entry.name, name))
            return FEED_OK;
        feed_nearest_offer(&nearest, losses[i]->entry.name);
    }
    return feed_fail(FEED_ERR_INVALID, "there is no loss '%s'%s", name,
                     feed_nearest_hint(&nearest, "; feedline help lists them"));
}
