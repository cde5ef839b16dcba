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

//: refused jumps backwards
void backward_goto(int *x) { again: if (--x[0])
  goto again; // here
}

//: refused this `case` is inside another statement
void duffs_device(int *x) { int n = 2; switch (x[0]) { case 0: do { x[1] = 0;
  case 1: x[2] = 0; } while (--n); } // here
}

//: refused a pointer is stored in the array
void table_of_pointers(int *x) { int *rows[2]; rows[0] = x; } // here

//: refused a number is used as an address
void device_register(void) { *(volatile int *)0x4000 = 1; } // here

//: refused an address is used as a number
long address_arithmetic(int *x) { return (long)x & 3; } // here

//: refused pointers into different arrays
long unrelated_pointers(int *x, int *y) { return x - y; } // here

//: refused is read before it is set
void unset_pointer(void) { int *p; *p = 0; } // here

//: refused this pointer is null
void null_pointer(void) { int *p = 0; *p = 0; } // here

//: refused a call through a pointer to an unknown function
void callback(void (*visit)(int)) { visit(1); } // here

int *find(void);

//: refused what this pointer points at is not known
void foreign_memory(void) { find()[0] = 1; } // here

struct pair { int first, second; };

//: refused is used to reach beyond it
int across_members(struct pair *p) { return (&p->first)[1]; } // here

struct flags { unsigned ready : 1; };

//: refused a bit-field is not read
int bit_field(struct flags *f) { return f->ready; } // here

typedef int lanes __attribute__((vector_size(16)));

//: refused a type that an attribute changes
void vectors(void) { lanes v; v = v + v; } // here

//: refused inline assembly is not read
void assembly(void) { __asm__("nop"); } // here

//: refused `realloc` is not read
void growing(void) { int *p = malloc(4); p = realloc(p, 8); } // here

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

//: refused accessed through a pointer to another type
long double punned_wide(int *x) { return *(long double *)x; } // here
