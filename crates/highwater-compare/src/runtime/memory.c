/* The memory of one call: what pointers reach, the outputs in it, and the stack. */
enum { HIGHWATER_MARGIN = 4096, HIGHWATER_PAINTED = 64 << 10 };

/* The margins of each block. Where one is 0, even a read of the next element shows. */
static highwater_size highwater_before = HIGHWATER_MARGIN, highwater_after = HIGHWATER_MARGIN;

/* What one pointer reaches. It has a margin on each side, and then pages that cannot be touched. */
struct highwater_block {
  const char *name;
  void *slot;
  char *start;
  highwater_size bytes;
  /* 1 if only a change to what the old version left alone counts, and 2 if any does. */
  int is_compared;
};

/* Elements of one output, at equal distances. */
struct highwater_row {
  int port, kind;
  unsigned bytes;
  char *first;
  highwater_int count, stride;
};

static struct highwater_block *highwater_blocks;
static struct highwater_row *highwater_rows;
static highwater_size highwater_block_count, highwater_row_count;
static char *highwater_stack, *highwater_mark;
static int highwater_paint = 0x5a;

static int highwater_is_poisoned(void) { return HIGHWATER_SANITIZED && highwater_plan->is_whole; }

void highwater_reach(const char *name, void *slot, highwater_int bytes, int is_compared) {
  highwater_size page = highwater_page_bytes(), guard = 16 * page;
  highwater_size inside = ((highwater_size)bytes + 2 * HIGHWATER_MARGIN + page - 1) / page * page;
  struct highwater_block block;
  __builtin_memcpy(&block.start, slot, sizeof block.start);
  if (block.start) return;
  block.start = highwater_map(inside + 2 * guard, HIGHWATER_PRIVATE);
  highwater_mprotect(block.start, guard, 0);
  highwater_mprotect(block.start + guard + inside, guard, 0);
  block.start += guard + (highwater_after ? highwater_before : inside - bytes);
  block.name = name, block.slot = slot, block.bytes = bytes, block.is_compared = is_compared;
  __builtin_memset(block.start - highwater_before, 1, highwater_before);
  __builtin_memset(block.start + bytes, 1, highwater_after);
#if HIGHWATER_SANITIZED
  if (highwater_is_poisoned()) {
    __asan_poison_memory_region(block.start - HIGHWATER_MARGIN, HIGHWATER_MARGIN);
    __asan_poison_memory_region(block.start + bytes, HIGHWATER_MARGIN);
  }
#endif
  highwater_blocks = (struct highwater_block *)highwater_grow(highwater_blocks, highwater_block_count, sizeof block);
  highwater_blocks[highwater_block_count++] = block;
  __builtin_memcpy(slot, &block.start, sizeof block.start);
}

/* Where a pointer points, in terms that hold in both versions: 0 is null, and 1 is elsewhere. */
static highwater_bits highwater_locate(const void *slot) {
  highwater_size address, at;
  __builtin_memcpy(&address, slot, sizeof address);
  for (at = 0; at < highwater_block_count; at++) {
    highwater_size offset = address - (highwater_size)highwater_blocks[at].start;
    if (offset <= highwater_blocks[at].bytes) return (at + 1) * 10000000000ULL + offset;
  }
  return address != 0;
}

/* Gives elements their values, and notes them if they are outputs. */
void highwater_prepare(int port, int kind, void *first, unsigned bytes, highwater_int count,
                       highwater_int stride) {
  struct highwater_row row;
  row.port = port, row.kind = kind, row.bytes = bytes;
  row.first = (char *)first, row.count = count, row.stride = stride;
  if (highwater_plan->ports[port].uses & HIGHWATER_FILLED) highwater_fill(port, kind, first, bytes, count, stride);
  highwater_rows = (struct highwater_row *)highwater_grow(highwater_rows, highwater_row_count, sizeof row);
  highwater_rows[highwater_row_count++] = row;
}

/* Paints the top of the free stack, so that what the kernel uses can be seen afterwards. */
__attribute__((noinline, no_sanitize_address)) void highwater_enter(void) {
  volatile highwater_bits *word;
  highwater_bits paint = highwater_paint * 0x0101010101010101ULL;
  highwater_mark = (char *)((highwater_size)__builtin_frame_address(0) & ~(highwater_size)7);
  word = (volatile highwater_bits *)(void *)(highwater_mark - HIGHWATER_PAINTED);
  while ((char *)word < highwater_mark - 128) *word++ = paint;
}

