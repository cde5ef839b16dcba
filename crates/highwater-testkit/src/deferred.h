/* Hooks that count what is transferred and, under LATEST, put it off until the kernel waits. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct { void *to; const void *from; size_t bytes; } pending[1 << 16];
static size_t pending_count;
static unsigned long long moved[2];

static void finish_transfers(void) {
  for (size_t at = 0; at < pending_count; at++) memcpy(pending[at].to, pending[at].from, pending[at].bytes);
  pending_count = 0;
}

static void start_transfer(int is_store, void *to, const void *from, long long count, size_t size) {
  if (count < 1 || pending_count == sizeof pending / sizeof *pending) abort();
  moved[is_store] += count;
  pending[pending_count].to = to;
  pending[pending_count].from = from;
  pending[pending_count++].bytes = count * size;
#ifndef LATEST
  finish_transfers();
#endif
}

static void check_totals(void) {
  static const unsigned long long expected[2] = {HIGHWATER_TOTALS};
  if (moved[0] != expected[0] || moved[1] != expected[1]) {
    fprintf(stderr, "moved %llu and %llu, not %llu and %llu\n", moved[0], moved[1], expected[0], expected[1]);
    abort();
  }
  moved[0] = moved[1] = 0;
}

#define HIGHWATER_RETURNED(is_new) if (is_new) check_totals()
#define HIGHWATER_LOAD(to, from, count) start_transfer(0, to, from, count, sizeof *(to))
#define HIGHWATER_STORE(to, from, count) start_transfer(1, to, from, count, sizeof *(to))
#define HIGHWATER_WAIT() finish_transfers()
