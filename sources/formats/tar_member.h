/* The members of a tar archive: V7, ustar, GNU and PAX. */
#ifndef FEED_SOURCES_FORMATS_TAR_MEMBER_H
#define FEED_SOURCES_FORMATS_TAR_MEMBER_H

#include "sources/framing/framed.h"

enum { FEED_TAR_BLOCK = 512 };

typedef struct {
    enum { FEED_TAR_FILE, FEED_TAR_LINK, FEED_TAR_SPARSE, FEED_TAR_OTHER, FEED_TAR_ZEROS } kind;
    const char *name; /* in the window, or `joined` */
    size_t name_size;
    uint64_t start, size; /* of its data, which may lie past the window */
    uint64_t end;         /* where the next member begins */
    char joined[256];
} feed_tar_member;

/* Reads the headers of the member at `offset` in the window. FEED_FRAME_MORE if they are not all in
 * it, and FEED_ERR_BAD_ROW if they are no headers. */
int feed_tar_member_read(const feed_window *window, uint64_t offset, feed_tar_member *member);

#endif
