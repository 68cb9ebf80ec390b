#include "terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* Signal handlers use these, and only calls that are safe in one. */
static struct termios usual;
static volatile sig_atomic_t taken, reads_keys, suspended;

static void put(const char *codes)
{
    if (write(STDERR_FILENO, codes, strlen(codes)) < 0)
        return; /* the terminal is gone, and so is the need */
}

bool terminal_is_ours(void)
{
    const char *kind = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (kind && !strcmp(kind, "dumb")))
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

int terminal_lines(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : 24;
}

void terminal_release(void)
{
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    if (taken)
        put("\033[?25h\033[?7h");
    taken = reads_keys = false;
}

void terminal_die(int signal)
{
    terminal_release();
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
}

static void suspend(int signal)
{
    int saved_errno = errno;
    terminal_release();
    suspended = true;
    raise(SIGSTOP);
    errno = saved_errno;
}

static void catch_signal(int signal, void (*handler)(int))
{
    struct sigaction before;
    if (sigaction(signal, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void terminal_take(void)
{
    static const int fatal[] = {SIGQUIT, SIGPIPE, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,
                                SIGILL,  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
    if (taken)
        return;
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        catch_signal(fatal[i], terminal_die);
    catch_signal(SIGTSTP, suspend);
    taken = true;
    put("\033[?25l\033[?7l");
    if (tcgetattr(STDIN_FILENO, &usual) != 0)
        return;
    struct termios keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
    reads_keys = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
}

bool terminal_was_suspended(void)
{
    bool was = suspended;
    suspended = false;
    return was;
}

static int read_byte(void)
{
    unsigned char byte;
    return reads_keys && read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_NONE;
}

int terminal_key(void)
{
    int key = read_byte();
    if (key != '\033')
        return key;
    int bracket = read_byte(), letter = bracket == '[' || bracket == 'O' ? read_byte() : KEY_NONE;
    return letter >= 'A' && letter <= 'D' ? KEY_UP + letter - 'A' : key;
}
