#include "sources/storage/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/parallel.h"
#include "pipeline/base/random.h"
#include "pipeline/base/system.h"
#include "pipeline/base/url.h"
#include "pipeline/io/file.h"
#include "pipeline/io/path.h"

enum { MAX_BRACES = 16, MAX_DIGITS = 18, CHECKED_ON_THE_WAY = 1000 };

/* One item of the option, while it is expanded. */
typedef struct {
    feed_paths *paths;
    feed_store *store;
    size_t shown, name; /* where those begin in each full path */
    bool globbed, wild;
    feed_text path; /* the folder or file that the walk has come to */
} expansion;

static int fail_too_many(void)
{
    return feed_fail(FEED_ERR_INVALID, "a path may name %d files at most", FEED_MAX_PATHS);
}

static int add(expansion *item)
{
    feed_paths *paths = item->paths;
    if (paths->count == FEED_MAX_PATHS)
        return fail_too_many();
    int status = FEED_RESERVE(paths->items, paths->capacity, paths->count + 1);
    if (status)
        return status;
    const char *path = feed_text_get(&item->path);
    size_t size = item->path.size + 1;
    bool is_web = feed_url_is_web(path);
    char *full = malloc(is_web ? 3 * size : size);
    if (!full)
        return feed_fail_nomem();
    char *shown = memcpy(full, path, size), *name = full;
    if (is_web) {
        feed_url_hide_secrets(shown = memcpy(full + size, path, size));
        name = memcpy(full + 2 * size, path, size);
        name[feed_url_lasting_size(path)] = '\0';
    }
    paths->items[paths->count++] =
        (feed_path){item->store, full, shown + item->shown, name + item->name, item->wild};
    return FEED_OK;
}

/* Whether the path so far is there just as it is written. A local one that cannot be looked at is
 * taken to be, so that opening it says why; a server may refuse a name that it does not have. */
static int find_written(const expansion *item, bool *found)
{
    feed_path_info info = {0};
    const char *path = feed_text_get(&item->path);
    int status = item->path.failed       ? feed_fail_nomem()
                 : feed_url_is_web(path) ? FEED_OK
                                         : feed_path_look(item->store, path, &info);
    bool excused =
        status == FEED_ERR_IO && (item->store->is_remote || feed_error_fault() == FEED_FAULT_FILE);
    *found = info.kind || (excused && !item->store->is_remote);
    return excused && feed_error_fault() != FEED_FAULT_TRANSIENT && !feed_zip_rest(path) ? FEED_OK
                                                                                         : status;
}

static int check_file(size_t index, void *paths)
{
    const feed_path *path = &((const feed_paths *)paths)->items[index];
    feed_path_info info;
    int status = path->by_wildcard ? FEED_OK : feed_path_look(path->store, path->full, &info);
    if (status || path->by_wildcard)
        return status;
    if (!info.kind || info.is_broken)
        return feed_fail_errno(ENOENT, "cannot open %s", path->shown);
    if (info.kind == FEED_PATH_FOLDER && feed_url_is_web(path->full))
        return feed_fail(FEED_ERR_INVALID,
                         "%s is a folder, which a web server cannot list; name its files in a "
                         "list, or with braces such as part-{00..99}",
                         path->shown);
    if (info.kind == FEED_PATH_FOLDER)
        return feed_fail(
            FEED_ERR_INVALID, "%s is a folder; name the files in it with a pattern, such as %s%s*",
            path->shown, path->shown, path->full[strlen(path->full) - 1] == '/' ? "" : "/");
    return FEED_OK;
}

/* Files on a server are checked at the end, many at once. */
static int add_literal(expansion *item)
{
    item->wild = false;
    int status = item->path.failed ? feed_fail_nomem() : add(item);
    bool waits = feed_url_scheme_size(feed_text_get(&item->path)) &&
                 item->paths->count % CHECKED_ON_THE_WAY != 1;
    return status || waits ? status : check_file(item->paths->count - 1, item->paths);
}

