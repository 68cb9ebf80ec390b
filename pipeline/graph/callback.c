/* A user's callback as a transform. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/transform.h"

typedef struct {
    feed_callback callback;
    bool may_drop;
    char *name;
} callback_state;

static int callback_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const callback_state *state = step->transform->state;
    feed_row_lend(row, work, step->salt);
    int status = work->delegate ? work->delegate->call(work->delegate, state->callback.user, row)
                                : state->callback.call(row, state->callback.user);
    row->work = NULL;
    return status == FEED_DROP && state->may_drop ? status : feed_error_from_callback(status);
}

static void callback_deinit(feed_transform *transform)
{
    callback_state *state = transform->state;
    if (state->callback.destroy)
        state->callback.destroy(state->callback.user);
    free(state->name);
}

static const feed_transform_def callback_def = {
    .entry = {FEED_KIND_TRANSFORM, "callback", "A function of the user's.", FEED_TAKES_PROGRAM},
    .state_size = sizeof(callback_state),
    .deinit = callback_deinit,
    .apply = callback_apply,
};

int feed_callback_new(const char *name, feed_callback callback, bool may_drop, feed_transform **out)
{
    feed_text printable = {0};
    char *own_name = NULL;
    feed_text_add_printable(&printable, name ? name : callback_def.entry.name);
    int status = feed_text_finish(&printable, &own_name);
    if (!status && (!callback.call || !out))
        status = feed_fail(FEED_ERR_INVALID, "a callback needs a function and a place for it");
    if (!status)
        status = feed_transform_new(&callback_def, NULL, 0, NULL, NULL, out);
    if (status) {
        free(own_name);
        if (callback.destroy)
            callback.destroy(callback.user);
        return status;
    }
    *(callback_state *)(*out)->state = (callback_state){callback, may_drop, own_name};
    (*out)->name = own_name;
    (*out)->random = callback.random;
    return FEED_OK;
}

int feed_transform_callback(const char *name, feed_callback callback, feed_transform **out)
{
    return feed_callback_new(name, callback, false, out);
}
