/* From a command's flags to the options of a writer. */
#include "cli.h"

#include <string.h>

/* An option that is true unless it is given has the flag --no-NAME. */
static int write_option(const cli_arguments *arguments, const feed_option *option, FILE *to)
{
    char flag[64];
    bool is_on = option->type == FEED_OPT_BOOL && option->def && !strcmp(option->def, "true");
    const char *truth = is_on ? "false" : "true";
    snprintf(flag, sizeof flag, "%s%s", is_on ? "no-" : "", option->name);
    for (char *letter = flag; *letter; letter++)
        if (*letter == '_')
            *letter = '-';
    const char *const *values = cli_values(arguments, flag);
    for (size_t i = 0; values[i]; i++) {
        char *quoted;
        int status = feed_option_quote(option->type == FEED_OPT_BOOL ? truth : values[i], &quoted);
        if (status)
            return status;
        bool is_list = option->type == FEED_OPT_TEXTS || option->type == FEED_OPT_PAIRS;
        const char *value = option->type == FEED_OPT_PAIRS ? values[i] : quoted;
        if (i && is_list)
            fprintf(to, ",%s", value);
        else if (is_list || !values[i + 1])
            fprintf(to, " | %s=%s", option->name, value);
        feed_free(quoted);
    }
    return FEED_OK;
}

int cli_writer_options(const cli_arguments *arguments, const char *name, char **options)
{
    size_t size;
    FILE *text = open_memstream(options, &size);
    if (!text)
        return cli_complain(EXIT_FAILED, "out of memory");
    const feed_entry *writer;
    const feed_option *option;
    int status = feed_catalog_find(FEED_KIND_WRITER, name, &writer);
    for (size_t i = 0; !status && (option = feed_entry_option(writer, i)); i++)
        status = write_option(arguments, option, text);
    return fclose(text) ? cli_complain(EXIT_FAILED, "out of memory") : cli_report(status);
}
