/* The syntax of an options string: what quotes, bars, commas and colons mean. */
#ifndef FEED_PIPELINE_OPTIONS_SYNTAX_H
#define FEED_PIPELINE_OPTIONS_SYNTAX_H

#include "pipeline/base/text.h"

typedef struct {
    const char *start, *end;
} feed_slice;

/* Cuts the text up to the next `separator` off the front of *rest, without the space around it.
 * Separators in quotes do not count, nor do commas in braces, as in a glob. After the last piece,
 * rest->start is NULL. */
feed_slice feed_slice_cut(feed_slice *rest, char separator);

/* Cuts "name=" off the front and gives the name; an empty slice if there is none. */
feed_slice feed_slice_cut_name(feed_slice *rest);

/* An item as a new string, without its quotes. */
int feed_slice_unquote(feed_slice item, char **out);

/* Writes text as one item, in quotes where it needs them. */
void feed_text_add_item(feed_text *out, const char *text);

#endif
