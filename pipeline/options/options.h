/* Options: one table for each entry, parsed into a struct of that entry's own.
 *
 * The field that a table row points at, and its value when the option is neither given nor has a
 * default:
 *
 *     BOOL           bool          false      TEXT, PATH     const char *   NULL
 *     INT, SIZE      int64_t       -1         INTS, REALS    feed_ints...   empty
 *     REAL           double        NaN        TEXTS, PATHS   feed_texts     empty
 *     CHOICE         int           -1         PAIRS          feed_pairs     empty
 *     LIMIT          feed_limit    -1
 *
 * The keyword of an INT reads as -1, and that of REALS sets `keyword`.
 */
#ifndef FEED_PIPELINE_OPTIONS_OPTIONS_H
#define FEED_PIPELINE_OPTIONS_OPTIONS_H

#include <feedline/catalog.h>

#include "pipeline/base/array.h"
#include "pipeline/base/text.h"
#include "pipeline/io/file_ids.h"
#include "pipeline/options/value.h"

/* Starts a table row: {FEED_OPTION(flip_opts, p, REAL, "the chance of a flip"), .def = "0.5"} */
#define FEED_OPTION(opts, field, kind, text) \
    FEED_OPTION_AT(#field, offsetof(opts, field), kind, text)
#define FEED_OPTION_AT(option, at, kind, text) \
    .name = (option), .offset = (at), .type = FEED_OPT_##kind, .help = (text)

/* The options of one object. A table has 64 rows at most. */
typedef struct {
    const feed_entry *entry;
    void *values;
    uint64_t given; /* a bit for each row of the table */
} feed_config;

/* Defaults, then those of `from`, then `options`, then the check that nothing required is missing.
 * Both may be NULL. The config needs feed_config_free() after a failure too. */
int feed_config_make(feed_config *config, const feed_entry *entry, const feed_config *from,
                     const char *options);

static inline int feed_config_parse(feed_config *config, const feed_entry *entry,
                                    const char *options)
{
    return feed_config_make(config, entry, NULL, options);
}

/* Its steps, for objects whose options are set over time. A later value overrides an earlier one;
 * an option whose new value is refused keeps the old. */
int feed_config_init(feed_config *config, const feed_entry *entry);
int feed_config_set(feed_config *config, const char *options);
int feed_config_set_items(feed_config *config, const feed_option *option, const feed_items *items);
int feed_config_check(const feed_config *config);
void feed_config_free(feed_config *config);

/* Defaults, and then each option of `entry` that `from` was given, by its name. */
int feed_config_copy(feed_config *config, const feed_entry *entry, const feed_config *from);

/* Copies those in `from` over what `config` has. */
int feed_config_update(feed_config *config, const feed_config *from);

/* Makes a copy of this config leave an option at its default, and says if it was given. */
bool feed_config_forget(feed_config *config, const char *name);

/* Whether both were given the same options; false if there is no memory to tell. */
bool feed_config_equal(const feed_config *a, const feed_config *b);

/* Sets an option of any type to these items, and frees them. */
int feed_config_put(feed_config *config, const char *name, feed_items *items);

/* What to tell somebody who gives a model or a loader the option `batch_size`. */
#define FEED_BATCH_SIZE_ADVICE "; batches are made by the pipeline, so end it with `batch: 32`"

/* Finds an option. An unknown name is refused with the nearest known one. */
int feed_entry_find_option(const feed_entry *entry, const char *name, const feed_option **option);

bool feed_config_given(const feed_config *config, const char *name);

/* The field of an option, or NULL if the entry has none of that name and type. */
const void *feed_config_field(const feed_config *config, const char *name, feed_option_type type);

/* See feed_option_list(). */
void feed_config_list(const feed_config *config, const feed_option *option, feed_items *items);

/* One value as it would be written in an options string; nothing for one that is unset. */
void feed_config_write_value(const feed_config *config, const feed_option *option, feed_text *out);

/* The options that were given, as an options string. */
void feed_config_write(const feed_config *config, feed_text *out);

/* Mixes into *hash the entry's name and the options that decide which rows come out. Defaults stay
 * out, so a new option voids no saved state; so do paths, since data may move. */
int feed_config_hash(const feed_config *config, uint64_t *hash);

/* Adds the files that the options of type PATH name now. */
int feed_config_add_files(const feed_config *config, feed_file_ids *set);

bool feed_texts_have(const feed_texts *texts, const char *text);
bool feed_texts_have_slice(const feed_texts *texts, feed_slice text);

/* The value for a key, else that of an item without a key, else NULL. */
const char *feed_pairs_find(const feed_pairs *pairs, const char *key);

#endif
