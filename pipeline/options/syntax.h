/* The syntax of an options string: what quotes, bars, commas and colons mean. */
#ifndef FEED_PIPELINE_OPTIONS_SYNTAX_H
#define FEED_PIPELINE_OPTIONS_SYNTAX_H

#include <feedline/catalog.h>

#include "pipeline/base/slice.h"
#include "pipeline/options/items.h"

/* Cuts the text up to the next `separator` off the front of *rest, without the space around it.
 * Separators in quotes do not count, nor do commas in braces, as in a glob. After the last piece,
 * rest->at is NULL. */
feed_slice feed_slice_cut(feed_slice *rest, char separator);

/* Cuts "name=" off the front and gives the name; an empty slice if there is none. */
feed_slice feed_slice_cut_name(feed_slice *rest);

/* The items of one option's value, without their quotes; and the way back. */
int feed_items_parse(const feed_option *option, feed_slice text, feed_items *items);
void feed_items_write(const feed_option *option, const feed_items *items, feed_text *out);

#endif
