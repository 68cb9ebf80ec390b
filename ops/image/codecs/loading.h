/* Decoders whose library is loaded when the first such file comes. Those libraries bring encoders
 * of many megabytes, which every program would otherwise map as it starts; and libheif brings one
 * under the GPL, so a package that is passed on must work without it. */
#ifndef FEED_OPS_IMAGE_CODECS_LOADING_H
#define FEED_OPS_IMAGE_CODECS_LOADING_H

#include <stdbool.h>

/* For a list of a library's functions: a struct's members with their names and types, and those
 * names in the same order. */
#define FEED_FUNCTION_MEMBER(name) __typeof__(name) *(name);
#define FEED_FUNCTION_NAME(name) #name,

/* Fills such a struct from names that end with NULL. `file` is that of the headers' version. */
bool feed_codec_load(const char *file, const char *const *names, void *functions);

int feed_codec_fail_unloaded(const char *format, const char *file);

#endif
