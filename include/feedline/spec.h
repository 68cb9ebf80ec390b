/* Specs: a pipeline, or a training job, written in YAML. */
#ifndef FEEDLINE_SPEC_H
#define FEEDLINE_SPEC_H

#include <feedline/loader.h>

typedef struct feed_spec feed_spec;

/* Reads a spec from a file, or from text whose relative paths start at `folder` (NULL for the
 * working directory). Messages about a spec, from these and the calls below, give its line. */
FEED_API int feed_spec_read(const char *path, feed_spec **out);
FEED_API int feed_spec_parse(const char *text, const char *folder, feed_spec **out);

/* A spec whose "pipeline" is a dataset that is built already, and that has nothing else. `name`
 * stands for it in messages. */
FEED_API int feed_spec_of_dataset(feed_dataset *dataset, const char *name, feed_spec **out);

FEED_API void feed_spec_free(feed_spec *spec);

/* True if the spec has this key at its top. */
FEED_API bool feed_spec_has(const feed_spec *spec, const char *key);

/* Builds the dataset under "pipeline", "train", "valid" or "test". A NULL key means "pipeline", or
 * "train" in a training spec. */
FEED_API int feed_spec_dataset(const feed_spec *spec, const char *key, feed_dataset **out);

/* The loader options at the top of the spec, as an options string that the spec owns. */
FEED_API const char *feed_spec_loader_options(const feed_spec *spec);

/* Opens a loader on that dataset. `options` override the spec's. */
FEED_API int feed_spec_loader(const feed_spec *spec, const char *key, const char *options,
                              feed_loader **out);

/* Opens a loader that finds every bad row of that dataset, for feed_loader_on_bad_row(). Its epoch
 * reads each row once, in order and as one rank, decodes files in full, and skips what is bad,
 * whatever the spec says. */
FEED_API int feed_spec_checker(const feed_spec *spec, const char *key, feed_loader **out);

/* The same, and `each_file` sees every row of the sources that give a row for each file, such as
 * `image_folder`, just as it was read. It must not change them. */
FEED_API int feed_spec_checker_with(const feed_spec *spec, const char *key, feed_callback each_file,
                                    feed_loader **out);

/* The files that a loader's `image_folder` sources pass over, for their extension or by `unlisted`.
 */
FEED_API int64_t feed_loader_files_left_out(const feed_loader *loader);

/* Writes a dataset as a spec that loads as the same dataset, in a new string for feed_free(). One
 * that holds callbacks or arrays is FEED_ERR_UNSUPPORTED, and the message says which. */
FEED_API int feed_dataset_to_spec(const feed_dataset *dataset, char **yaml);

#endif
