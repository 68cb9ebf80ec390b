/* A subcommand's flags and operands, and its usage text. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { FIRST_FLAG = 256 }; /* getopt's code for flag 0 */

void cli_print_usage(const cli_command *command, FILE *to)
{
    fprintf(to, "Usage: feedline %s %s%s\n\n%s\n", command->name, command->operands,
            command->flags ? " [FLAGS]" : "", command->summary);
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++) {
        char form[64], letter[] = {'-', flag->letter, ',', ' ', '\0'};
        snprintf(form, sizeof form, "%s--%s %s", flag->letter ? letter : "", flag->name,
                 flag->value ? flag->value : "");
        fprintf(to, "%s  %-22s %s\n", flag == command->flags ? "\n" : "", form, flag->help);
    }
}

static int refuse(const cli_command *command, const char *problem, const char *word)
{
    return cli_complain(EXIT_USAGE, "%s%s; see feedline %s --help", problem, word, command->name);
}

static int take_operands(const cli_command *command, int count, char **words,
                         cli_arguments *arguments)
{
    int most = *command->operands != '\0', optional = 0;
    for (const char *at = command->operands; *at; at++) {
        most += *at == ' ';
        optional += *at == '[';
    }
    if (count > most)
        return refuse(command,
                      strstr(command->operands, "DATA")
                          ? "a pattern needs quotes, or there is one argument too many: "
                          : "one argument too many: ",
                      words[most]);
    if (count < most - optional)
        return refuse(command, "this command needs ", command->operands);
    memcpy(arguments->operands, words, (size_t)count * sizeof *words);
    return EXIT_DONE;
}

int cli_parse(const cli_command *command, int count, char **words, cli_arguments *arguments)
{
    struct option options[CLI_MAX_FLAGS + 1] = {0};
    char letters[2 * CLI_MAX_FLAGS + 2] = ":", *letter = letters + 1;
    int flag_count = 0, repeats[CLI_MAX_FLAGS] = {0};
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++, flag_count++) {
        options[flag_count] =
            (struct option){flag->name, flag->value != NULL, NULL,
                            flag->letter ? flag->letter : FIRST_FLAG + flag_count};
        if (flag->letter)
            *letter++ = flag->letter;
        if (flag->letter && flag->value)
            *letter++ = ':';
    }

    arguments->command = command;
    words--; /* getopt skips the first word, which is the command's name */
    for (int code; (code = getopt_long(count + 1, words, letters, options, NULL)) != -1;) {
        int index = 0;
        while (index < flag_count && options[index].val != code)
            index++;
        if (index == flag_count)
            return refuse(command, code == ':' ? "a value must follow " : "there is no flag ",
                          words[optind - 1]);
        if (repeats[index] == CLI_MAX_REPEATS)
            return refuse(command, "given too often: --", options[index].name);
        arguments->values[index][repeats[index]++] = optarg ? optarg : "";
    }
    return take_operands(command, count + 1 - optind, words + optind, arguments);
}

const char *const *cli_values(const cli_arguments *arguments, const char *flag)
{
    static const char *const none[] = {NULL};
    const cli_flag *flags = arguments->command->flags;
    for (size_t i = 0; flags && flags[i].name; i++)
        if (!strcmp(flags[i].name, flag))
            return arguments->values[i];
    return none;
}

const char *cli_value(const cli_arguments *arguments, const char *flag)
{
    const char *last = NULL;
    for (const char *const *value = cli_values(arguments, flag); *value; value++)
        last = *value;
    return last;
}

int cli_number(const cli_arguments *arguments, const char *flag, int64_t least, int64_t *number)
{
    const char *text = cli_value(arguments, flag);
    if (!text)
        return EXIT_DONE;
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end == text || *end || errno || *number < least)
        return cli_complain(EXIT_USAGE, "--%s takes a whole number from %" PRId64 " up, not '%s'",
                            flag, least, text);
    return EXIT_DONE;
}
