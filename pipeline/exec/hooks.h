/* The hooks on one loader or stage. */
#ifndef FEED_PIPELINE_EXEC_HOOKS_H
#define FEED_PIPELINE_EXEC_HOOKS_H

#include <feedline/loader.h>

typedef struct {
    feed_hook *items;
    size_t count, capacity;
} feed_hooks;

int feed_hooks_add(feed_hooks *hooks, feed_hook hook);

/* Calls the hooks that want the event, in the order they were added, up to the first failure. */
int feed_hooks_fire(const feed_hooks *hooks, feed_event event);
void feed_hooks_destroy(feed_hooks *hooks);

#endif
