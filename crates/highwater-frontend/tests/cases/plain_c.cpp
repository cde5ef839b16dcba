#include <assert.h>
#include <math.h>

extern "C" {
//: affine x=4
void with_linkage(float *x) { for (int i = 0; i < 4; i++) { assert(i < 4); x[i] = sqrtf(float(i)); } }
}

//: affine x=2
void with_bool(int *x) { bool first = true; for (int i = 0; i < 3; i++) { if (not first) x[i] = 0; first = false; } }

//: refused a reference is C++
void by_reference(int &x) { x = 0; } // here

//: refused `new` is C++
void allocating(int *x) { x = new int[4]; } // here

//: refused is C++, and only plain C is read
void streaming(int *x) { hls::stream<int> s; } // here
