/* A storage: where bytes come from. Readers call file.h, which finds the storage of a path; this is
 * the other side, which a storage implements.
 *
 * Each function tries again after a transient fault, says with feed_error_set_fault() whose fault
 * its failure is, names the path in its message, and gives up a wait once feed_cancelled(). Many
 * threads call them at once.
 */
#ifndef FEED_PIPELINE_IO_STORAGE_H
#define FEED_PIPELINE_IO_STORAGE_H

#include "pipeline/io/file_ids.h"
#include "pipeline/io/store.h"

typedef struct feed_storage feed_storage;

/* An open file. It starts as zeros. */
typedef struct {
    const feed_storage *storage;
    feed_store *store;
    const char *path; /* borrowed */
    uint64_t size;
    uint64_t
        version;  /* a hash of what tells these contents from others under the same name, or 0 */
    bool in_turn; /* reads that do not follow each other are slow */
    bool exact;   /* set by a reader that merges its own reads: nothing else is fetched */
    bool owns_store;
    const char *contents; /* in place of read(): see spill.h */
    union {               /* the storage's own */
        void *handle;
        struct {
            int descriptor;
            bool kept;
        } local;
    } own;
} feed_file;

typedef enum {
    FEED_PATH_NOTHING,
    FEED_PATH_FILE,
    FEED_PATH_FOLDER,
} feed_path_kind;

typedef struct {
    feed_path_kind kind; /* of what a link leads to; one that leads nowhere is a file */
    bool is_link, is_broken;
    uint64_t size;
    feed_file_id id; /* zeros where the storage has no links */
} feed_path_info;

/* Hears of one entry of a folder, with only its kind and `is_link`. A failure ends the listing. */
typedef int feed_entry_visitor(const char *name, const feed_path_info *info, void *user);

/* A file that is being written: see new_file.h. It starts as zeros. */
typedef struct {
    const feed_storage *storage;
    char *path;
    void *own;
} feed_new_file;

typedef struct {
    int (*open)(feed_new_file *file);
    int (*write)(feed_new_file *file, const void *data, size_t size);
    int (*finish)(feed_new_file *file);
    int (*commit)(feed_new_file *file);
    void (*close)(feed_new_file *file); /* also after an open() that failed */
    int (*remove)(const char *path);
    int (*amend)(feed_new_file *file, const void *data, size_t size);
} feed_writing;

struct feed_storage {
    /* Sets the size, the version and `own`. */
    int (*open)(feed_file *file);
    void (*close)(feed_file *file);

    /* Reads exactly `size` bytes of the version that was opened. */
    int (*read)(const feed_file *file, void *data, size_t size, uint64_t offset);

    /* That a path names nothing is no failure. */
    int (*look)(feed_store *store, const char *path, feed_path_info *info);

    /* Visits the entries in any order, without "." and "..". */
    int (*list)(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user);

    /* The rest is optional: see the calls of the same names in file.h. */
    int (*keep)(feed_file *file);
    void (*expect_in_order)(const feed_file *file);
    bool (*has_changed)(const feed_file *file);
    const feed_writing *writing;
};

/* Mounted file systems; every URL, in sources/remote; and what lies in an archive on either, in
 * sources/storage. */
extern const feed_storage feed_local_storage, feed_remote_storage, feed_zip_storage;
extern const feed_writing feed_local_writing;

/* Whether a path leads into an archive, and not through a folder with such a name. */
int feed_zip_holds(feed_store *store, const char *path, bool *holds);

#define feed_fail_changed(file)  \
    feed_fail(FEED_ERR_MISMATCH, \
              "%s has changed since the dataset was built; build the dataset anew", (file)->path)

#endif
