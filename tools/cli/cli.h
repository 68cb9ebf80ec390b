/* The feedline command: what its subcommands share. It uses the public headers alone. */
#ifndef FEED_TOOLS_CLI_H
#define FEED_TOOLS_CLI_H

#include <stdio.h>

#include <feedline.h>

#define CLI_PRINTF(string, first) __attribute__((format(printf, string, first)))

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };
enum { CLI_MAX_FLAGS = 16, CLI_MAX_OPERANDS = 2, CLI_MAX_REPEATS = 64 };

/* One row of a command's table of flags, which also gives its help. */
typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what stands for its value in the help; NULL for a switch */
    const char *help;
    char letter; /* a short form, or 0 */
} cli_flag;

typedef struct cli_command cli_command;

typedef struct {
    const cli_command *command;
    const char *operands[CLI_MAX_OPERANDS];
    const char *values[CLI_MAX_FLAGS][CLI_MAX_REPEATS + 1]; /* each ends with NULL */
} cli_arguments;

struct cli_command {
    const char *name;
    const char
        *operands; /* as in the help: "SPEC WEIGHTS", or "[NAME]" for one that may be absent */
    const char *summary;
    const cli_flag *flags;                      /* ends with {0} */
    int (*run)(const cli_arguments *arguments); /* returns the exit status */
    bool decodes_images; /* when it is given image files in place of a spec */
};

/* All commands, ending with NULL. */
extern const cli_command *const cli_commands[];

/* Returns EXIT_DONE, or EXIT_USAGE after printing why. */
int cli_parse(const cli_command *command, int count, char **words, cli_arguments *arguments);
void cli_print_usage(const cli_command *command, FILE *to);

/* Every value that a flag was given, ending with NULL; and the last of them, or NULL. A switch that
 * is on has the value "". */
const char *const *cli_values(const cli_arguments *arguments, const char *flag);
const char *cli_value(const cli_arguments *arguments, const char *flag);

/* Reads a flag as a whole number of at least `least`, and leaves *number alone if it is absent.
 * Returns as cli_parse() does. */
int cli_number(const cli_arguments *arguments, const char *flag, int64_t least, int64_t *number);
int cli_check_seed(const cli_arguments *arguments);

/* "8", "auto" or "prepare=8". The stage is "" for all. Reading returns as cli_parse() does. */
typedef struct {
    char stage[256];
    int count;
} cli_workers;

int cli_read_workers(const char *setting, cli_workers *out);

/* Prints "feedline: ..." to standard error, with control characters escaped, and returns `status`.
 */
int cli_complain(int status, const char *format, ...) CLI_PRINTF(2, 3);

/* Text that is safe in a terminal and valid in JSON. It lasts until the next call into the library.
 */
const char *cli_printable(const char *text);

/* Prints a JSON value on one line and releases it. NULL stands for one that could not be made.
 * Returns an exit status. */
struct json_t;
int cli_print_json(struct json_t *value);

/* Null where JSON has no such number. */
struct json_t *cli_json_real(double value);

/* Prints the library's message for a failure and returns the exit status that it calls for, or
 * EXIT_DONE for a status that is no failure. */
int cli_report(int status);

/* Ctrl-C and SIGTERM only set a flag, which commands look at. A second one ends the process. */
bool cli_interrupted(void);

/* feed_loader_next() without a timeout, but FEED_ERR_CANCELLED once the user has interrupted. */
int cli_next(feed_loader *loader, feed_row **batch);

/* Reads the first operand: a spec, or a file, folder, archive or pattern of data, for which it
 * makes one. Returns an exit status. */
int cli_read_input(const cli_arguments *arguments, feed_spec **spec);

/* True for a folder, and for a file with the name of data and no spec in it. A .json file does not
 * count, since it may be a spec with a mistake. */
bool cli_is_data(const char *path);

/* Opens the loader of the first operand, with `options` over the spec's own, and
 * then --seed and --workers if the command has those flags. Returns an exit status. */
int cli_open_loader(const cli_arguments *arguments, const char *options, feed_loader **loader);

/* The flags that are named as a writer's options, as an options string for free(). Returns an exit
 * status. */
int cli_writer_options(const cli_arguments *arguments, const char *name, char **options);

/* Seconds on the monotonic clock. */
double cli_seconds(void);

/* A progress bar on standard error, if that is a terminal. It starts as zeros. */
typedef struct {
    double began, drawn;
} cli_progress;

/* Redraws at most ten times a second. Where `total` is unknown or endless it shows a count. */
void cli_progress_show(cli_progress *bar, const char *label, int64_t done, int64_t total,
                       const char *note);

/* From now until cli_stop_watching(), a source that takes long to build shows a bar, and gives way
 * to Ctrl-C. */
void cli_watch_building(cli_progress *bar);
void cli_stop_watching(cli_progress *bar);

/* Wipes the bar, and makes it ready for the next task. */
void cli_progress_clear(cli_progress *bar);

#endif
