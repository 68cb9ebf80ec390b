/* Makes the n-th call of some kind fail, and keeps count of what is not given back.
 *
 * The linker's --wrap sends here the calls of the library and of the test, and jansson's allocator
 * is replaced. What other shared libraries allocate for themselves is out of reach. */
#ifndef FEED_TESTS_FAULTS_H
#define FEED_TESTS_FAULTS_H

#include <stdbool.h>

typedef enum { FAULT_ALLOCATE, FAULT_THREAD, FAULT_READ, FAULT_WRITE, FAULT_KINDS } fault_kind;

/* Call `n` from now, counted from 1 over all threads, fails; if `lasting`, so do all after it. With
 * an `n` of 0 calls are only counted. */
void fault_arm(fault_kind kind, long n, bool lasting);

/* Returns how many calls of the kind were made since fault_arm(). */
long fault_disarm(void);

/* jansson 2.14 runs past the end of its token buffer if it cannot grow that just at a closing
 * quote, as for any key of 14 characters. After this call that one allocation never fails. */
void fault_spare_json_tokens(void);

typedef struct {
    long allocations, threads, files;
} fault_holdings;

fault_holdings fault_held(void);

#endif
