#include "pipeline/graph/transform.h"

#include <stdlib.h>

#include "pipeline/base/system.h"

static int nesting(const feed_transform *transform)
{
    int deepest = 0;
    for (size_t i = 0; i < transform->op_count; i++) {
        int depth = nesting(transform->ops[i]);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}

static int hold_ops(feed_transform *transform, feed_transform *const *ops, size_t count)
{
    const feed_entry *entry = &transform->def->entry;
    if ((entry->takes == FEED_TAKES_TRANSFORMS) != (count > 0))
        return feed_fail(FEED_ERR_INVALID, "%s %s", entry->name,
                         count ? "takes no transforms" : "needs at least one transform in ops");
    int status = feed_transforms_hold(ops, count, &transform->ops, &transform->op_count);
    for (size_t i = 0; i < transform->op_count; i++)
        transform->random |= ops[i]->random;
    if (!status && nesting(transform) > FEED_MAX_NESTING)
        status = feed_fail(FEED_ERR_INVALID, "transforms nest %d deep at most", FEED_MAX_NESTING);
    return status;
}

int feed_transform_new(const feed_transform_def *def, feed_transform *const *ops, size_t count,
                       const feed_config *config, const char *options, feed_transform **out)
{
    feed_transform *transform = calloc(1, sizeof *transform);
    if (!transform)
        return feed_fail_nomem();
    *transform = (feed_transform){
        .def = def, .references = 1, .name = def->entry.name, .random = def->random};
    int status = feed_config_make(&transform->config, &def->entry, config, options);
    if (!status)
        status = hold_ops(transform, ops, count);
    if (!status)
        status = feed_config_add_files(&transform->config, &transform->built_from);
    if (!status && !(transform->state = calloc(1, def->state_size + 1)))
        status = feed_fail_nomem();
    if (!status && def->init && (status = def->init(transform)))
        feed_error_place("%s", def->entry.name);
    if (status) {
        feed_transform_unref(transform);
        return status;
    }
    *out = transform;
    return FEED_OK;
}

feed_transform *feed_transform_ref(feed_transform *transform)
{
    if (transform)
        transform->references++;
    return transform;
}

void feed_transform_unref(feed_transform *transform)
{
    if (!transform || --transform->references)
        return;
    if (transform->state && transform->def->deinit)
        transform->def->deinit(transform);
    feed_transforms_release(transform->ops, transform->op_count);
    feed_store_free(transform->store);
    feed_file_ids_free(&transform->built_from);
    feed_config_free(&transform->config);
    free(transform->state);
    free(transform);
}

int feed_transforms_hold(feed_transform *const *ops, size_t count, feed_transform ***held,
                         size_t *held_count)
{
    for (size_t i = 0; i < count; i++)
        if (!ops || !ops[i])
            return feed_fail(FEED_ERR_INVALID, "transform %zu of the list is NULL", i);
    *held = calloc(count + 1, sizeof **held);
    if (!*held)
        return feed_fail_nomem();
    for (size_t i = 0; i < count; i++)
        (*held)[i] = feed_transform_ref(ops[i]);
    *held_count = count;
    return FEED_OK;
}

void feed_transforms_release(feed_transform **held, size_t count)
{
    for (size_t i = 0; i < count; i++)
        feed_transform_unref(held[i]);
    free(held);
}

uint64_t feed_transforms_count(const feed_transform_def *def, feed_transform *const *ops,
                               size_t count)
{
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += ops[i]->def == def;
    return found;
}

int feed_chain_build(feed_chain *chain, feed_transform *const *ops, size_t count,
                     const uint64_t *upstream, bool fuse)
{
    feed_step *steps = calloc(count + 1, sizeof *steps);
    if (!steps)
        return feed_fail_nomem();
    /* A salt says "the n-th transform of this name that the row meets". So draws stay as they are
     * when other transforms are added, or when one map is split in two. */
    for (size_t i = 0; i < count; i++) {
        const feed_transform_def *def = ops[i]->def;
        uint64_t earlier = feed_transforms_count(def, ops, i) + (upstream ? upstream[i] : 0);
        steps[i] = (feed_step){ops[i], feed_hash_string(earlier, def->entry.name), 1};
    }
    for (size_t i = 0; i < count; i += steps[i].span)
        if (fuse && ops[i]->def->fuse)
            steps[i].span = ops[i]->def->fuse(steps + i, count - i);
    *chain = (feed_chain){steps, count};
    return FEED_OK;
}

void feed_chain_destroy(feed_chain *chain)
{
    free(chain->steps);
    *chain = (feed_chain){0};
}

static void name_inputs(const feed_chain *chain, size_t failed, feed_work *work)
{
    for (size_t i = failed; i-- > 0;)
        if (chain->steps[i].transform->def->name_input)
            chain->steps[i].transform->def->name_input(&chain->steps[i], work);
}

int feed_chain_apply(const feed_chain *chain, feed_row *row, feed_work *work, atomic_llong *times)
{
    bool timed = times && work->timed_rows;
    int64_t before = timed ? feed_now() - work->starting : 0;
    for (size_t i = 0; i < chain->count; i += chain->steps[i].span) {
        const feed_step *step = &chain->steps[i];
        work->last_step = times && i + step->span == chain->count;
        work->culprit = NULL;
        int status = step->transform->def->apply(step, row, work);
        if (status < 0) {
            feed_error_place("%s", work->culprit ? work->culprit : step->transform->name);
            work->culprit = NULL;
            if (status == FEED_ERR_BAD_ROW)
                name_inputs(chain, i, work);
        }
        if (timed) {
            int64_t after = feed_now() - work->starting;
            times[i] += (after - before) * work->timed_rows;
            before = after;
        }
        if (status)
            return status;
    }
    return FEED_OK;
}
