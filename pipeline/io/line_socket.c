/* Where the sockets are, and the client's side. */
#include "pipeline/io/line_socket.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/base/text.h"

#define FOLDER_VARIABLE "FEEDLINE_CONTROL_DIR"

/* Not under TMPDIR or XDG_RUNTIME_DIR, which differ between a scheduler's job and a login. */
int feed_line_address(const char *prefix, int64_t pid, struct sockaddr_un *address)
{
    char usual[32];
    snprintf(usual, sizeof usual, "/tmp/feedline-%u", (unsigned)geteuid());
    const char *folder = getenv(FOLDER_VARIABLE);
    folder = folder && *folder ? folder : usual;
    *address = (struct sockaddr_un){AF_UNIX};
    if (snprintf(address->sun_path, sizeof address->sun_path, "%s/%s%" PRId64, folder, prefix,
                 pid) >= (int)sizeof address->sun_path)
        return feed_fail(FEED_ERR_INVALID, FOLDER_VARIABLE " is too long for a socket's path");
    struct stat facts;
    if ((mkdir(folder, 0700) && errno != EEXIST) || lstat(folder, &facts))
        return feed_fail_errno(
            errno, "cannot make %s for the control socket (see " FOLDER_VARIABLE ")", folder);
    if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || facts.st_mode & 077)
        return feed_fail(FEED_ERR_IO,
                         "%s must be a folder that is this user's alone, to hold the control "
                         "socket; remove it, or name another in " FOLDER_VARIABLE,
                         folder);
    return FEED_OK;
}

bool feed_line_is_own_user(int socket)
{
    struct ucred peer;
    return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
           peer.uid == geteuid();
}

/* A socket, or -1 with errno set. */
static int connect_to(const struct sockaddr_un *address)
{
    int own = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own < 0 || !connect(own, (const struct sockaddr *)address, sizeof *address))
        return own;
    int cause = errno;
    close(own);
    errno = cause;
    return -1;
}

static bool is_listening(const struct sockaddr_un *address)
{
    struct stat facts;
    if (lstat(address->sun_path, &facts) || !S_ISSOCK(facts.st_mode))
        return false;
    int probe = connect_to(address);
    if (probe >= 0)
        close(probe);
    else if (errno == ECONNREFUSED)
        return unlink(address->sun_path), false;
    return true;
}

static int by_number(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

int feed_line_servers(int64_t **pids, size_t *count)
{
    struct sockaddr_un address;
    int status = feed_line_address("", 0, &address);
    if (status)
        return status;
    *strrchr(address.sun_path, '/') = '\0';
    DIR *folder = opendir(address.sun_path);
    if (!folder)
        return feed_fail_errno(errno, "cannot list %s", address.sun_path);
    int64_t *found = NULL;
    size_t capacity = 0, used = 0;
    for (const struct dirent *entry; !status && (entry = readdir(folder));) {
        char *end;
        int64_t pid = strtoll(entry->d_name, &end, 10);
        if (pid > 0 && !*end && !(status = feed_line_address("", pid, &address)) &&
            is_listening(&address) && !(status = FEED_RESERVE(found, capacity, used + 1)))
            found[used++] = pid;
    }
    closedir(folder);
    if (status) {
        free(found);
        return status;
    }
    if (found)
        qsort(found, used, sizeof *found, by_number);
    *pids = found;
    *count = used;
    return FEED_OK;
}

static int read_answer(int socket, int64_t deadline, feed_text *answer)
{
    char block[16 << 10];
    while (!answer->size || answer->data[answer->size - 1] != '\n') {
        int64_t left = FEED_MIN(deadline - feed_now(), FEED_SECOND);
        if (left <= 0)
            return feed_fail(FEED_ERR_TIMEOUT, "it does not answer; is it stopped?");
        poll(&(struct pollfd){socket, POLLIN}, 1, (int)(left / FEED_MILLISECOND) + 1);
        ssize_t got = recv(socket, block, sizeof block, 0);
        if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
            return feed_fail(FEED_ERR_NOT_FOUND, "it has hung up");
        feed_text_append(answer, block, got > 0 ? (size_t)got : 0);
        if (answer->failed)
            return feed_fail_nomem();
    }
    return FEED_OK;
}

int feed_line_ask(int64_t pid, const char *request, int64_t deadline, char **answer)
{
    struct sockaddr_un address;
    int status = feed_line_address("", pid, &address);
    if (status)
        return status;
    int own = connect_to(&address);
    if (own < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return feed_fail(FEED_ERR_NOT_FOUND,
                         "process %" PRId64 " of this user has no running loader that listens; a "
                         "program needs control: true, or FEEDLINE_CONTROL=1",
                         pid);
    struct iovec parts[] = {{(void *)request, strlen(request)}, {"\n", 1}};
    feed_text text = {0};
    if (own < 0 ||
        sendmsg(own, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) < 0)
        status = feed_fail_errno(errno, "cannot ask it");
    else
        status = read_answer(own, deadline, &text);
    if (own >= 0)
        close(own);
    if (!status)
        return feed_text_finish(&text, answer);
    feed_text_free(&text);
    return status;
}
