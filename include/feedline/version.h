/* The version of these headers. feed_version() gives that of the library which is loaded.
 *
 * The build, the command and the Python package all take theirs from here. */
#ifndef FEEDLINE_VERSION_H
#define FEEDLINE_VERSION_H

#include <feedline/status.h>

#define FEED_VERSION_MAJOR 0
#define FEED_VERSION_MINOR 1
#define FEED_VERSION_PATCH 0

/* As text: "major.minor.patch". */
#define FEED_VERSION FEED_VERSION_TEXT(FEED_VERSION_MAJOR, FEED_VERSION_MINOR, FEED_VERSION_PATCH)

#define FEED_VERSION_TEXT(major, minor, patch) FEED_VERSION_QUOTE(major, minor, patch)
#define FEED_VERSION_QUOTE(major, minor, patch) #major "." #minor "." #patch

#endif