/* The first calls are not measured: they also bind symbols and start threads. */
__attribute__((noinline, no_sanitize_address)) void highwater_leave(void) {
  const volatile highwater_bits *word = (highwater_bits *)(void *)(highwater_mark - HIGHWATER_PAINTED);
  highwater_bits paint = highwater_paint * 0x0101010101010101ULL;
  highwater_size page, pages, at;
  char *is_resident, *lowest;
  if (highwater_report->call < HIGHWATER_CALLS - 1) return;
  while ((char *)word < highwater_mark - 128 && *word == paint) word++;
  lowest = (char *)word;
  page = highwater_page_bytes();
  pages = (highwater_mark - HIGHWATER_PAINTED - highwater_stack) / page;
  is_resident = highwater_map(pages, HIGHWATER_PRIVATE);
  highwater_mincore(highwater_stack, pages * page, is_resident);
  for (at = 0; at < pages && !(is_resident[at] & 1);) at++;
  if (at < pages) {
    for (lowest = highwater_stack + at * page; lowest < highwater_stack + (at + 1) * page && !*lowest;) lowest++;
  }
  highwater_report->stack = highwater_mark - lowest;
}

static highwater_bits highwater_digest(const char *bytes, highwater_size count) {
  highwater_bits digest = 0, word;
  highwater_size at;
  for (at = 0; at + sizeof word <= count; at += sizeof word) {
    __builtin_memcpy(&word, bytes + at, sizeof word);
    if (word) digest = (digest ^ word) * 0x9e3779b97f4a7c15ULL + at;
  }
  for (; at < count; at++)
    if (bytes[at]) digest = highwater_mix(digest + bytes[at] + at);
  return digest;
}

static void highwater_block_differs(const char *wording, const struct highwater_block *block) {
  static char place[HIGHWATER_TEXT];
  highwater_format(place, sizeof place, wording, block->name);
  highwater_differs(place, "", "");
}

/* Records all outputs. Then it clears them, and what is left in a block was written elsewhere. */
void highwater_finish(void) {
  struct highwater_block *block, *end = highwater_blocks + highwater_block_count;
  struct highwater_row *row, *last = highwater_rows + highwater_row_count;
  highwater_bits seen;
  highwater_int at;
  highwater_expect(highwater_plan->port_count);
  for (row = highwater_rows; row < last; row++)
    if (highwater_plan->ports[row->port].uses & HIGHWATER_COMPARED)
      highwater_compare(row->port, row->kind, row->first, row->bytes, row->count, row->stride);
  for (block = highwater_blocks; block < end; block++) {
    seen = highwater_locate(block->slot);
    if (highwater_exchange(seen) != seen) highwater_block_differs("the pointer %s", block);
  }
  for (block = highwater_blocks; block < end; block++) __builtin_memset(block->slot, 0, sizeof(void *));
  for (row = highwater_rows; row < last; row++) {
    if (highwater_locate(&row->first) < 2) continue;
    if (row->stride == row->bytes) __builtin_memset(row->first, 0, row->count * row->bytes);
    else for (at = 0; at < row->count; at++) __builtin_memset(row->first + at * row->stride, 0, row->bytes);
  }
  for (block = highwater_blocks; block < end; block++) {
    /* The old version may have copied padding, which the new one need not do alike. */
    seen = block->is_compared ? highwater_digest(block->start, block->bytes) : 0;
    at = (highwater_int)highwater_exchange(seen);
    if ((highwater_bits)at != seen && (!at || block->is_compared > 1))
      highwater_block_differs("a part of *%s that the kernel does not name", block);
    if (highwater_is_poisoned()) continue;
    seen = highwater_digest(block->start - highwater_before, highwater_before) ^
           highwater_mix(highwater_digest(block->start + block->bytes, highwater_after));
    if (highwater_exchange(seen) != seen) highwater_block_differs("the memory around %s", block);
  }
  highwater_block_count = highwater_row_count = 0;
}

