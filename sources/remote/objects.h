/* Calls to a backend, with what all of them need: retries, a limit on how many run at once,
 * figures, and one version of each object for as long as the store lives. */
#ifndef FEED_SOURCES_REMOTE_OBJECTS_H
#define FEED_SOURCES_REMOTE_OBJECTS_H

#include "sources/remote/backend.h"

int feed_call_make(feed_store *store, const char *path, feed_call *call);

/* Repeats `attempt` while it fails by a transient fault. */
int feed_call_persist(feed_call *call, int (*attempt)(feed_call *call, void *user), void *user);

/* What the store first learnt of the path. */
int feed_object_look(feed_call *call, feed_object *object);

/* Notes an object, or the size that it turned out to have, and gives what is known from now on. */
int feed_object_pin(feed_store *store, const char *path, feed_object *object);

/* Until all of it is done. */
int feed_object_fetch(feed_call *call, feed_fetch *fetch);

int feed_objects_list(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user);

#endif
