/* A testbench written by highwater. Compile it with the flags of the kernel's own file, and run it.
   It exits with 0 if the kernel as written and as rewritten give the same bits. */
enum highwater_kind { HIGHWATER_TRUTH, HIGHWATER_INTEGER, HIGHWATER_REAL, HIGHWATER_COMPLEX };
static int highwater_rewritten;
static void highwater_call(void);

/* An array has the address of its first element; a pointer has another, and may need memory. */
#define HIGHWATER_REACH(x, size) \
  if ((void *)&(x) != (void *)(x)) highwater_allocate((void *)&(x), size)
#define HIGHWATER_SET(x, value) \
  if ((x) != (value)) highwater_store((void *)&(x), sizeof(x), value)
#define HIGHWATER_QUOTE(prefix, name) #prefix #name
#define HIGHWATER_JOIN(prefix, name) HIGHWATER_QUOTE(prefix, name)
#define HIGHWATER_SYMBOL(name) HIGHWATER_JOIN(__USER_LABEL_PREFIX__, name)

/* The C library is reached by its symbols, so that no header meets the names of the file below. */
int highwater_printf(const char *, ...) __asm__(HIGHWATER_SYMBOL(printf));
void *highwater_realloc(void *, __SIZE_TYPE__) __asm__(HIGHWATER_SYMBOL(realloc));
void highwater_exit(int) __asm__(HIGHWATER_SYMBOL(exit));
void highwater_srand(unsigned) __asm__(HIGHWATER_SYMBOL(srand));
int highwater_setrlimit(int, const unsigned long *) __asm__(HIGHWATER_SYMBOL(setrlimit));
int highwater_execv(const char *, char **) __asm__(HIGHWATER_SYMBOL(execv));

enum { HIGHWATER_CALLS = 4 };

struct highwater_list {
  char *bytes;
  __SIZE_TYPE__ length, room;
};

/* Elements of one output, at equal distances. */
struct highwater_run {
  const char *name, *first;
  long long count, stride;
  unsigned size;
  enum highwater_kind kind;
};

static struct highwater_list highwater_log, highwater_outputs, highwater_blocks;
static __SIZE_TYPE__ highwater_compared;
static unsigned long long highwater_state, highwater_values;
static int highwater_calls;

static void *highwater_resize(void *block, __SIZE_TYPE__ size) {
  void *resized = highwater_realloc(block, size ? size : 1);
  if (!resized) {
    highwater_printf("out of memory\n");
    highwater_exit(2);
  }
  return resized;
}

static void highwater_push(struct highwater_list *list, const void *item, unsigned size) {
  if (list->length + size > list->room) {
    list->room = 2 * list->room + 4096;
    list->bytes = highwater_resize(list->bytes, list->room);
  }
  __builtin_memcpy(list->bytes + list->length, item, size);
  list->length += size;
}

unsigned highwater_random(void) {
  highwater_state = highwater_state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (unsigned)(highwater_state >> 33);
}

double highwater_real(void) { return 0.5 + highwater_random() / 2147483659.0; }

void highwater_allocate(void *pointer, unsigned long long size) {
  void *block;
  __builtin_memcpy(&block, pointer, sizeof block);
  if (block) return;
  block = __builtin_memset(highwater_resize(0, size), 0, size);
  highwater_push(&highwater_blocks, &block, sizeof block);
  __builtin_memcpy(pointer, &block, sizeof block);
}

#define HIGHWATER_PUT(type, value)                             \
  if (size == sizeof(type)) {                                  \
    type converted = (type)(value);                            \
    __builtin_memcpy(element, &converted, sizeof converted);   \
    return;                                                    \
  }

void highwater_store(void *element, unsigned size, long long value) {
  HIGHWATER_PUT(char, value)
  HIGHWATER_PUT(short, value)
  HIGHWATER_PUT(int, value)
  HIGHWATER_PUT(long long, value)
}

static void highwater_fill(char *element, unsigned size, enum highwater_kind kind, unsigned limit) {
  if (kind == HIGHWATER_TRUTH) {
    highwater_store(element, size, highwater_random() % 2);
  } else if (kind == HIGHWATER_INTEGER) {
    highwater_store(element, size, 1 + highwater_random() % (limit - 1));
  } else if (kind == HIGHWATER_COMPLEX) {
    highwater_fill(element, size / 2, HIGHWATER_REAL, limit);
    highwater_fill(element + size / 2, size / 2, HIGHWATER_REAL, limit);
  } else {
    HIGHWATER_PUT(float, highwater_real())
    HIGHWATER_PUT(double, highwater_real())
    HIGHWATER_PUT(long double, highwater_real())
  }
}

