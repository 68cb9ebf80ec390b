#include "sources/records/notes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

static void add_text(feed_text *out, const char *key, const char *value)
{
    if (value)
        feed_text_add(out, "%s=%s%c", key, value, '\0');
}

static void add_number(feed_text *out, const char *key, uint64_t value)
{
    if (value)
        feed_text_add(out, "%s=%" PRIu64 "%c", key, value, '\0');
}

void feed_records_notes_write(const feed_records_notes *notes, feed_text *out)
{
    add_number(out, "sharded", notes->sharded);
    add_number(out, "continued", notes->continued);
    add_number(out, "rank", notes->rank);
    add_number(out, "ranks", notes->ranks);
    add_number(out, "job", notes->job);
    if (!notes->classes.names.count)
        return;
    add_text(out, "label", notes->classes.column);
    add_text(out, "label_used_by", notes->classes.changed_by);
    for (size_t i = 0; i < notes->classes.names.count; i++)
        add_text(out, "class", notes->classes.names.items[i]);
}

/* The value, if the note has this key. */
static char *value_of(char *note, const char *key)
{
    size_t size = strlen(key);
    return !strncmp(note, key, size) && note[size] == '=' ? note + size + 1 : NULL;
}

int feed_records_notes_read(feed_records_notes *notes, char *text, size_t size)
{
    feed_texts *names = &notes->classes.names;
    size_t capacity = 0;
    for (char *note = text, *value; note < text + size; note += strlen(note) + 1) {
        if ((value = value_of(note, "class"))) {
            if (FEED_RESERVE(names->items, capacity, names->count + 1))
                return FEED_ERR_NOMEM;
            names->items[names->count++] = value;
        } else if ((value = value_of(note, "label"))) {
            notes->classes.column = value;
        } else if ((value = value_of(note, "label_used_by"))) {
            notes->classes.changed_by = value;
        } else if ((value = value_of(note, "rank"))) {
            notes->rank = strtoull(value, NULL, 10);
        } else if ((value = value_of(note, "ranks"))) {
            notes->ranks = strtoull(value, NULL, 10);
        } else if ((value = value_of(note, "job"))) {
            notes->job = strtoull(value, NULL, 10);
        }
        notes->sharded |= !strcmp(note, "sharded=1");
        notes->continued |= !strcmp(note, "continued=1");
    }
    return FEED_OK;
}

feed_shard_ending feed_shard_ending_of(const feed_records_notes *notes, uint64_t shard,
                                       const char *suffix)
{
    feed_shard_ending ending;
    char rank[24] = "", number[24] = "";
    if (notes->ranks)
        snprintf(rank, sizeof rank, "-r%05" PRIu64, notes->rank);
    if (notes->sharded)
        snprintf(number, sizeof number, "-%05" PRIu64, shard);
    snprintf(ending.text, sizeof ending.text, "%s%s%s", rank, number, suffix);
    return ending;
}
