/* Writing an object in parts. It appears only when it is committed. */
#ifndef FEED_SOURCES_REMOTE_UPLOAD_H
#define FEED_SOURCES_REMOTE_UPLOAD_H

#include "pipeline/io/storage.h"

extern const feed_writing feed_remote_writing;

#endif
