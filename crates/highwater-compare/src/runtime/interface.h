/* What the code that calls one version needs of the driver. All of it is C89, and also C++. */
#ifdef __cplusplus
#define HIGHWATER_C extern "C"
#define HIGHWATER_EXPORT extern "C" __attribute__((visibility("default")))
struct highwater_void {};
template <class T> T operator,(T value, highwater_void) { return value; }
#define HIGHWATER_RESULT(call) (call, highwater_void())
#else
#define HIGHWATER_C
#define HIGHWATER_EXPORT __attribute__((visibility("default")))
#define HIGHWATER_RESULT(call) \
  __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(call), void), (call, 0), call)
#endif

#if defined __SANITIZE_ADDRESS__
#define HIGHWATER_SANITIZED 1
#elif defined __has_feature
#if __has_feature(address_sanitizer)
#define HIGHWATER_SANITIZED 1
#endif
#endif
#ifndef HIGHWATER_SANITIZED
#define HIGHWATER_SANITIZED 0
#endif

/* A header that is included first may define this, to check something after each call. */
#ifndef HIGHWATER_RETURNED
#define HIGHWATER_RETURNED(is_new)
#endif

/* The C library is reached by its symbols, so that no header meets the names of the user's file. */
#define HIGHWATER_QUOTE(prefix, name) #prefix #name
#define HIGHWATER_JOIN(prefix, name) HIGHWATER_QUOTE(prefix, name)
#define HIGHWATER_SYMBOL(name) __asm__(HIGHWATER_JOIN(__USER_LABEL_PREFIX__, name))

typedef __SIZE_TYPE__ highwater_size;
__extension__ typedef long long highwater_int;
__extension__ typedef unsigned long long highwater_bits;

enum highwater_kind {
  HIGHWATER_TRUTH,
  HIGHWATER_SIGNED,
  HIGHWATER_UNSIGNED,
  HIGHWATER_REAL,
  HIGHWATER_COMPLEX,
  HIGHWATER_POINTER,
  HIGHWATER_OTHER
};
enum { HIGHWATER_FILLED = 1, HIGHWATER_COMPARED = 2, HIGHWATER_WRITTEN = 4 };

/* Something that gets values or is looked at. */
struct highwater_port {
  const char *name;
  int uses;
  /* Its values lie between these, unless `most` is less than `least`. */
  highwater_int least, most;
  /* Its extents after the first, up to a 0. */
  highwater_int rows[8];
};

struct highwater_plan {
  const struct highwater_port *ports;
  int port_count;
  const double *constants;
  int constant_count, trials, seconds;
  /* Whether the kernel is the whole of its function, so that all that it reaches is known. */
  int is_whole;
  int is_sanitized;
  highwater_int stack_bytes, stack_allowance;
};

HIGHWATER_EXPORT void highwater_reach(const char *, void *, highwater_int, int);
HIGHWATER_EXPORT void highwater_store(void *, unsigned, highwater_int);
HIGHWATER_EXPORT void highwater_prepare(int, int, void *, unsigned, highwater_int, highwater_int);
HIGHWATER_EXPORT void highwater_fill(int, int, void *, unsigned, highwater_int, highwater_int);
HIGHWATER_EXPORT void highwater_record(int, int, const void *, unsigned, highwater_int, highwater_int);
HIGHWATER_EXPORT void highwater_derive(int, int, void *, unsigned, double);
HIGHWATER_EXPORT void highwater_enter(void);
HIGHWATER_EXPORT void highwater_leave(void);
HIGHWATER_EXPORT void highwater_finish(void);
HIGHWATER_C void highwater_set_threads(int) HIGHWATER_SYMBOL(omp_set_num_threads);

/* An array has the address of its first element; a pointer has another, and may need memory. */
#define HIGHWATER_REACH(x, bytes, is_compared) \
  if ((void *)&(x) != (void *)(x)) highwater_reach(#x, (void *)&(x), bytes, is_compared)
#define HIGHWATER_SET(x, value) \
  if ((x) != (value)) highwater_store((void *)&(x), sizeof(x), value)
/* The kind of something that the model does not hold. */
#define HIGHWATER_KIND(x)                                                                \
  (__builtin_classify_type(x) == 8   ? HIGHWATER_REAL                                    \
   : __builtin_classify_type(x) == 9 ? HIGHWATER_COMPLEX                                 \
   : __builtin_classify_type(x) == 5 ? HIGHWATER_POINTER                                 \
   : __builtin_classify_type(x) < 5  ? HIGHWATER_SIGNED                                  \
                                     : HIGHWATER_OTHER)

