#include <stdlib.h>
#include <string.h>

//: affine in=8 out=8 --param n=8
void bumped(const int *in, int *out, int n) { while (n--) *out++ = *in++; }

//: affine x=6 --param n=6
void up_to_an_end(float *x, int n) { for (float *end = x + n; x < end; x++) *x *= 2; }

//: affine x=5
void backwards(int x[8]) { for (int *p = &x[7]; p != x + 2; --p) *p = 0; }

static void scale(int *row, int n) { for (int i = 0; i < n; i++) row[i] *= 3; }

//: affine m=8
void rows_as_arguments(int m[4][5]) { scale(m[1], 5); scale(&m[3][2], 3); }

//: affine image=12 sums=3
void flattened(const int *image, int *sums) {
  for (int y = 0; y < 3; y++) {
    int sum = 0;
    for (int x = 0; x < 4; x++) sum += image[y * 16 + x];
    sums[y] = sum;
  }
}

//: affine flat=6
void reshaped(int flat[12]) {
  int (*grid)[4] = (int (*)[4])flat;
  for (int y = 0; y < 3; y++) grid[y][0] = grid[y][3] = y;
}

//: affine m=7
void across_rows(int m[3][4]) { int *p = m[0] + 2; for (int i = 0; i < 7; i++) p[i] = i; }

//: affine a=4 b=4
void ping_pong(int a[4], int b[4]) {
  int *from = a, *to = b;
  for (int pass = 0; pass < 5; pass++) {
    for (int i = 0; i < 4; i++) to[i] = from[3 - i] + 1;
    int *old = from; from = to; to = old;
  }
}

//: affine in=10 out=8
void reset_for_the_next_pass(const int *in, int *out) {
  const int *p = in;
  for (int n = 1; n <= 8; n++) {
    int sum = 0;
    for (int k = 3; k > 0; k--) sum += *p++;
    *out++ = sum;
    p = in + n;
  }
}

//: affine bias=4 out=4
//: warns taken not to be null
void optional(const int *bias, int *out) {
  for (int i = 0; i < 4; i++) { int v = 0; if (bias) v = *bias++; out[i] = v; } // here
}

//: affine out=4 --param bias=0
void given_as_null(const int *bias, int *out) { for (int i = 0; i < 4; i++) out[i] = bias ? bias[i] : 0; }

//: affine raw=3
void untyped(void *raw) { short *p = raw; p[0] = p[1] = p[2] = 1; }

//: affine t=4 in=6 out=4
void copied(const int *in, int *out) {
  int t[8];
  memset(t, 0, sizeof t);
  memcpy(t + 1, in, 6 * sizeof *in);
  memcpy(out, t + 4, 4 * sizeof(int));
}

//: affine line=8
void shifted(int line[8], int x) { memmove(line + 1, line, 7 * sizeof(int)); line[0] = x; }

//: affine t=5 out=5
void on_the_heap(int *out) {
  int *t = malloc(5 * sizeof *t);
  for (int i = 0; i < 5; i++) t[i] = i;
  for (int i = 0; i < 5; i++) out[i] = t[4 - i];
  free(t);
}

//: affine m=12 --param rows=3 --param columns=4
void variable_length(int rows, int columns, int m[rows][columns]) {
  for (int y = 0; y < rows; y++) for (int x = 0; x < columns; x++) m[y][x] = x;
}
