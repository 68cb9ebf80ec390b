/* The feedline command: chooses the subcommand and runs it. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "terminal.h"

#define COMMAND(name) extern const cli_command cli_command_##name;
#include "commands.inc"
#undef COMMAND

#define COMMAND(name) &cli_command_##name,
const cli_command *const cli_commands[] = {
#include "commands.inc" // NOLINT(readability-duplicate-include)
    NULL};

static atomic_bool interrupted; /* which has no lock, so a handler may set it */

static void note_interrupt(int signal)
{
    if (interrupted)
        terminal_die(signal);
    interrupted = true;
}

bool cli_interrupted(void)
{
    return interrupted;
}

static void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
}

static bool asks_for_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static int run_command(const char *name, int count, char **words)
{
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (strcmp((*command)->name, name) != 0)
            continue;
        for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
            if (asks_for_help(words[i])) {
                cli_print_usage(*command, stdout);
                return EXIT_DONE;
            }
        }
        static cli_arguments arguments;
        int status = cli_parse(*command, count, words, &arguments);
        return status ? status : (*command)->run(&arguments);
    }
    return cli_complain(EXIT_USAGE, "there is no command '%s'; feedline --help lists them", name);
}

static void print_commands(FILE *to)
{
    fputs("feedline turns files into training batches.\n\nUsage: feedline COMMAND ...\n\n", to);
    for (const cli_command *const *command = cli_commands; *command; command++)
        fprintf(to, "  %s %-*s %s\n", (*command)->name, 28 - (int)strlen((*command)->name),
                (*command)->operands, (*command)->summary);
    fputs("\nDATA is a file, folder, zip archive, pattern or URL, read as its extension says.\n"
          "feedline COMMAND --help gives its flags, and feedline --version the version.\n",
          to);
}

int main(int count, char **words)
{
    int status = EXIT_DONE;
    catch_interrupts();
    setenv("FEEDLINE_CONTROL", "1", 0);
    if (count < 2) {
        print_commands(stderr);
        status = EXIT_USAGE;
    } else if (asks_for_help(words[1])) {
        print_commands(stdout);
    } else if (!strcmp(words[1], "--version")) {
        printf("feedline %s\n", feed_version());
    } else {
        status = run_command(words[1], count - 2, words + 2);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        status = cli_complain(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
