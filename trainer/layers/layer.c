/* What layers share. */
#include "trainer/layers/layer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

feed_shape_label feed_dims_describe(int rank, const int64_t *dims)
{
    feed_shape_label label = {"["};
    for (int i = 0; i <= rank; i++) {
        size_t used = strlen(label.text), room = sizeof label.text - used;
        if (i < rank)
            snprintf(label.text + used, room, "%s%" PRId64, i ? ", " : "", dims[i]);
        else
            snprintf(label.text + used, room, "]");
    }
    return label;
}

int feed_vertex_declare(feed_vertex *node, size_t index, feed_tensor tensor)
{
    feed_tensor *own = &node->tensors[index];
    if (index < node->tensor_count) {
        if (!memcmp(own->shape, tensor.shape, sizeof tensor.shape))
            return FEED_OK;
        return feed_fail(FEED_ERR_INVALID,
                         "its %s is %s, and an input of %s needs %s; give all rows one size",
                         own->name, feed_dims_describe(own->rank, own->shape).text,
                         feed_shape_text(&node->inputs[0]->shape),
                         feed_dims_describe(tensor.rank, tensor.shape).text);
    }
    double count = 1;
    for (int i = 0; i < tensor.rank; i++)
        count *= (double)tensor.shape[i];
    if (count > FEED_MAX_TENSOR_NUMBERS)
        return feed_fail(FEED_ERR_INVALID, "its %s would be %s, and the limit is %d numbers",
                         tensor.name, feed_dims_describe(tensor.rank, tensor.shape).text,
                         FEED_MAX_TENSOR_NUMBERS);
    tensor.count = (size_t)count;
    tensor.layer = node->name;
    *own = tensor;
    node->tensor_count = index + 1;
    return FEED_OK;
}

int feed_vertex_need_image(const feed_vertex *node)
{
    const feed_vertex *input = node->inputs[0];
    if (input->shape.rank == 3)
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID,
                     "it needs images, [channels, height, width], and %s gives %s", input->name,
                     feed_shape_text(&input->shape));
}

static size_t along(feed_ints pair, size_t axis)
{
    return (size_t)pair.items[FEED_MIN(axis, pair.count - 1)];
}

feed_window2d feed_window2d_make(const feed_vertex *node, feed_ints kernel, feed_ints stride,
                                 feed_ints padding)
{
    const feed_shape *input = &node->inputs[0]->shape;
    feed_window2d window = {.channels = (size_t)input->dims[0]};
    for (size_t axis = 0; axis < 2; axis++) {
        window.in[axis] = (size_t)input->dims[1 + axis];
        window.kernel[axis] = along(kernel, axis);
        window.stride[axis] = along(stride.count ? stride : kernel, axis);
        window.padding[axis] = along(padding, axis);
        size_t padded = window.in[axis] + 2 * window.padding[axis];
        if (padded >= window.kernel[axis])
            window.out[axis] = (padded - window.kernel[axis]) / window.stride[axis] + 1;
    }
    return window;
}

int feed_window2d_check(const feed_vertex *node, const feed_window2d *window)
{
    int status = feed_vertex_need_image(node);
    if (!status && (!window->out[0] || !window->out[1]))
        status = feed_fail(FEED_ERR_INVALID,
                           "its kernel of %zux%zu is larger than the %zux%zu image that %s gives",
                           window->kernel[0], window->kernel[1], window->in[0], window->in[1],
                           node->inputs[0]->name);
    return status;
}

float *feed_floats_new(size_t count)
{
    void *numbers;
    if (posix_memalign(&numbers, feed_line_up(1), count * sizeof(float)))
        return NULL;
    return memset(numbers, 0, count * sizeof(float));
}

void feed_pass_through(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t start = rows->begin * node->size, count = (rows->end - rows->begin) * node->size;
    memcpy(node->result + start, node->inputs[0]->output + start, count * sizeof(float));
}

void feed_pass_back(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t start = rows->begin * node->size, count = (rows->end - rows->begin) * node->size;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->input_gradients[i])
            memcpy(node->input_gradients[i] + start, node->gradient + start, count * sizeof(float));
}
