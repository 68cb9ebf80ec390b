#include "sources/records/pack.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Version 1 does not say whether a name has a number, so the name itself must. */
static feed_records_notes naming_of(const feed_pack_file *shard)
{
    feed_records_notes notes = shard->index.notes;
    notes.sharded |= shard->index.version == 1;
    return notes;
}

/* The size of the pack's name in the shard's full path; 0 if the file was renamed since. */
static size_t stem_size(const feed_pack_file *shard)
{
    feed_records_notes notes = naming_of(shard);
    feed_shard_ending ending =
        feed_shard_ending_of(&notes, shard->index.trailer.shard, FEED_RECORDS_SUFFIX);
    const char *path = shard->path->full;
    size_t size = strlen(path), own = strlen(ending.text);
    return size > own && !strcmp(path + size - own, ending.text) ? size - own : 0;
}

/* A writing that was killed at its very end, or on one of its ranks, leaves new files beside old.
 */
static int check_same_writing(const feed_pack_file *shard, const feed_pack_file *before,
                              size_t stem)
{
    const feed_records_index *own = &shard->index, *earlier = &before->index;
    if (stem != stem_size(before) || memcmp(shard->path->full, before->path->full, stem) != 0)
        return FEED_OK;
    bool follows =
        own->notes.rank == earlier->notes.rank && own->trailer.shard == earlier->trailer.shard + 1;
    if (own->notes.ranks == earlier->notes.ranks && own->notes.job == earlier->notes.job &&
        naming_of(shard).sharded == naming_of(before).sharded &&
        (!follows || own->trailer.previous == earlier->trailer.checksum))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "the shards %s and %s were not written together, so rows could be missing or "
                     "doubled; pack them again",
                     before->path->shown, shard->path->shown);
}

static int check_present(const feed_pack_file *shard, size_t stem, uint64_t rank, uint64_t number)
{
    const feed_path *own = shard->path;
    feed_records_notes notes = naming_of(shard);
    notes.rank = rank;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", (int)stem, own->full,
             feed_shard_ending_of(&notes, number, FEED_RECORDS_SUFFIX).text);
    feed_path_info info;
    int status = feed_path_look(own->store, path, &info);
    if (status || info.kind)
        return status;
    size_t hidden = (size_t)(own->shown - own->full);
    return feed_fail(
        FEED_ERR_DATA,
        "the shard %s is missing from its pack; copy or pack it again, or to read only "
        "some shards, name them in a list or a range such as {00000..00003}",
        path + (hidden < stem ? hidden : 0));
}

int feed_pack_file_check(const feed_pack_file *shard, const feed_pack_file *before)
{
    size_t stem = stem_size(shard);
    int status = stem && before ? check_same_writing(shard, before, stem) : FEED_OK;
    if (status || !stem || !shard->path->by_wildcard)
        return status;
    const feed_records_notes *notes = &shard->index.notes;
    uint64_t number = shard->index.trailer.shard;
    if (number)
        status = check_present(shard, stem, notes->rank, number - 1);
    if (!status && notes->continued)
        status = check_present(shard, stem, notes->rank, number + 1);
    if (!status && notes->ranks)
        status = check_present(shard, stem, (notes->rank + 1) % notes->ranks, 0);
    return status;
}

/* The name alone is no proof: "photos-00001.feed" may be a pack of its own, or no pack at all. */
int feed_pack_file_identify(const char *path, size_t stem, bool *belongs, feed_records_notes *place)
{
    feed_pack_file shard = {&(feed_path){NULL, (char *)path, (char *)path, (char *)path}};
    feed_file file;
    int status = feed_file_open(&file, NULL, path);
    if (!status)
        status = feed_records_index_read(&shard.index, &file);
    feed_file_close(&file);
    const feed_records_notes *own = &shard.index.notes;
    *belongs = !status && (stem_size(&shard) == stem || !strcmp(path + stem, FEED_RECORDS_SUFFIX));
    *place = (feed_records_notes){own->sharded, .rank = own->rank, .ranks = own->ranks};
    feed_records_index_free(&shard.index);
    bool no_pack = status == FEED_ERR_DATA || status == FEED_ERR_UNSUPPORTED ||
                   feed_error_fault() == FEED_FAULT_FILE;
    return status && no_pack ? FEED_OK : status;
}
