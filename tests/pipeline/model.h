/* A reference for whole trees: what each node gives, as plain lists made on one thread. It shares
 * nothing with the engine but the arithmetic of pipeline/base/random.h, so it also pins the keys
 * behind every order and draw. */
#ifndef FEED_TESTS_MODEL_H
#define FEED_TESTS_MODEL_H

#include "pipeline/base/ranks.h"
#include "pipeline/row/bad_rows.h"

typedef enum {
    SEQUENCE,
    GENERATOR,
    MAP,
    FILTER,
    FLAT_MAP,
    TAKE,
    SKIP,
    REPEAT,
    REPEAT_EACH,
    SHUFFLE,
    CACHE,
    SELECT,
    CONCAT,
    ZIP,
    MIX,
    INDEXED_MIX,
    NODE_KINDS
} node_kind;

typedef struct node {
    node_kind kind;
    struct node *a, *b;
    uint64_t count;     /* rows, passes, copies or the buffer's size */
    bool flag;          /* a source shuffles; a map draws; a mix goes on to the end of all */
    feed_on_error mode; /* of a sequence or a map, which has bad rows unless it is "error" */
    bool lent;          /* it is below an indexed mix, and has that one's mode if it has any */
    uint64_t salt, leaf;
} node;

/* `tag` says which record a row is, and decides if it is bad. `value` sums up its history. */
typedef struct {
    uint64_t id, tag, value;
} item;

typedef struct {
    item *items;
    size_t count, capacity;
} list;

typedef struct {
    uint64_t seed;
    feed_ranks ranks;
    feed_remainder remainder_asked;
    bool all_bad; /* set where some stage had only bad rows, so that the run would fail */
} model;

/* What the callbacks of both sides do. */
bool is_bad(const node *at, uint64_t tag);
bool is_kept(const node *at, uint64_t tag);
uint64_t copies_of(const node *at, uint64_t tag);

bool is_indexed(const node *at);
bool is_sized(const node *at);

/* One rank's rows in one pass. */
list model_epoch(model *run, const node *root, uint64_t epoch);

#endif
