/* A tf.train.Example as columns: int64, float32 or bytes, and a list unless it has one value. */
#ifndef FEED_SOURCES_FORMATS_TF_EXAMPLE_H
#define FEED_SOURCES_FORMATS_TF_EXAMPLE_H

#include "pipeline/parse/field.h"

typedef struct {
    feed_fields fields;
    const feed_texts *lists; /* the features that stay lists when they have one value */
} feed_example_wishes;

/* Columns of bytes share the message's buffer. A SequenceExample is FEED_ERR_UNSUPPORTED. */
int feed_example_to_row(const feed_value *message, const feed_example_wishes *wishes, feed_row *row,
                        feed_work *work);

#endif
