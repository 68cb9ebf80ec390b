/* feedline: a parallel data pipeline that turns files into training batches.
 *
 * A *dataset* describes a tree of sources and operators, a *loader* runs one, and what it delivers
 * are *rows* of named columns. Everything built in is made by name, with a string of options that
 * the *catalog* describes.
 *
 * Functions that can fail return a feed_status and leave the detail in feed_error_message(). The
 * library never prints, exits or aborts.
 */
#ifndef FEEDLINE_H
#define FEEDLINE_H

#include <feedline/arrow.h>
#include <feedline/catalog.h>
#include <feedline/chat.h>
#include <feedline/control.h>
#include <feedline/dataset.h>
#include <feedline/describe.h>
#include <feedline/executor.h>
#include <feedline/export.h>
#include <feedline/images.h>
#include <feedline/loader.h>
#include <feedline/model.h>
#include <feedline/processes.h>
#include <feedline/records.h>
#include <feedline/row.h>
#include <feedline/spec.h>
#include <feedline/stats.h>
#include <feedline/status.h>
#include <feedline/storage.h>
#include <feedline/version.h>
#include <feedline/vocabulary.h>

#endif
