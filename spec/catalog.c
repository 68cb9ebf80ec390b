/* The list of everything built in, and looking names up in it. */
#include "spec/catalog.h"

#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/dataset.h"

#define ENTRY(type, descriptor) extern const type descriptor;
#include "spec/entries/all.inc"
#undef ENTRY

#define ENTRY(type, descriptor) (const feed_entry *)&(descriptor),
static const feed_entry *const entries[] = {
#include "spec/entries/all.inc" // NOLINT(readability-duplicate-include)
};

const feed_entry *feed_catalog_entry(size_t index)
{
    return index < FEED_COUNT(entries) ? entries[index] : NULL;
}

/* For the end of a message: where an entry of this kind belongs. */
static const char *place_of(feed_kind kind)
{
    switch (kind) {
    case FEED_KIND_TRANSFORM:
        return "; put it in the ops of a map";
    case FEED_KIND_OPERATOR:
        return "; make it a step of the pipeline, outside any map";
    case FEED_KIND_WRITER:
        return "; it is a command that takes the spec, as feedline --help shows";
    default:
        return "";
    }
}

static const char *article(const char *noun)
{
    return strchr("aeiou", noun[0]) ? "an" : "a";
}

int feed_catalog_search(unsigned kinds, const char *name, const feed_entry **entry)
{
    if (!name || !entry)
        return feed_fail(FEED_ERR_INVALID, "a name is needed, and a place for the result");
    feed_nearest nearest = {.typed = name};
    const feed_entry *other_kind = NULL;
    bool any = false;
    for (size_t i = 0; i < FEED_COUNT(entries); i++) {
        bool wanted = kinds >> entries[i]->kind & 1;
        any |= wanted;
        if (strcmp(entries[i]->name, name) != 0) {
            if (wanted)
                feed_nearest_offer(&nearest, entries[i]->name);
        } else if (wanted) {
            *entry = entries[i];
            return FEED_OK;
        } else {
            other_kind = entries[i];
        }
    }
    const char *kind = __builtin_popcount(kinds) == 1
                           ? feed_kind_name((feed_kind)__builtin_ctz(kinds))
                       : kinds == ~0U ? "entry"
                                      : "source or operator";
    if (other_kind) {
        const char *its = feed_kind_name(other_kind->kind);
        return feed_fail(FEED_ERR_INVALID, "%s is %s %s, and %s %s is needed here%s", name,
                         article(its), its, article(kind), kind, place_of(other_kind->kind));
    }
    if (!any)
        return feed_fail(FEED_ERR_UNSUPPORTED, "this build has no %s, '%s' or other", kind, name);
    return feed_fail(FEED_ERR_INVALID, "there is no %s '%s'%s", kind, name,
                     feed_nearest_hint(&nearest, "; feedline help lists them"));
}

int feed_catalog_find(feed_kind kind, const char *name, const feed_entry **entry)
{
    return feed_catalog_search((unsigned)kind <= FEED_KIND_WRITER ? 1U << kind : ~0U, name, entry);
}
