/* The options of whatever reads many files. */
#ifndef FEED_PIPELINE_OPTIONS_STORE_OPTIONS_H
#define FEED_PIPELINE_OPTIONS_STORE_OPTIONS_H

#include "pipeline/io/store.h"
#include "pipeline/options/options.h"

#define FEED_DIGITS(number) FEED_DIGITS_OF(number)
#define FEED_DIGITS_OF(number) #number

/* `opts` has a feed_store_opts named `store`. */
// clang-format off
#define FEED_STORE_OPTION(opts, field, kind, text)                                                \
    FEED_OPTION_AT(#field, offsetof(opts, store.field), kind, text), .tuning = true

#define FEED_STORE_OPTIONS(opts)                                                                  \
    {FEED_STORE_OPTION(opts, cache_dir, PATH,                                                     \
                       "a folder that keeps what was fetched or indexed; by default "             \
                       "FEEDLINE_CACHE_DIR, or none")},                                           \
    {FEED_STORE_OPTION(opts, cache_size, SIZE, "the most that `cache_dir` holds"),                \
     .def = FEED_DIGITS(FEED_STORE_CACHE_GIB) "GiB", .max = FEED_MANY},                           \
    {FEED_STORE_OPTION(opts, retries, INT, "further attempts at a request that gets nowhere"),    \
     .def = FEED_DIGITS(FEED_STORE_RETRIES), .max = 1e6},                                         \
    {FEED_STORE_OPTION(opts, timeout, REAL, "seconds that a server may send nothing"),            \
     .def = FEED_DIGITS(FEED_STORE_TIMEOUT), .min = 0.01, .max = 1e6},                            \
    {FEED_STORE_OPTION(opts, connections, INT, "requests to a server at the same time"),          \
     .def = FEED_DIGITS(FEED_STORE_CONNECTIONS), .min = 1, .max = 1024}
// clang-format on

#endif
