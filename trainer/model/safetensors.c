#include "trainer/model/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/json.h"
#include "pipeline/base/slice.h"
#include "pipeline/io/file.h"
#include "pipeline/io/new_file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

enum { LARGEST_HEADER = 16 << 20, ALIGNMENT = 8 };
#define LARGEST_FILE ((size_t)64 << 30)

static json_t *shape_of(const feed_tensor *tensor)
{
    json_t *shape = json_array();
    for (int i = 0; shape && i < tensor->rank; i++) {
        if (json_array_append_new(shape, json_integer(tensor->shape[i]))) {
            json_decref(shape);
            return NULL;
        }
    }
    return shape;
}

static char *write_header(const feed_stored_tensor *tensors, size_t count, json_t *metadata)
{
    json_t *header = json_pack("{sO}", "__metadata__", metadata);
    bool failed = !header;
    json_int_t begin = 0;
    for (size_t i = 0; !failed && i < count; i++) {
        json_int_t end = begin + (json_int_t)(tensors[i].like->count * sizeof(float));
        failed =
            json_object_set_new(header, tensors[i].name,
                                json_pack("{ss so s[II]}", "dtype", "F32", "shape",
                                          shape_of(tensors[i].like), "data_offsets", begin, end));
        begin = end;
    }
    char *text = NULL;
    failed = failed || feed_json_write(header, JSON_COMPACT, &text);
    json_decref(header);
    return failed ? NULL : text;
}

int feed_safetensors_write(const char *path, const feed_stored_tensor *tensors, size_t count,
                           json_t *metadata)
{
    char *header = write_header(tensors, count, metadata);
    if (!header)
        return feed_fail_nomem();
    size_t length = strlen(header), padding = -length % ALIGNMENT;
    uint64_t size = length + padding;
    feed_new_file file;
    int status = feed_new_file_open(&file, path);
    if (!status)
        status = feed_new_file_write(&file, &size, sizeof size);
    if (!status)
        status = feed_new_file_write(&file, header, length);
    if (!status)
        status = feed_new_file_write(&file, "        ", padding);
    for (size_t i = 0; !status && i < count; i++)
        status =
            feed_new_file_write(&file, tensors[i].data, tensors[i].like->count * sizeof(float));
    if (!status)
        status = feed_new_file_commit(&file);
    feed_new_file_close(&file);
    free(header);
    return status;
}

typedef struct {
    json_int_t begin, end;
    const char *name;
} extent;

