#include "check_duplicates.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

typedef struct hashed_file {
    XXH128_hash_t hash;
    char *path;
} hashed_file;

static bool add(duplicates *self, hashed_file file)
{
    if (self->count == self->capacity) {
        size_t capacity = 2 * self->capacity + 1024;
        hashed_file *files = reallocarray(self->files, capacity, sizeof *files);
        if (!files)
            return false;
        self->files = files;
        self->capacity = capacity;
    }
    self->files[self->count++] = file;
    return true;
}

int duplicates_note(feed_row *row, void *user)
{
    duplicates *self = user;
    const feed_value *contents = feed_row_value(row, 0), *path = feed_row_find(row, "path");
    if (!path || !contents->size)
        return FEED_OK;
    hashed_file file = {XXH3_128bits(contents->data, contents->size),
                        strndup(path->data, path->size)};
    pthread_mutex_lock(&self->lock);
    bool added = file.path && add(self, file);
    pthread_mutex_unlock(&self->lock);
    if (added)
        return FEED_OK;
    free(file.path);
    return feed_error_set(FEED_ERR_NOMEM, "out of memory", 0);
}

static int by_contents(const void *first, const void *second)
{
    const hashed_file *a = first, *b = second;
    int order = XXH128_cmp(&a->hash, &b->hash);
    return order ? order : strcmp(a->path, b->path);
}

static int by_path(const void *first, const void *second)
{
    return strcmp((*(hashed_file *const *)first)->path, (*(hashed_file *const *)second)->path);
}

/* A file that two datasets read is no duplicate of itself. */
static void sort_and_merge(duplicates *self)
{
    size_t kept = 0;
    if (self->count)
        qsort(self->files, self->count, sizeof *self->files, by_contents);
    for (size_t i = 0; i < self->count; i++) {
        if (kept && !by_contents(&self->files[kept - 1], &self->files[i]))
            free(self->files[i].path);
        else
            self->files[kept++] = self->files[i];
    }
    self->count = kept;
}

static const hashed_file *end_of_group(const duplicates *self, const hashed_file *first)
{
    const hashed_file *end = first + 1;
    while (end < self->files + self->count && XXH128_isEqual(end->hash, first->hash))
        end++;
    return end;
}

json_t *duplicates_find(duplicates *self)
{
    sort_and_merge(self);
    const hashed_file **firsts = calloc(self->count / 2 + 1, sizeof *firsts);
    if (!firsts)
        return NULL;
    size_t count = 0;
    for (size_t i = 0, size; i < self->count; i += size)
        if ((size = (size_t)(end_of_group(self, &self->files[i]) - &self->files[i])) > 1)
            firsts[count++] = &self->files[i];
    qsort(firsts, count, sizeof *firsts, by_path);

    json_t *groups = json_array();
    bool failed = false;
    for (size_t i = 0; !failed && i < count; i++) {
        json_t *group = json_array();
        for (const hashed_file *file = firsts[i], *end = end_of_group(self, file); file < end;
             file++)
            failed |= json_array_append_new(group, json_string(cli_printable(file->path)));
        failed |= json_array_append_new(groups, group);
    }
    free(firsts);
    if (failed)
        json_decref(groups);
    return failed ? NULL : groups;
}

void duplicates_print(const json_t *groups)
{
    size_t i, k, copies = 0;
    json_t *group, *path;
    json_array_foreach (groups, i, group)
        copies += json_array_size(group) - 1;
    if (copies)
        printf("\n%zu file%s another byte for byte:\n", copies,
               copies == 1 ? " repeats" : "s repeat");
    json_array_foreach (groups, i, group) {
        json_array_foreach (group, k, path)
            printf("%s%s", k ? " = " : "  ", json_string_value(path));
        putchar('\n');
    }
}

void duplicates_free(duplicates *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->files[i].path);
    free(self->files);
}
