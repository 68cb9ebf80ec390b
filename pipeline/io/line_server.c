/* The server's side of line_socket.h. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/system.h"
#include "pipeline/io/line_socket.h"

enum {
    MOST_CLIENTS = 8, /* a further one takes the place of the oldest */
    REQUEST_LIMIT = 4096,
    REST_MS = 5, /* after each round, so that clients that never pause get little of a core */
};

enum { STOP, LISTENER, FIRST_CLIENT, SOCKETS = FIRST_CLIENT + MOST_CLIENTS };

typedef struct {
    char request[REQUEST_LIMIT];
    char *answer;
    size_t received, sent, answer_size;
    size_t number; /* of its coming, or 0 for none */
} client;

static struct {
    pthread_mutex_t lock; /* held while a descriptor is opened or closed, and across a fork */
    bool open;
    struct pollfd sockets[SOCKETS];

    client clients[MOST_CLIENTS];
    size_t accepted;
    feed_line_answer answer;
    struct sockaddr_un address;
    pthread_t thread;
} server = {PTHREAD_MUTEX_INITIALIZER};

static void lock_sockets(void)
{
    pthread_mutex_lock(&server.lock);
}

static void unlock_sockets(void)
{
    pthread_mutex_unlock(&server.lock);
}

/* With the lock, which it lets go of. */
static void close_sockets(void)
{
    for (size_t i = 0; server.open && i < SOCKETS; i++)
        if (server.sockets[i].fd >= 0)
            close(server.sockets[i].fd);
    server.open = false;
    unlock_sockets();
}

static void watch_forks(void)
{
    pthread_atfork(lock_sockets, unlock_sockets, close_sockets);
}

static void hang_up(size_t index)
{
    struct pollfd *socket = &server.sockets[FIRST_CLIENT + index];
    lock_sockets();
    if (socket->fd >= 0)
        close(socket->fd);
    *socket = (struct pollfd){-1};
    unlock_sockets();
    free(server.clients[index].answer);
    server.clients[index].answer = NULL;
    server.clients[index].received = server.clients[index].sent = server.clients[index].number = 0;
}

static void accept_client(void)
{
    size_t index = 0;
    for (size_t i = 1; i < MOST_CLIENTS; i++)
        index = server.clients[i].number < server.clients[index].number ? i : index;
    hang_up(index);
    server.clients[index].number = ++server.accepted;
    lock_sockets();
    int socket = accept4(server.sockets[LISTENER].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    server.sockets[FIRST_CLIENT + index] = (struct pollfd){socket, POLLIN};
    unlock_sockets();
    if (!feed_line_is_own_user(socket))
        hang_up(index);
}

/* False once there is no more to do for it. */
static bool serve_client(client *own, struct pollfd *socket)
{
    if (socket->revents & POLLHUP) /* it has given up, and takes its request to have failed */
        return false;
    if (!own->answer) {
        ssize_t got =
            recv(socket->fd, own->request + own->received, REQUEST_LIMIT - own->received, 0);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        const char *end = memchr(own->request, '\n', own->received += (size_t)got);
        if (!end)
            return own->received < REQUEST_LIMIT;
        if (!(own->answer = server.answer(own->request, (size_t)(end - own->request))))
            return false;
        own->answer_size = strlen(own->answer) + 1;
        own->answer[own->answer_size - 1] = '\n';
        socket->events = POLLOUT;
    }
    ssize_t put =
        send(socket->fd, own->answer + own->sent, own->answer_size - own->sent, MSG_NOSIGNAL);
    return put < 0 ? errno == EAGAIN : (own->sent += (size_t)put) < own->answer_size;
}

static void *serve(void *unused)
{
    struct pollfd *sockets = server.sockets;
    while (poll(sockets, SOCKETS, -1), !sockets[STOP].revents) {
        int64_t began = feed_now();
        for (size_t i = 0; i < MOST_CLIENTS; i++)
            if (sockets[FIRST_CLIENT + i].revents &&
                !serve_client(&server.clients[i], &sockets[FIRST_CLIENT + i]))
                hang_up(i);
        if (sockets[LISTENER].revents)
            accept_client();
        poll(&sockets[STOP], 1,
             REST_MS + (int)FEED_MIN(20 * (feed_now() - began) / FEED_MILLISECOND, 200));
    }
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        hang_up(i);
    return NULL;
}

/* It listens before it has its name, since one that refuses is taken for a dead process's. */
static int open_sockets(void)
{
    struct sockaddr_un draft;
    int status = feed_line_address(".", getpid(), &draft);
    if (status || (status = feed_line_address("", getpid(), &server.address)))
        return status;
    lock_sockets();
    for (size_t i = 0; i < SOCKETS; i++)
        server.sockets[i] = (struct pollfd){-1, POLLIN};
    memset(server.clients, 0, sizeof server.clients);
    int stop = server.sockets[STOP].fd = eventfd(0, EFD_CLOEXEC);
    int listener = server.sockets[LISTENER].fd =
        socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    server.open = true;
    unlock_sockets();
    if (stop < 0 || listener < 0 || (unlink(draft.sun_path) && errno != ENOENT) ||
        bind(listener, (struct sockaddr *)&draft, sizeof draft) || chmod(draft.sun_path, 0600) ||
        listen(listener, 64) || rename(draft.sun_path, server.address.sun_path))
        return feed_fail_errno(errno, "cannot listen on %s", server.address.sun_path);
    return FEED_OK;
}

int feed_line_server_start(feed_line_answer answer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    server.answer = answer;
    int64_t *others;
    int status = feed_line_servers(&others, &(size_t){0});
    if (status)
        return status;
    free(others);
    if (!(status = open_sockets()) &&
        (status = feed_thread_start(&server.thread, "control", serve, NULL)))
        unlink(server.address.sun_path);
    if (status) {
        lock_sockets();
        close_sockets();
    }
    return status;
}

void feed_line_server_stop(void)
{
    unlink(server.address.sun_path);
    eventfd_write(server.sockets[STOP].fd, 1);
    pthread_join(server.thread, NULL);
    lock_sockets();
    close_sockets();
}
