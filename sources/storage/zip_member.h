/* Reading one member of a zip archive. These are the functions of a feed_storage. */
#ifndef FEED_SOURCES_STORAGE_ZIP_MEMBER_H
#define FEED_SOURCES_STORAGE_ZIP_MEMBER_H

#include "sources/storage/zip_archive.h"

int feed_zip_member_open(feed_file *file, const feed_zip_archive *archive,
                         const feed_zip_entry *entry);
void feed_zip_member_close(feed_file *file);

/* Damage is FEED_ERR_BAD_ROW. The checksum is compared where all was read in order. */
int feed_zip_member_read(const feed_file *file, void *data, size_t size, uint64_t offset);

/* A member that is compressed is unpacked into a temporary file, for reads at any place. */
int feed_zip_member_keep(feed_file *file);
bool feed_zip_member_has_changed(const feed_file *file);

#endif