/* Gives an element a random value. It is an output if it has a name. */
void highwater_prepare(const char *name, void *element, unsigned size, enum highwater_kind kind,
                       unsigned limit) {
  struct highwater_run run = {name, element, 1, 0, size, kind};
  highwater_fill(element, size, kind, limit);
  if (!name) return;
  if (highwater_outputs.length) {
    struct highwater_run *last = (void *)(highwater_outputs.bytes + highwater_outputs.length);
    long long distance = (long long)((__SIZE_TYPE__)element - (__SIZE_TYPE__)(--last)->first);
    if (last->name == name && last->count == 1 && 0 < distance && distance <= 4096)
      last->stride = distance;
    if (last->name == name && distance == last->count * last->stride) {
      last->count++;
      return;
    }
  }
  highwater_push(&highwater_outputs, &run, sizeof run);
}

static void highwater_differs(const char *name) {
  highwater_printf("FAILED: %s differs in call %d\n", name, highwater_calls + 1);
  highwater_exit(1);
}

static void highwater_record_bytes(const char *name, const void *bytes, unsigned size) {
  if (!highwater_rewritten) {
    highwater_push(&highwater_log, bytes, size);
  } else if (highwater_compared + size > highwater_log.length ||
             __builtin_memcmp(highwater_log.bytes + highwater_compared, bytes, size)) {
    highwater_differs(name);
  } else {
    highwater_compared += size;
  }
}

#define HIGHWATER_GET(type)                                    \
  if (size == sizeof(type)) {                                  \
    type stored;                                               \
    __builtin_memcpy(&stored, element, sizeof stored);         \
    value = stored;                                            \
  }

/* C leaves open the bits of a NaN and the padding of a long double, so those are not compared. */
void highwater_record(const char *name, const void *element, unsigned size,
                      enum highwater_kind kind) {
  highwater_values += highwater_rewritten;
  if (kind == HIGHWATER_REAL && size >= sizeof(float)) {
    long double value = 0;
    double parts[2] = {-1, -1};
    HIGHWATER_GET(float)
    HIGHWATER_GET(double)
    HIGHWATER_GET(long double)
    if (!__builtin_isnan(value)) {
      parts[0] = (double)value;
      parts[1] = __builtin_isinf(parts[0]) ? 0 : (double)(value - parts[0]);
    }
    highwater_record_bytes(name, parts, sizeof parts);
  } else {
    highwater_record_bytes(name, element, size);
  }
}

void highwater_record_outputs(void) {
  struct highwater_run *runs = (void *)highwater_outputs.bytes;
  for (__SIZE_TYPE__ at = 0; at < highwater_outputs.length / sizeof *runs; at++)
    for (long long index = 0; index < runs[at].count; index++)
      highwater_record(runs[at].name, runs[at].first + index * runs[at].stride, runs[at].size,
                       runs[at].kind);
  highwater_outputs.length = 0;
}

int main(int count, char **arguments) {
#ifdef __linux__
  /* Kernels keep whole frames on the stack, so start again with a large one. 3 is RLIMIT_STACK. */
  const unsigned long stack[2] = {3UL << 30, 3UL << 30};
  char *again[3] = {arguments[0], "again", 0};
  if (count == 1 && highwater_setrlimit(3, stack) == 0) highwater_execv("/proc/self/exe", again);
#endif
  (void)count, (void)arguments;
  for (highwater_rewritten = 0; highwater_rewritten < 2; highwater_rewritten++)
    for (highwater_calls = 0; highwater_calls < HIGHWATER_CALLS; highwater_calls++) {
      highwater_state = 2463534242ULL * (highwater_calls + 1);
      highwater_srand(highwater_calls + 1);
      highwater_call();
      highwater_record_outputs();
      highwater_record_bytes("the number of calls to other functions", &highwater_calls,
                             sizeof highwater_calls);
    }
  if (highwater_compared != highwater_log.length) highwater_differs("the number of values");
  highwater_printf("ok: %llu values are identical over %d calls\n", highwater_values,
                   HIGHWATER_CALLS);
  return 0;
}

#define main highwater_unused_main