static int by_begin(const void *first, const void *second)
{
    const extent *a = first, *b = second;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static int check_apart(json_t *header, const char *path)
{
    extent *extents = calloc(json_object_size(header) + 1, sizeof *extents);
    if (!extents)
        return feed_fail_nomem();
    size_t count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach (header, name, entry) {
        const json_t *offsets = json_object_get(entry, "data_offsets");
        extents[count] = (extent){json_integer_value(json_array_get(offsets, 0)),
                                  json_integer_value(json_array_get(offsets, 1)), name};
        count += extents[count].end > extents[count].begin;
    }
    qsort(extents, count, sizeof *extents, by_begin);
    int status = FEED_OK;
    for (size_t i = 1; !status && i < count; i++)
        if (extents[i].begin < extents[i - 1].end)
            status =
                feed_fail(FEED_ERR_DATA, "%s is damaged: the data_offsets of %s and %s overlap",
                          path, extents[i - 1].name, extents[i].name);
    free(extents);
    return status;
}

int feed_safetensors_open(feed_safetensors *file, const char *path)
{
    *file = (feed_safetensors){0};
    size_t size = 0;
    uint64_t length = UINT64_MAX;
    int status = feed_file_load(path, LARGEST_FILE, &file->bytes, &size);
    if (status)
        return status;
    if (size > sizeof length && file->bytes[sizeof length] == '{')
        length = feed_little_endian(file->bytes, sizeof length);
    if (length > LARGEST_HEADER)
        return feed_fail(
            FEED_ERR_DATA, "%s is not a safetensors file with a header of up to %d MiB%s", path,
            LARGEST_HEADER >> 20,
            strncmp(file->bytes, "PK", 2) ? "" : "; it looks like one from torch.save");
    if (length > size - sizeof length)
        return feed_fail(FEED_ERR_DATA, "%s is cut short", path);
    status =
        feed_json_parse(file->bytes + sizeof length, length, JSON_REJECT_DUPLICATES, &file->header);
    if (status)
        return status == FEED_ERR_DATA ? feed_fail_at(status, "%s has a damaged header", path)
                                       : status;
    file->data = file->bytes + sizeof length + length;
    file->data_size = size - sizeof length - length;
    return check_apart(file->header, path);
}

void feed_safetensors_close(feed_safetensors *file)
{
    json_decref(file->header);
    free(file->bytes);
}

static int check_shape(const feed_stored_tensor *tensor, const json_t *shape)
{
    int64_t dims[FEED_COUNT(tensor->like->shape)] = {0};
    size_t rank = FEED_MIN(json_array_size(shape), FEED_COUNT(dims));
    for (size_t i = 0; i < rank; i++)
        dims[i] = json_integer_value(json_array_get(shape, i));
    if (json_array_size(shape) == (size_t)tensor->like->rank &&
        !memcmp(dims, tensor->like->shape, sizeof dims))
        return FEED_OK;
    return feed_fail(FEED_ERR_MISMATCH, "its %s is %s, and the model's is %s", tensor->name,
                     feed_dims_describe((int)rank, dims).text,
                     feed_dims_describe(tensor->like->rank, tensor->like->shape).text);
}

static void convert(float *to, const char *from, feed_type type, size_t count)
{
    size_t size = feed_type_size(type);
    if (type == FEED_FLOAT32) {
        memcpy(to, from, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double element; /* a file need not align its numbers */
        memcpy(&element, from + i * size, size);
        to[i] = (float)feed_value_real(&(feed_value){type, .data = &element}, 0);
    }
}

int feed_safetensors_read(const feed_safetensors *file, const feed_stored_tensor *tensor,
                          float *data)
{
    static const char *const dtypes[] = {"F16", "BF16", "F32", "F64"}; /* from FEED_FLOAT16 on */
    const json_t *entry = json_object_get(file->header, tensor->name),
                 *offsets = json_object_get(entry, "data_offsets");
    if (!entry)
        return feed_fail(FEED_ERR_MISMATCH, "it has no tensor %s", tensor->name);
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    if (!dtype || !json_is_integer(json_array_get(offsets, 0)))
        return feed_fail(FEED_ERR_DATA, "the entry of %s is damaged", tensor->name);
    json_int_t begin = json_integer_value(json_array_get(offsets, 0)),
               end = json_integer_value(json_array_get(offsets, 1));
    int status = check_shape(tensor, json_object_get(entry, "shape"));
    if (status)
        return status;
    size_t kind = 0;
    while (kind < FEED_COUNT(dtypes) && strcmp(dtypes[kind], dtype) != 0)
        kind++;
    if (kind == FEED_COUNT(dtypes))
        return feed_fail(FEED_ERR_MISMATCH, "its %s is %s, not floating point", tensor->name,
                         dtype);
    feed_type type = (feed_type)(FEED_FLOAT16 + kind);
    if (begin < 0 || end < begin ||
        (size_t)(end - begin) != tensor->like->count * feed_type_size(type))
        return feed_fail(FEED_ERR_DATA, "the offsets of %s are damaged", tensor->name);
    if ((size_t)end > file->data_size)
        return feed_fail(FEED_ERR_DATA, "it is cut short, in %s", tensor->name);
    if (data)
        convert(data, file->data + begin, type, tensor->like->count);
    return FEED_OK;
}
