#include <setjmp.h>
#include <stdlib.h>

//: refused `recursive` is recursive
int recursive(int n) { return n ? recursive(n - 1) : 0; } // here

//: refused the size `n` has no value
void missing_size(int *x, int n) { for (int i = 0; i < n; i++) x[i] = 0; } // here

//: refused the extent of `table` is needed
int missing_extent(const int *table, const int *in) { return table[in[0]]; } // here

//: refused does not fit the type of `n` --param n=300
void size_out_of_range(int *x, unsigned char n) { for (int i = 0; i < n; i++) x[i] = 0; } // here

//: refused jumps into a block
void goto_into_a_block(int *x) { { inner: x[0]--; } if (x[0])
  goto inner; // here
}

//: refused this `case` is inside another statement
void duffs_device(int *x) { int n = 2; switch (x[0]) { case 0: do { x[1] = 0;
  case 1: x[2] = 0; } while (--n); } // here
}

//: refused a number is used as an address
void device_register(void) { *(volatile int *)0x4000 = 1; } // here

//: refused is read before it is set
void unset_pointer(void) { int *p; *p = 0; } // here

//: refused this pointer is null
void null_pointer(void) { int *p = 0; *p = 0; } // here

int *find(void);

//: refused what this pointer points at is not known
void foreign_memory(void) { find()[0] = 1; } // here

struct pair { int first, second; };

//: refused is used to reach beyond it
int across_members(struct pair *p) { return (&p->first)[1]; } // here

struct flags { unsigned ready : 1; };

typedef int lanes __attribute__((vector_size(16)));

//: refused a type that an attribute changes
void vectors(void) { lanes v; v = v + v; } // here

//: refused `_Generic` is not read
int generic(int x) { return _Generic(x, int: 1); } // here

//: refused depends on data or on an iterator
void ragged(const int *n) { int t[2][*n]; t[0][0] = 1; } // here

//: refused has no `#pragma endscop`
void open_region(int *x) {
#pragma scop // here
  x[0] = 0;
}

//: refused this jump leaves the kernel's region
void leaving_the_region(int *x) {
#pragma scop
  if (x[0]) return; // here
#pragma endscop
}

//: refused `y` is not declared
void undeclared(int *x) { x[0] = y; } // here

//: refused syntax error: expected `]`
void unbalanced(int *x) { x[0 = 1; } // here


//: refused an address is used as a number
void address_in_a_register(volatile long *source) { int t[4] = {0}; *source = (long)t; } // here

//: refused pointers into different arrays
long unrelated_pointers(void) { int x[2], y[2]; return x - y; } // here

static void clear(int *x) { *x = 0; }

//: refused a call through a pointer to an unknown function
void chosen_function(void (*visit)(int *), int *x) { if (*x) visit = clear; visit(x); } // here

//: refused this inline assembly is not read
void assembly_that_jumps(void) { __asm__ goto("" : : : : end); end:; } // here

//: refused what this pointer points at is not known
void new_memory_each_time(void) { for (int i = 0; i < 2; i++) { int *p = find(); *p = 1; } } // here

typedef struct link link;
struct link { int value; link *next; };

//: refused the extent of `at.value` is needed
int linked_list(link *at, int sum) { for (int i = 0; i < 99; i++) { sum += at->value; at = at->next; } return sum; } // here
