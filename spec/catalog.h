/* The catalog, for the rest of spec/. Every descriptor begins with its feed_entry. */
#ifndef FEED_SPEC_CATALOG_H
#define FEED_SPEC_CATALOG_H

#include <feedline/catalog.h>

#define FEED_ONLY_FOR_PROGRAMS "takes a program's memory or functions, so only C and Python make it"

/* As feed_catalog_find(), for a name that may be of any kind in `kinds`, a set of 1 << kind. */
int feed_catalog_search(unsigned kinds, const char *name, const feed_entry **entry);

#endif