static int walk(expansion *item, const char *pattern);

/* Goes on from the entry `name` of the present folder, with what is left of the pattern. A link
 * that leads nowhere counts as a file, so that reading it fails and it is not silently missed. */
static int enter(expansion *item, const char *name, const feed_path_info *known, const char *rest)
{
    size_t size = item->path.size;
    feed_path_info info = known ? *known : (feed_path_info){0};
    feed_text_add(&item->path, "%s", name);
    int status = item->path.failed ? feed_fail_nomem()
                 : known           ? FEED_OK
                                   : feed_path_look(item->store, item->path.data, &info);
    if (!status && rest && info.kind == FEED_PATH_FOLDER) {
        feed_text_append(&item->path, "/", 1);
        status = item->path.failed ? feed_fail_nomem() : walk(item, rest);
    } else if (!status && !rest && info.kind == FEED_PATH_FILE) {
        status = add(item);
    }
    feed_text_cut(&item->path, size);
    return status;
}

/* One part of a pattern, while a folder is listed for it. */
typedef struct {
    expansion *item;
    const char *part, *rest;
    bool deep;
} matching;

static int visit(const char *name, const feed_path_info *info, void *user)
{
    const matching *step = user;
    if (fnmatch(step->part, name, FNM_PERIOD) || (step->deep && info->is_link))
        return FEED_OK;
    return enter(step->item, name, info, step->rest);
}

/* Matches `pattern` in the present folder. As in a shell, wildcards pass over hidden names, and
 * `**` follows no link, so it cannot go round in a circle. */
static int walk(expansion *item, const char *pattern)
{
    char part[NAME_MAX + 1];
    int length = (int)strcspn(pattern, "/");
    const char *rest = pattern[length] ? pattern + length + 1 : NULL;
    if (length > NAME_MAX)
        return FEED_OK;
    snprintf(part, sizeof part, "%.*s", length, pattern);
    if (!strpbrk(part, "*?["))
        return enter(item, part, NULL, rest);

    bool deep = !strcmp(part, "**");
    int status = deep ? walk(item, rest ? rest : "*") : FEED_OK;
    if (status)
        return status;
    char *folder = strdup(item->path.data);
    status = folder ? feed_folder_list(item->store, folder, visit,
                                       &(matching){item, part, deep ? pattern : rest, deep})
                    : feed_fail_nomem();
    free(folder);
    return status;
}

static bool has_wildcard(const expansion *item, const char *pattern)
{
    return feed_url_is_web(feed_text_get(&item->path)) ? pattern[strcspn(pattern, "*?")] == '*'
                                                       : strpbrk(pattern, "*?[") != NULL;
}

/* A pattern that has no braces left. */
static int match(expansion *item, const char *pattern)
{
    size_t size = item->path.size;
    feed_text_add(&item->path, "%s", pattern);
    bool literal = !has_wildcard(item, pattern);
    int status = literal ? FEED_OK : find_written(item, &literal);
    if (!status && literal)
        status = add_literal(item);
    feed_text_cut(&item->path, size);
    item->globbed |= !literal;
    item->wild = !literal && strpbrk(pattern, "*?");
    return literal || status ? status : walk(item, pattern);
}

typedef struct {
    long long first, last;
    int width;
} range;

static bool parse_range(const char *text, const char *end, range *out)
{
    size_t first = strspn(text, "0123456789");
    if (!first || first > MAX_DIGITS || strncmp(text + first, "..", 2) != 0)
        return false;
    const char *second = text + first + 2;
    size_t last = strspn(second, "0123456789");
    if (!last || last > MAX_DIGITS || second + last != end)
        return false;
    bool padded = (first > 1 && *text == '0') || (last > 1 && *second == '0');
    *out = (range){strtoll(text, NULL, 10), strtoll(second, NULL, 10),
                   padded ? (int)FEED_MAX(first, last) : 0};
    return true;
}

