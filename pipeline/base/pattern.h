/* Regular expressions over UTF-8 text, on PCRE2. */
#ifndef FEED_PIPELINE_BASE_PATTERN_H
#define FEED_PIPELINE_BASE_PATTERN_H

#include <stdbool.h>

#include "pipeline/base/slice.h"

typedef struct feed_pattern feed_pattern;

/* What one thread needs to match any pattern. It starts as NULL. */
typedef struct feed_pattern_room feed_pattern_room;

typedef enum {
    FEED_PATTERN_PLAIN,   /* ^ and $ are the ends of the text */
    FEED_PATTERN_BY_LINE, /* they are those of each line */
    FEED_PATTERN_LITERAL, /* no character is special */
} feed_pattern_syntax;

/* Classes such as \w are Unicode's. What is no pattern is FEED_ERR_INVALID. */
int feed_pattern_compile(const char *source, feed_pattern_syntax syntax, feed_pattern **pattern);
void feed_pattern_free(feed_pattern *pattern);

bool feed_pattern_matches_empty(const feed_pattern *pattern);

/* The first match from `from` on in a valid text; with none, match->at is NULL. A search that
 * backtracks past PCRE2's limits is FEED_ERR_BAD_ROW. */
int feed_pattern_find(const feed_pattern *pattern, feed_slice text, const char *from,
                      feed_pattern_room **room, feed_slice *match);
void feed_pattern_room_free(feed_pattern_room *room);

#endif
