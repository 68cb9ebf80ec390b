/* A growing string. Running out of memory sticks, so a writer checks once, at the end. */
#ifndef FEED_PIPELINE_BASE_TEXT_H
#define FEED_PIPELINE_BASE_TEXT_H

#include "pipeline/base/error.h"

typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} feed_text;

void feed_text_append(feed_text *text, const char *bytes, size_t size);
void feed_text_add(feed_text *text, const char *format, ...) FEED_PRINTF(2, 3);

/* Adds a string with its control characters and invalid bytes escaped. */
void feed_text_add_printable(feed_text *text, const char *string);

/* Adds the shortest digits that read back as `number`, whatever the program's locale. */
void feed_text_add_real(feed_text *text, double number);

/* Leaves only the first `size` bytes. */
void feed_text_cut(feed_text *text, size_t size);

/* What was written so far; never NULL. */
const char *feed_text_get(const feed_text *text);

/* Hands the string to the caller and leaves `text` empty, also when it fails. */
int feed_text_finish(feed_text *text, char **out);
void feed_text_free(feed_text *text);

/* Whether it is one of `names`, which end with NULL. */
bool feed_name_is_among(const char *name, const char *const *names);

/* Whether `name` is `outer` or a member of it, as "a.b" is of "a". */
bool feed_name_is_within(const char *name, const char *outer);

/* strtod(), whatever the program's locale. */
double feed_strtod(const char *string, char **end);

/* Keeps the known name that is nearest to one that a user mistyped, if any is near. */
typedef struct {
    const char *typed, *best;
    size_t distance;
    char hint[256];
} feed_nearest;

void feed_nearest_offer(feed_nearest *nearest, const char *known);

/* For the end of a message: "; the nearest is 'name'", or `otherwise` if none is near. */
const char *feed_nearest_hint(feed_nearest *nearest, const char *otherwise);

#endif
