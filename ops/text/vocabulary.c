/* Counts the vocabulary of a dataset, and writes the file that `lookup` reads. */
#include <stdlib.h>
#include <string.h>

#include <feedline/vocabulary.h>

#include "ops/text/column.h"
#include "ops/text/table.h"
#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/output.h"
#include "pipeline/io/file.h"
#include "pipeline/io/new_file.h"
#include "pipeline/io/path.h"
#include "pipeline/loader/loader.h"

typedef struct {
    const char *column;
    bool words;
    int64_t min_count, max_size;
    feed_texts reserved;
} vocabulary_opts;

static const feed_option vocabulary_options[] = {
    {FEED_OPTION(vocabulary_opts, column, TEXT, "the column to count"), .def = "text"},
    {FEED_OPTION(vocabulary_opts, words, BOOL,
                 "count the words between white space, not whole texts"),
     .def = "false"},
    {FEED_OPTION(vocabulary_opts, min_count, INT, "leave out what is rarer"), .def = "1", .min = 1,
     .max = FEED_MANY},
    {FEED_OPTION(vocabulary_opts, max_size, INT, "entries at most, the reserved ones among them"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(vocabulary_opts, reserved, TEXTS, "entries that come first, such as <unk>")},
    {0},
};

const feed_entry feed_writer_vocabulary = {
    FEED_KIND_WRITER, "vocabulary",
    "Counts a column's texts or words into a file for lookup, the commonest first.",
    .options = vocabulary_options, .options_size = sizeof(vocabulary_opts)};

typedef struct {
    int64_t count;
    const feed_table_entry *entry; /* once the table has stopped growing */
} tally;

typedef struct {
    feed_table table; /* to places in `tallies` */
    tally *tallies;
    size_t capacity;
    const vocabulary_opts *opts;
} text_counts;

static int count_text(text_counts *found, feed_slice text)
{
    size_t size = feed_slice_size(text);
    if (!size)
        return FEED_OK;
    feed_table_entry *entry;
    int status = feed_table_enter(&found->table, text.at, size, &entry);
    if (status)
        return status;
    if (entry->value == FEED_ABSENT) {
        if (memchr(text.at, '\n', size) || memchr(text.at, '\r', size) ||
            memchr(text.at, '\0', size) || feed_utf8_valid_prefix(text.at, size) < size)
            return feed_fail(FEED_ERR_DATA,
                             "'%.*s' cannot be a line of a text file; set words, or clean it "
                             "with normalize_text",
                             (int)FEED_MIN(size, 80), text.at);
        if (FEED_RESERVE(found->tallies, found->capacity, found->table.count))
            return FEED_ERR_NOMEM;
        entry->value = (uint32_t)found->table.count - 1;
    }
    found->tallies[entry->value].count++;
    return FEED_OK;
}

static int count_row(const feed_row *row, void *user)
{
    text_counts *found = user;
    const vocabulary_opts *opts = found->opts;
    static const char name[] = FEED_EMPTY_ENTRY;
    const feed_slice empty = {name, name + strlen(name)};
    const feed_value *texts;
    int status = feed_row_strings(row, opts->column, &texts);
    for (size_t i = 0; !status && i < feed_value_count(texts); i++) {
        feed_slice rest = feed_value_slice(texts, i);
        if (!opts->words)
            status = count_text(found, feed_slice_size(rest) ? rest : empty);
        while (opts->words && !status && feed_slice_size(rest))
            status = count_text(found, feed_slice_cut_word(&rest));
    }
    return status;
}

static int count_reserved(text_counts *found, const vocabulary_opts *opts)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < opts->reserved.count; i++) {
        const char *name = opts->reserved.items[i];
        status = count_text(found, (feed_slice){name, name + strlen(name)});
        if (!status && found->table.count != i + 1)
            status = feed_fail(FEED_ERR_INVALID, "reserved: '%s' is empty or given twice", name);
    }
    return status;
}

/* Ties go by the bytes, so that the order of the rows does not matter. */
static int commonest_first(const void *first, const void *second)
{
    const tally *a = first, *b = second;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    int order = memcmp(a->entry->key, b->entry->key, FEED_MIN(a->entry->size, b->entry->size));
    return order ? order : a->entry->size < b->entry->size ? -1 : 1;
}

/* Sorts the tallies, and gives the number of those that are kept. */
static size_t rank(text_counts *found, const vocabulary_opts *opts)
{
    size_t count = found->table.count, kept = opts->reserved.count;
    for (const feed_table_entry *entry = NULL; (entry = feed_table_next(&found->table, entry));)
        found->tallies[entry->value].entry = entry;
    qsort(found->tallies + kept, count - kept, sizeof(tally), commonest_first);
    while (kept < count && found->tallies[kept].count >= opts->min_count &&
           (opts->max_size == FEED_UNSET || kept < (size_t)opts->max_size))
        kept++;
    return kept;
}

