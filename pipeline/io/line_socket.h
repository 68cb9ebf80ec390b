/* Unix sockets on which a process answers one line with one line. They lie in a folder that only
 * their user can enter, and are named by the process's id. */
#ifndef FEED_PIPELINE_IO_LINE_SOCKET_H
#define FEED_PIPELINE_IO_LINE_SOCKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives a new string for free(), or NULL to hang up. */
typedef char *(*feed_line_answer)(const char *request, size_t size);

/* Starts and ends this process's server, which has a thread of its own. The caller has them take
 * turns. No client can make that thread wait, and the child of a fork has none of its sockets. */
int feed_line_server_start(feed_line_answer answer);
void feed_line_server_stop(void);

/* The ids of the processes that listen, in a new array for free(). It removes the sockets that
 * killed processes have left. */
int feed_line_servers(int64_t **pids, size_t *count);

/* The answer is a new string for free(). FEED_ERR_NOT_FOUND if that process does not listen. */
int feed_line_ask(int64_t pid, const char *request, int64_t deadline, char **answer);

/* For the two sides: the path of a process's socket, in a folder that is checked to be safe. */
struct sockaddr_un;
int feed_line_address(const char *prefix, int64_t pid, struct sockaddr_un *address);

/* False for a socket whose other end is another user's. */
bool feed_line_is_own_user(int socket);

#endif
