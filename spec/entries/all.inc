/* Everything built in, as ENTRY(descriptor's type, its name), in the order that help lists it. */
// clang-format off
#include "spec/entries/files.inc"
#include "spec/entries/records.inc"
#include "spec/entries/core.inc"
#include "spec/entries/image.inc"
#include "spec/entries/text.inc"
#include "spec/entries/tensor.inc"
ENTRY(feed_entry, feed_loader_entry)
#ifdef FEED_WITH_TRAINER
#include "spec/entries/trainer.inc"
#endif
