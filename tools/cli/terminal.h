/* Taking over the terminal for a live view, and giving it back on every way out: a normal end, a
 * signal that kills, and Ctrl-Z. */
#ifndef FEED_TOOLS_TERMINAL_H
#define FEED_TOOLS_TERMINAL_H

#include <stdbool.h>

enum { KEY_NONE = -1, KEY_UP = 256, KEY_DOWN, KEY_RIGHT, KEY_LEFT };

/* True if standard error is a terminal that can be drawn on, with this process in the foreground.
 */
bool terminal_is_ours(void);
int terminal_lines(void);

/* Hides the cursor and reads keys as they are typed. Both can be called twice. */
void terminal_take(void);
void terminal_release(void);

/* True once after the process was suspended, when what was drawn has scrolled away. */
bool terminal_was_suspended(void);

/* A key that was typed, without waiting. */
int terminal_key(void);

/* For a signal handler: releases the terminal, and lets the signal end the process. */
void terminal_die(int signal);

#endif