/* A pair of braces around a range or a list. Any other brace is a character of a name. */
typedef struct {
    const char *open, *close;
    bool is_range;
    range numbers;
    long long choices;
} braces;

static bool find_braces(const char *text, braces *out)
{
    for (const char *open = text; (open = strchr(open, '{')); open++) {
        *out = (braces){open, open + 1 + strcspn(open + 1, "{}"), .choices = 1};
        if (*out->close != '}')
            continue;
        out->is_range = parse_range(open + 1, out->close, &out->numbers);
        if (out->is_range)
            out->choices += llabs(out->numbers.last - out->numbers.first);
        for (const char *at = open; at < out->close; at++)
            out->choices += *at == ',';
        if (out->is_range || out->choices > 1)
            return true;
    }
    return false;
}

/* Holds a pattern to the limits before any of it is expanded. */
static int check_braces(const char *pattern)
{
    long long patterns = 1;
    braces pair;
    for (int pairs = 1; find_braces(pattern, &pair); pairs++, pattern = pair.close + 1) {
        size_t unclosed = 0;
        for (const char *at = pattern; at < pair.open; at++)
            if (*at == '{')
                unclosed++;
            else if (*at == '}' && unclosed)
                unclosed--;
        if (unclosed)
            return feed_fail(FEED_ERR_INVALID,
                             "braces in a path do not nest; give a list of paths instead");
        if (pairs > MAX_BRACES)
            return feed_fail(FEED_ERR_INVALID, "a path may have %d pairs of braces at most",
                             MAX_BRACES);
        if (pair.choices > FEED_MAX_PATHS / patterns)
            return fail_too_many();
        patterns *= pair.choices;
    }
    return FEED_OK;
}

static int expand_braces(expansion *item, const char *pattern);

static int substitute(expansion *item, const char *pattern, const braces *pair, const char *text,
                      size_t size)
{
    feed_text whole = {0};
    feed_text_add(&whole, "%.*s%.*s%s", (int)(pair->open - pattern), pattern, (int)size, text,
                  pair->close + 1);
    int status = whole.failed ? feed_fail_nomem() : expand_braces(item, feed_text_get(&whole));
    feed_text_free(&whole);
    return status;
}

static int expand_braces(expansion *item, const char *pattern)
{
    braces pair;
    if (!find_braces(pattern, &pair))
        return match(item, pattern);
    int status = FEED_OK;
    if (pair.is_range) {
        long long step = pair.numbers.first <= pair.numbers.last ? 1 : -1;
        for (long long i = 0; !status && i < pair.choices; i++) {
            char digits[MAX_DIGITS + 4];
            int size = snprintf(digits, sizeof digits, "%0*lld", pair.numbers.width,
                                pair.numbers.first + i * step);
            status = substitute(item, pattern, &pair, digits, (size_t)size);
        }
        return status;
    }
    for (const char *word = pair.open + 1; !status && word <= pair.close;
         word += strcspn(word, ",}") + 1)
        status = substitute(item, pattern, &pair, word, strcspn(word, ",}"));
    return status;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const feed_path *)a)->full, ((const feed_path *)b)->full);
}

/* Sorts the paths from `first` on. Patterns that overlap, as in {a*,*b}, give each file once. */
static void sort_matches(feed_paths *paths, size_t first)
{
    qsort(paths->items + first, paths->count - first, sizeof *paths->items, compare_paths);
    size_t kept = first + 1;
    for (size_t i = kept; i < paths->count; i++) {
        if (compare_paths(&paths->items[i], &paths->items[kept - 1]))
            paths->items[kept++] = paths->items[i];
        else
            free(paths->items[i].full);
    }
    paths->count = kept;
}

/* Moves to the deepest folder that exists as it is written, and leaves the rest of the pattern. Of
 * a URL's folders, only those that could be patterns are asked about. */