static int write_lines(const tally *tallies, size_t count, const char *path)
{
    static const char mark[] = "\xef\xbb\xbf"; /* of which a reader passes over the first */
    feed_text lines = {0};
    if (tallies->entry->size >= strlen(mark) && !memcmp(tallies->entry->key, mark, strlen(mark)))
        feed_text_add(&lines, "%s", mark);
    for (size_t i = 0; i < count; i++) {
        feed_text_append(&lines, tallies[i].entry->key, tallies[i].entry->size);
        feed_text_append(&lines, "\n", 1);
    }
    feed_new_file file = {0};
    int status = lines.failed ? feed_fail_nomem() : feed_new_file_open(&file, path);
    if (!status)
        status = feed_new_file_write(&file, lines.data, lines.size);
    if (!status)
        status = feed_new_file_commit(&file);
    feed_new_file_close(&file);
    feed_text_free(&lines);
    return status;
}

/* A vocabulary has no signature, so an old one is known by what it cannot hold. */
static bool has_entries(const char *path, const char *start, size_t size)
{
    const char *end = memrchr(start, '\n', size);
    size_t whole = end ? (size_t)(end - start) : 0;
    return end && (whole + 1 == size || size == FEED_OUTPUT_SAMPLE) &&
           !memchr(start, '\0', whole) && feed_utf8_valid_prefix(start, whole) == whole;
}

static bool has_words(const char *path, const char *start, size_t size)
{
    return has_entries(path, start, size) && !memchr(start, ' ', size) &&
           !memmem(start, size, "\n\n", 2);
}

static int check_request(const feed_loader *loader, const char *path, const vocabulary_opts *opts)
{
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    if (dot && strcmp(dot, ".txt") != 0 && strcmp(dot, ".vocab") != 0)
        return feed_fail(
            FEED_ERR_INVALID,
            "a vocabulary is plain text, so the name must end in .txt or .vocab, unlike '%s'",
            path);
    if (feed_loader_run(loader)->ranks.world > 1)
        return feed_fail(FEED_ERR_INVALID,
                         "each rank would count only its own rows, and replace the "
                         "others' file; count on one rank, with shard: none");
    feed_output_kind kind = {"a vocabulary", .recognise = opts->words ? has_words : has_entries};
    return feed_output_check(path, &kind, feed_loader_dataset(loader));
}

/* Any list of lines could be a vocabulary of whole texts. Sentences that the data lacks are not. */
static int check_replaceable(const text_counts *found, const char *path)
{
    char *old;
    size_t size;
    int status = feed_file_load(path, FEED_OUTPUT_SAMPLE, &old, &size);
    if (status == FEED_ERR_NOMEM || status == FEED_ERR_SYSTEM)
        return status;
    if (status)
        return FEED_OK;
    bool spaced = memchr(old, ' ', size), shared = false;
    for (char *line = old, *end; !shared && (end = strchr(line, '\n')); line = end + 1)
        shared = feed_table_find(&found->table, line, (size_t)(end - line)) != FEED_ABSENT;
    free(old);
    return spaced && !shared ? feed_fail(FEED_ERR_INVALID,
                                         "%s is not a vocabulary of this data, and would be lost; "
                                         "write to another name, or remove it first",
                                         path)
                             : FEED_OK;
}

static int write_vocabulary(feed_loader *loader, const char *path, const char *options,
                            feed_vocabulary_watcher watch, void *user, int64_t *size)
{
    feed_config config;
    int status = feed_config_parse(&config, &feed_writer_vocabulary, options);
    text_counts found = {.opts = config.values};
    if (!status)
        status = check_request(loader, path, config.values);
    if (!status)
        status = count_reserved(&found, config.values);
    if (!status)
        status = feed_loader_drain(loader, &(feed_drain){count_row, &found, watch, user});
    if (!status)
        status = check_replaceable(&found, path);
    size_t kept = !status && found.tallies ? rank(&found, config.values) : 0;
    if (!status)
        status = kept ? write_lines(found.tallies, kept, path)
                      : feed_fail(FEED_ERR_DATA, "the vocabulary would be empty");
    if (!status && size)
        *size = (int64_t)kept;
    feed_table_destroy(&found.table);
    free(found.tallies);
    feed_config_free(&config);
    return status;
}

int feed_vocabulary_write(feed_loader *loader, const char *path, const char *options,
                          feed_vocabulary_watcher watch, void *user, int64_t *size)
{
    if (!loader || !path)
        return feed_fail_null();
    char *resolved = NULL;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status)
        status = write_vocabulary(loader, resolved, options, watch, user, size);
    free(resolved);
    return status;
}
