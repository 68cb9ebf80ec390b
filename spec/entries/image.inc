/* Images. */
#include "spec/entries/augment.inc"