static int pass_fixed_folders(expansion *item, const char **pattern)
{
    size_t scheme = feed_url_scheme_size(*pattern);
    feed_text_append(&item->path, *pattern, scheme);
    *pattern += scheme;
    for (const char *slash; (slash = strchr(*pattern, '/')) && slash[1]; *pattern = slash + 1) {
        size_t size = item->path.size, length = (size_t)(slash - *pattern);
        feed_text_append(&item->path, *pattern, length + 1);
        bool found = scheme && strcspn(*pattern, "*?[{") >= length;
        int status = found ? FEED_OK : find_written(item, &found);
        if (status || !found) {
            feed_text_cut(&item->path, size);
            return status;
        }
    }
    return FEED_OK;
}

static int expand_item(expansion *item, const char *pattern)
{
    if (!*pattern)
        return feed_fail(FEED_ERR_INVALID, "a path is empty");
    char *whole;
    int status = feed_path_absolute(pattern, &whole);
    if (status)
        return status;
    feed_text_append(&item->path, whole, strlen(whole) - strlen(pattern));
    free(whole);
    item->shown = item->path.size;
    const char *rest = pattern;
    if ((status = pass_fixed_folders(item, &rest)))
        return status;
    item->name = item->path.size;
    feed_text_add(&item->path, "%s", rest);
    bool literal = !strpbrk(rest, "*?[{");
    if ((!literal && (status = find_written(item, &literal))) || literal)
        return status ? status : add_literal(item);
    feed_text_cut(&item->path, item->name);

    size_t first = item->paths->count;
    status = check_braces(rest);
    if (!status)
        status = expand_braces(item, rest);
    if (!status && item->paths->count == first)
        return feed_fail(FEED_ERR_NOT_FOUND, "no file matches %s", pattern);
    if (!status && item->globbed)
        sort_matches(item->paths, first);
    return status;
}

/* Without the query that signs it: see add(). */
static const char *lasting_path(const feed_path *path)
{
    return feed_url_is_web(path->full) ? path->full + 2 * (strlen(path->full) + 1) : path->full;
}

/* Hashes what is left of each path after the folder that holds them all. */
static uint64_t identify(const feed_paths *paths)
{
    const char *first = lasting_path(&paths->items[0]);
    size_t common = strlen(first);
    for (size_t i = 0; i < paths->count; i++)
        while (common && (first[common - 1] != '/' ||
                          strncmp(first, lasting_path(&paths->items[i]), common) != 0))
            common--;
    uint64_t hash = 0;
    for (size_t i = 0; i < paths->count; i++)
        hash = feed_hash_string(hash, lasting_path(&paths->items[i]) + common);
    return hash;
}

int feed_paths_each(const feed_paths *paths, const char *task, int (*run)(size_t index, void *user),
                    void *user)
{
    const feed_store *store = paths->items[0].store;
    int threads = store->is_remote ? feed_store_threads(store, feed_system_cores()) : 0;
    return feed_run_in_parallel(&(feed_tasks){run, user, paths->count, threads, task});
}

int feed_paths_expand(feed_paths *paths, feed_store *store, const feed_texts *patterns)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < patterns->count; i++) {
        expansion item = {paths, store};
        status = expand_item(&item, patterns->items[i]);
        feed_text_free(&item.path);
    }
    if (status)
        return status;
    if (!paths->count)
        return feed_fail(FEED_ERR_INVALID, "the list of paths is empty");
    paths->identity = identify(paths);
    return store->is_remote ? feed_paths_each(paths, "finding files", check_file, paths) : FEED_OK;
}

void feed_paths_free(feed_paths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i].full);
    free(paths->items);
    *paths = (feed_paths){0};
}

uint64_t feed_path_key(const feed_path *path, uint64_t record)
{
    return feed_mix(feed_hash_string(0, path->name), record);
}
