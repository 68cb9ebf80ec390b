#include "pipeline/loader/roster.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static feed_loader *first;

static void forget_parents(void)
{
    pthread_mutex_init(&lock, NULL);
    first = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents);
}

static feed_loader **link_to(const feed_loader *loader)
{
    feed_loader **link = &first;
    while (*link && *link != loader)
        link = &(*link)->next_running;
    return link;
}

void feed_roster_join(feed_loader *loader)
{
    pthread_mutex_lock(&lock);
    *link_to(loader) = loader;
    pthread_mutex_unlock(&lock);
}

void feed_roster_leave(feed_loader *loader)
{
    pthread_mutex_lock(&lock);
    feed_loader **link = link_to(loader);
    *link = *link ? loader->next_running : NULL;
    loader->next_running = NULL;
    pthread_mutex_unlock(&lock);
}

int feed_roster_visit(int (*visit)(feed_loader *loader, void *user), void *user)
{
    int status = FEED_OK;
    pthread_mutex_lock(&lock);
    for (feed_loader *loader = first; !status && loader; loader = loader->next_running)
        status = visit(loader, user);
    pthread_mutex_unlock(&lock);
    return status;
}
