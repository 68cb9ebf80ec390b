#include "pipeline/exec/hooks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

int feed_hooks_add(feed_hooks *hooks, feed_hook hook)
{
    if (FEED_RESERVE(hooks->items, hooks->capacity, hooks->count + 1))
        return FEED_ERR_NOMEM;
    hooks->items[hooks->count++] = hook;
    return FEED_OK;
}

int feed_hooks_fire(const feed_hooks *hooks, feed_event event)
{
    bool step = event.kind == FEED_STEP_BEGIN || event.kind == FEED_STEP_END;
    for (size_t i = 0; i < hooks->count; i++) {
        const feed_hook *hook = &hooks->items[i];
        if (step && (!hook->every || event.step % hook->every))
            continue;
        feed_error_clear();
        int status = feed_error_from_callback(hook->call(&event, hook->user));
        if (status)
            return feed_fail_at(status, "a hook at epoch %" PRId64 ", step %" PRId64, event.epoch,
                                event.step);
    }
    return FEED_OK;
}

void feed_hooks_destroy(feed_hooks *hooks)
{
    for (size_t i = 0; i < hooks->count; i++)
        if (hooks->items[i].destroy)
            hooks->items[i].destroy(hooks->items[i].user);
    free(hooks->items);
    *hooks = (feed_hooks){0};
}
