/* The catalog: every built-in entry with its option table. All of it is static and read-only.
 *
 * Options are written as one string: "size=224 | scale=0.08,1". The first option may be given by
 * position ("224"). A list is separated by commas, and a pair is key:value. Text in double quotes
 * is taken as it is, apart from \" and \\. NULL or "" means all defaults.
 */
#ifndef FEEDLINE_CATALOG_H
#define FEEDLINE_CATALOG_H

#include <feedline/status.h>

typedef enum feed_kind {
    FEED_KIND_ANY = -1, /* for feed_catalog_find() */
    FEED_KIND_SOURCE = 0,
    FEED_KIND_OPERATOR = 1,
    FEED_KIND_TRANSFORM = 2,
    FEED_KIND_LOADER = 3,
    FEED_KIND_LAYER = 4,
    FEED_KIND_LOSS = 5,
    FEED_KIND_OPTIMIZER = 6,
    FEED_KIND_SCHEDULE = 7,
    FEED_KIND_MODEL = 8,
    FEED_KIND_WRITER = 9,
} feed_kind;

typedef enum feed_option_type {
    FEED_OPT_BOOL = 0,
    FEED_OPT_INT = 1,
    FEED_OPT_REAL = 2,
    FEED_OPT_CHOICE = 3, /* one of `choices` */
    FEED_OPT_SIZE = 4,   /* bytes, with or without a unit: 128MiB, 2GB */
    FEED_OPT_LIMIT = 5,  /* a count, or a share: 10, 1% */
    FEED_OPT_TEXT = 6,
    FEED_OPT_PATH = 7, /* in a spec, relative to the spec's folder */
    FEED_OPT_INTS = 8,
    FEED_OPT_REALS = 9,
    FEED_OPT_TEXTS = 10,
    FEED_OPT_PATHS = 11,
    FEED_OPT_PAIRS = 12, /* key:value items; an item may leave out its key */
} feed_option_type;

/* Only the library makes options and entries, so both may gain fields at the end. */
typedef struct feed_option {
    const char *name;
    const char *help;
    feed_option_type type;
    const char *def; /* the default as it would be written, or NULL for none */
    bool required;
    double min, max;            /* of each number; no range when both are 0 */
    int min_items, max_items;   /* of a list; 0 for no limit */
    const char *const *choices; /* ends with NULL */
    const char *keyword;        /* a word taken in place of numbers, such as "auto" */
    bool tuning;                /* changing it leaves a saved loader state valid */
    size_t offset;              /* the library's own */
} feed_option;

/* What an entry is built from, beside its options. */
typedef enum feed_takes {
    FEED_TAKES_NOTHING = 0,
    FEED_TAKES_INPUTS = 1,     /* several datasets: feed_dataset_combine() */
    FEED_TAKES_TRANSFORMS = 2, /* a list of transforms, `ops` in a spec */
    FEED_TAKES_PROGRAM = 3,    /* memory or callbacks, so it has a function of its own */
} feed_takes;

typedef struct feed_entry {
    feed_kind kind;
    const char *name;
    const char *summary;
    feed_takes takes;
    const feed_option *options; /* read with feed_entry_option() */
    size_t options_size;        /* the library's own */
} feed_entry;

/* Entry `index` of the catalog, and option `index` of an entry. NULL past the end. */
FEED_API const feed_entry *feed_catalog_entry(size_t index);
FEED_API const feed_option *feed_entry_option(const feed_entry *entry, size_t index);

/* Finds an entry. An unknown name is FEED_ERR_INVALID, and the message has the nearest one. */
FEED_API int feed_catalog_find(feed_kind kind, const char *name, const feed_entry **entry);

/* Names for people: "transform", "list of numbers". */
FEED_API const char *feed_kind_name(feed_kind kind);
FEED_API const char *feed_option_type_name(feed_option_type type);

/* Quotes any text so that it stands as one item in an options string. Free with feed_free(). */
FEED_API int feed_option_quote(const char *text, char **quoted);

/* The path that an option means, for feed_free(): a leading ~/ is the home folder, and a relative
 * path starts at `folder`, unless that is NULL. */
FEED_API int feed_option_path(const char *folder, const char *path, char **resolved);

#endif
