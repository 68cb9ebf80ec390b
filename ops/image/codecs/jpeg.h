/* JPEG in two steps, so that the transforms in between can say which pixels they need. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_H
#define FEED_OPS_IMAGE_CODECS_JPEG_H

#include "ops/image/codecs/codec.h"
#include "ops/image/codecs/mark_store.h"
#include "pipeline/base/cpu.h"

enum { FEED_JPEG_MAX_REDUCTION = 8 };

/* The worker's own, so it has one open at a time. */
typedef struct feed_jpeg feed_jpeg;

/* What makes decoding faster, and changes no pixel. It may be zeros. */
typedef struct {
    feed_cpu_level level;
    feed_slice marks;       /* that came with the file */
    feed_mark_store *store; /* for a file that came with none */
} feed_jpeg_aids;

/* Reads the header, and gives the shape of the upright picture. The file's bytes must last until
 * feed_jpeg_close(), which follows a failure too, and allows NULL. */
int feed_jpeg_open(const feed_encoded *file, const feed_jpeg_aids *aids, feed_jpeg **out,
                   feed_image *shape);
void feed_jpeg_close(feed_jpeg *jpeg);

feed_orientation feed_jpeg_orientation(const feed_jpeg *jpeg);

/* A picture that is reduced by 2, 4 or 8 ends in a pixel that is not whole, and turning it upright
 * can bring that to the front. So line y becomes line (y + *top) / reduction, and so for columns.
 */
void feed_jpeg_margins(const feed_jpeg *jpeg, int reduction, int *top, int *left);

/* Decodes at least *box of the reduced upright picture, and changes it to what *out holds. It can
 * be called once. The caller releases *out, after a failure too. */
int feed_jpeg_read(feed_jpeg *jpeg, int reduction, feed_box *box, feed_pixels *out);

#endif
