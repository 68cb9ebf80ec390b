/* A spec's YAML as a tree of nodes, and the way from a node to an entry with its options. */
#ifndef FEED_SPEC_DOCUMENT_H
#define FEED_SPEC_DOCUMENT_H

#include <yaml.h>

#include <feedline/spec.h>

#include "pipeline/io/file_ids.h"
#include "pipeline/options/options.h"

struct feed_spec {
    yaml_document_t document;
    bool loaded;
    char *name;   /* for messages */
    char *folder; /* where relative paths start, or NULL */
    char *loader_options;
    feed_file_ids file;  /* the one that it was read from, if any */
    feed_dataset *built; /* in place of the steps of "pipeline", or NULL */
};

typedef yaml_node_t feed_node;

/* Parses text into spec->document. Its root is a mapping whose keys are text, each given once, and
 * it is within the limits on size and nesting, also with its aliases written out. */
int feed_document_load(feed_spec *spec, const char *text, size_t size);

const feed_node *feed_node_root(const feed_spec *spec);

/* The text of a scalar, or NULL for a list or a mapping. A null is no value: "", ~ or null. */
const char *feed_node_text(const feed_node *node);
bool feed_node_is_null(const feed_node *node);

/* The items of a list, or the keys and values of a mapping. */
size_t feed_node_count(const feed_node *node);
const feed_node *feed_node_item(const feed_spec *spec, const feed_node *list, size_t index);
const feed_node *feed_node_key(const feed_spec *spec, const feed_node *mapping, size_t index);
const feed_node *feed_node_value(const feed_spec *spec, const feed_node *mapping, size_t index);

/* The value of a key, or NULL; also if the node is NULL or no mapping. */
const feed_node *feed_node_find(const feed_spec *spec, const feed_node *mapping, const char *key);

/* Puts "spec.yaml:12: " in front of the current error message. */
void feed_node_place(const feed_spec *spec, const feed_node *node);

#define feed_node_blame(spec, node, status) (feed_node_place(spec, node), (status))
#define feed_node_fail(spec, node, ...) \
    (feed_error_format(__VA_ARGS__), feed_node_blame(spec, node, FEED_ERR_INVALID))

/* An entry as a spec gives it: `name`, `name: first option` or `name: {options}`. */
typedef struct {
    const feed_entry *entry;
    feed_config config;     /* for feed_config_free() */
    const feed_node *parts; /* the list under `ops` or `inputs`, if the entry takes one */
    const feed_node *extra; /* the value under `extra_key`, or NULL */
} feed_call;

/* Reads an entry of one of `kinds`, a set of 1 << kind. `extra_key`, which may be NULL, names a key
 * that is no option and is left for the caller. Failures have their line. */
int feed_node_call(const feed_spec *spec, const feed_node *node, unsigned kinds,
                   const char *extra_key, feed_call *call);

/* Sets one option. Failures have their line. */
int feed_node_set_option(const feed_spec *spec, const feed_option *option, const feed_node *value,
                         feed_config *config);

/* The options of `entry` that stand at the top. `config` needs freeing after a failure too. */
int feed_spec_top_options(const feed_spec *spec, const feed_entry *entry, feed_config *config);

/* Those of the loader, as they hold for the dataset under `key`, which may be NULL: `epoch_batches`
 * does not cut "valid" or "test" short. */
int feed_spec_loader_config(const feed_spec *spec, const char *key, feed_config *config);

#endif
