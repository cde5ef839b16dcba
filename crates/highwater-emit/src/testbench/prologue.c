/* A testbench written by highwater. Compile it with the flags of the kernel's own file, and run it.
   It exits with 0 if the kernel as written and as rewritten give the same bits. */
enum highwater_kind { HIGHWATER_TRUTH, HIGHWATER_INTEGER, HIGHWATER_REAL, HIGHWATER_COMPLEX };
static int highwater_rewritten;
unsigned highwater_random(void);
double highwater_real(void);
void highwater_allocate(void *, unsigned long long);
void highwater_store(void *, unsigned, long long);
void highwater_prepare(const char *, void *, unsigned, enum highwater_kind, unsigned);
void highwater_record(const char *, const void *, unsigned, enum highwater_kind);
void highwater_record_outputs(void);

/* An array has the address of its first element; a pointer has another, and may need memory. */
#define HIGHWATER_REACH(x, count) \
  if ((void *)&(x) != (void *)(x)) highwater_allocate((void *)&(x), (count) * sizeof *(x))
#define HIGHWATER_SET(x, value) \
  if ((x) != (value)) highwater_store((void *)&(x), sizeof(x), value)
#define HIGHWATER_QUOTE(prefix, name) #prefix #name
#define HIGHWATER_JOIN(prefix, name) HIGHWATER_QUOTE(prefix, name)
#define HIGHWATER_SYMBOL(name) HIGHWATER_JOIN(__USER_LABEL_PREFIX__, name)
#define main highwater_unused_main

