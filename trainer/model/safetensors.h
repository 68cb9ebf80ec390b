/* The safetensors format: the size of a JSON header, the header, and the tensors' bytes. */
#ifndef FEED_TRAINER_MODEL_SAFETENSORS_H
#define FEED_TRAINER_MODEL_SAFETENSORS_H

#include <jansson.h>

#include "trainer/layers/layer.h"

/* A file's float32 tensor under some name, with the shape of one of the model's. */
typedef struct {
    char name[320];
    const feed_tensor *like;
    float *data;
} feed_stored_tensor;

/* `metadata` is an object of strings. */
int feed_safetensors_write(const char *path, const feed_stored_tensor *tensors, size_t count,
                           json_t *metadata);

typedef struct {
    char *bytes;
    json_t *header;
    const char *data; /* what follows the header */
    size_t data_size;
} feed_safetensors;

/* The file needs feed_safetensors_close() after a failure too. */
int feed_safetensors_open(feed_safetensors *file, const char *path);
void feed_safetensors_close(feed_safetensors *file);

/* Checks that the file has this tensor, in its shape and any floating type, and reads it unless
 * `data` is NULL. */
int feed_safetensors_read(const feed_safetensors *file, const feed_stored_tensor *tensor,
                          float *data);

#endif
