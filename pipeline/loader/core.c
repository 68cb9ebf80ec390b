#include "pipeline/loader/core.h"

int feed_loader_check(const feed_loader *loader)
{
    if (!loader)
        return feed_fail(FEED_ERR_INVALID, "the loader is NULL");
    if (loader->generation != feed_fork_generation())
        return feed_fail(FEED_ERR_FORKED, "this loader was opened before a fork, and its threads "
                                          "stayed in the parent; open a new one in this process");
    return FEED_OK;
}

int feed_loader_acquire(feed_loader *loader, int64_t deadline)
{
    int status = feed_loader_check(loader);
    if (status)
        return status;
    pthread_mutex_lock(&loader->lock);
    if (feed_worker_pool_thread_of(&loader->run) ||
        (loader->acquired && pthread_equal(loader->owner, pthread_self())))
        status = feed_fail(FEED_ERR_STATE, "a loader's own callback cannot read, move or close it; "
                                           "return a failure or cancel it to stop the run");
    while (!status && loader->acquired)
        if (!feed_cond_wait_until(&loader->released, &loader->lock, deadline))
            status = feed_fail(FEED_ERR_TIMEOUT, "another thread is reading from the loader");
    if (!status) {
        loader->acquired = true;
        loader->owner = pthread_self();
    }
    pthread_mutex_unlock(&loader->lock);
    return status;
}

void feed_loader_release(feed_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    loader->acquired = false;
    pthread_cond_broadcast(&loader->released);
    pthread_mutex_unlock(&loader->lock);
}
