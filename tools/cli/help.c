/* feedline help: the catalog, or one entry's options, for a terminal or as the reference page. */
#include <string.h>

#include "cli.h"

enum { WIDTH = 100, NAME_WIDTH = 26 };

static const cli_flag help_flags[] = {
    {"markdown", NULL, "print the whole reference, as Markdown"},
    {0},
};

static const char *const headings[] = {"Sources",  "Operators", "Transforms", "Loader",
                                       "Layers",   "Losses",    "Optimizers", "Schedules",
                                       "Training", "Writers"};
_Static_assert(sizeof headings / sizeof *headings == FEED_KIND_WRITER + 1, "one for each kind");

/* Prints words from column `at` on, wrapped to begin there again. */
static void print_wrapped(const char *text, int at)
{
    for (int column = at; *text;) {
        int length = (int)strcspn(text, " ");
        if (column > at && column + 1 + length > WIDTH)
            column = printf("\n%*s", at, "") - 1;
        column += printf("%s%.*s", column > at ? " " : "", length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void write_type(const feed_option *option, FILE *to)
{
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        fprintf(to, "%s%s", !i ? "" : option->choices[i + 1] ? ", " : " or ", option->choices[i]);
    if (!option->choices)
        fputs(feed_option_type_name(option->type), to);
    if (option->max_items)
        fprintf(to, " (%s%d)", option->min_items == option->max_items ? "" : "up to ",
                option->max_items);
    if (option->min != option->max && option->min > -1e12)
        fprintf(to, " from %.12g", option->min);
    if (option->min != option->max && option->max < 1e12)
        fprintf(to, " to %.12g", option->max);
    if (option->keyword)
        fprintf(to, ", or %s", option->keyword);
}

static const char *parts_of(const feed_entry *entry)
{
    return entry->takes == FEED_TAKES_INPUTS    ? " Its datasets go in inputs."
           : entry->takes == FEED_TAKES_PROGRAM ? " It is made from C or Python, not in a spec."
                                                : "";
}

static void print_entry(const feed_entry *entry)
{
    char text[1024] = "";
    printf("%s (%s)\n\n", entry->name, feed_kind_name(entry->kind));
    snprintf(text, sizeof text, "%s%s", entry->summary, parts_of(entry));
    print_wrapped(text, 0);
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(entry, i)); i++) {
        FILE *line = fmemopen(text, sizeof text - 1, "w");
        if (!line)
            return;
        fprintf(line, "%s [", option->help);
        write_type(option, line);
        fprintf(line, "%s%s]",
                option->required ? "; required"
                : option->def    ? "; default "
                                 : "",
                option->def ? option->def : "");
        fclose(line);
        printf("%s  %-*s", i ? "" : "\n", NAME_WIDTH - 2, option->name);
        print_wrapped(text, NAME_WIDTH);
    }
}

/* Prints text so that Markdown shows it as it is, also in a table. */
static void print_escaped(const char *text)
{
    for (; *text; text++) {
        if (*text == '<')
            fputs("&lt;", stdout); /* not every dialect lets a backslash escape it */
        else
            printf(strchr("|*", *text) ? "\\%c" : "%c", *text);
    }
}

static void print_section(const feed_entry *entry)
{
    printf("\n### %s\n\n", entry->name);
    print_escaped(entry->summary);
    puts(parts_of(entry));
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(entry, i)); i++) {
        printf("%s| `%s` | ",
               i ? "" : "\n| Option | Type | Default | |\n| --- | --- | --- | --- |\n",
               option->name);
        write_type(option, stdout);
        printf(option->def ? " | `%s` | " : " | %s | ", option->def        ? option->def
                                                        : option->required ? "required"
                                                                           : "");
        print_escaped(option->help);
        puts(" |");
    }
}

static void print_line(const feed_entry *entry)
{
    printf("  %-*s", NAME_WIDTH - 2, entry->name);
    print_wrapped(entry->summary, NAME_WIDTH);
}

static void print_catalog(const char *heading_format, void (*print)(const feed_entry *))
{
    for (size_t kind = 0; kind < sizeof headings / sizeof *headings; kind++) {
        const feed_entry *entry;
        for (size_t i = 0, found = 0; (entry = feed_catalog_entry(i)); i++) {
            if (entry->kind != (feed_kind)kind)
                continue;
            if (!found++)
                printf(heading_format, headings[kind]);
            print(entry);
        }
    }
}

/* Names are scoped by kind, so one name may have several entries, and a command too. */
static int print_named(const char *name)
{
    int found = 0;
    const feed_entry *entry;
    for (size_t i = 0; (entry = feed_catalog_entry(i)); i++) {
        if (!strcmp(entry->name, name)) {
            fputs(found++ ? "\n" : "", stdout);
            print_entry(entry);
        }
    }
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (!strcmp((*command)->name, name)) {
            fputs(found++ ? "\n" : "", stdout);
            cli_print_usage(*command, stdout);
        }
    }
    return found ? EXIT_DONE : cli_report(feed_catalog_find(FEED_KIND_ANY, name, &entry));
}

static int help(const cli_arguments *arguments)
{
    if (arguments->operands[0])
        return print_named(arguments->operands[0]);
    if (cli_value(arguments, "markdown")) {
        puts("# Reference\n\nEvery built-in entry, with its options. The first option may be given "
             "by position. This page is\nwritten from the option tables.");
        print_catalog("\n## %s\n", print_section);
        return EXIT_DONE;
    }
    puts("feedline help NAME gives an entry's options, and feedline --help the commands.");
    print_catalog("\n%s\n", print_line);
    return EXIT_DONE;
}

const cli_command cli_command_help = {
    "help", "[NAME]", "Lists the catalog, or one entry's options.", help_flags, help};
