/* Choosing the source that reads a path, by the extensions of its files. */
#ifndef FEED_TOOLS_FORMATS_H
#define FEED_TOOLS_FORMATS_H

#include "cli.h"

#define FORMAT_IMAGES "image_folder"

/* Takes format_extensions(). */
#define FORMAT_ADVICE                                                                           \
    "name its source in a spec, as in 'pipeline: [csv: FILE]' (feedline help lists them). The " \
    "extensions that need no spec are %sand those of images"

/* The source for a file's name, or NULL. */
const char *format_of(const char *name);

bool format_is_image_extension(const char *extension);

/* All others, for a message. */
const char *format_extensions(void);

typedef struct {
    bool is_folder; /* the caller's to set */
    const char *source;
    char *options; /* for free(), also after a failure */
} format_choice;

/* For a file, a pattern or a folder. It says on standard error what it leaves out of a folder, and
 * returns an exit status. */
int format_choose(const char *path, format_choice *choice);

#endif
