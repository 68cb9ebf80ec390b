/* Telling image files by their first bytes, those that feedline cannot decode among them. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_IMAGE_KIND_H
#define FEED_SOURCES_WRITERS_EXPORT_IMAGE_KIND_H

#include <stdbool.h>
#include <stddef.h>

/* "jpg", "png" and so on, or NULL. */
const char *feed_image_extension(const void *bytes, size_t size);

bool feed_is_image_extension(const char *extension);

#endif
