/* Stands between clients and a server on loopback, and holds each request back for a while.
 *
 *     relay PORT MILLISECONDS
 *
 * It prints the port that it listens on, and runs until it is killed.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { AT_ONCE = 1 << 20 };

static struct sockaddr_in server_address;
static struct timespec delay;

/* Through a pipe, so that the bytes are not copied. */
static bool pass_on(int from, const int pipe_ends[2], int to)
{
    ssize_t left = splice(from, NULL, pipe_ends[1], NULL, AT_ONCE, 0), put = left;
    while (left > 0 && (put = splice(pipe_ends[0], NULL, to, NULL, (size_t)left, 0)) > 0)
        left -= put;
    return put > 0;
}

static void *relay(void *argument)
{
    int client = *(int *)argument, server = socket(AF_INET, SOCK_STREAM, 0), ends[2] = {-1, -1};
    free(argument);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bool open =
        !connect(server, (struct sockaddr *)&server_address, sizeof server_address) && !pipe(ends);
    fcntl(ends[0], F_SETPIPE_SZ, AT_ONCE);
    struct pollfd sides[] = {{client, POLLIN}, {server, POLLIN}};
    while (open && poll(sides, 2, -1) > 0) {
        if (sides[0].revents && delay.tv_nsec)
            nanosleep(&delay, NULL);
        open = sides[0].revents ? pass_on(client, ends, server) : pass_on(server, ends, client);
    }
    close(client);
    close(server);
    close(ends[0]);
    close(ends[1]);
    return NULL;
}

int main(int count, char **words)
{
    if (count != 3) {
        fputs("usage: relay PORT MILLISECONDS\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in own = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server_address = own;
    server_address.sin_port = htons((uint16_t)strtol(words[1], NULL, 10));
    delay.tv_nsec = strtol(words[2], NULL, 10) * 1000000;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&own, sizeof own) || listen(listener, 1024) ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}))
        return 1;
    printf("%d\n", ntohs(own.sin_port));
    fflush(stdout);
    for (int *client; (client = malloc(sizeof *client));) {
        pthread_t thread;
        if ((*client = accept(listener, NULL, NULL)) < 0 ||
            pthread_create(&thread, NULL, relay, client)) {
            free(client);
            return 1;
        }
        pthread_detach(thread);
    }
    return 1;
}
