enum { TAPS = 4 };
static const int width = 6;

//: affine x=5
void counted_do(int *x) { int n = 5; do *x++ = n; while (--n); }

//: affine x=4
void unequal_bound(int *x) { for (unsigned i = 12; i != 0; i -= 3) x[i] = 0; }

//: affine x=8
void two_iterators(int x[8]) { for (int i = 0, j = 7; i < j; i++, j--) { int t = x[i]; x[i] = x[j]; x[j] = t; } }

//: affine x=6
void induction(int *x) { int k = 0; for (int i = 0; i < 2; i++) for (int j = 0; j < 3; j++) { x[k] = j; k += 2; } }

//: affine x=9
void constants_as_sizes(int *x) { for (int i = 0; i < TAPS; i++) for (int j = 0; j < width; j++) x[i + j] = 0; }

//: affine in=4 out=16
void shifts_and_masks(const int *in, int *out) { for (int i = 0; i < 1 << 4; i++) out[i] = in[i >> 2] + in[i & 3]; }

//: affine in=6 out=6
void clamped(const int *in, int *out) {
  for (int i = 0; i < 6; i++) {
    int left = i - 1;
    if (left < 0) left = 0;
    out[i] = in[left] + in[i + 1 > 5 ? 5 : i + 1];
  }
}

//: affine in=6 out=3
void index_table(const int *in, int *out) {
  static const int offset[3] = {0, 4, 8};
  for (int i = 0; i < 3; i++) out[i] = in[offset[i]] + in[offset[i] + 1];
}

//: affine x=10
void wrapping(int x[256]) { unsigned char at = 250; for (int i = 0; i < 10; i++) x[at++] = i; }

//: affine x=3
void early_break(int *x) { for (int i = 0; i < 10; i++) { if (i == 3) break; x[i] = 0; } }

//: affine x=5
void skipping(int *x) { for (int i = 0; i < 10; i++) { if (i % 2) continue; x[i] = 0; } }

//: affine x=4 y=2
void falling_through(int *x, int *y) {
  for (int i = 0; i < 6; i++)
    switch (i % 3) { case 0: y[i] = 1; /* falls through */ case 1: x[i] = 1; break; default: break; }
}

//: affine x=2
void forward_goto(int *x) { for (int i = 0; i < 4; i++) { if (i >= 2) goto next; x[i] = 0; next:; } }

static int mirrored(int i, int n) { if (i < 0) return -i; if (i >= n) return 2 * n - 2 - i; return i; }

//: affine in=5 out=5
void early_returns(const int *in, int *out) { for (int i = 0; i < 5; i++) out[i] = in[mirrored(i - 2, 5)] + in[mirrored(i + 2, 5)]; }

//: affine ring=5 in=12 out=12
void ring_index(const int *in, int *out, int ring[5]) {
  for (int i = 0, at = 0; i < 12; i++) { out[i] = ring[at]; ring[at] = in[i]; if (++at == 5) at = 0; }
}

//: affine in=8 out=8
void previous_index(const int *in, int *out) { for (int i = 0, last = 7; i < 8; last = i++) out[i] = in[i] + in[last]; }

//: replayed x=5
void doubling(int *x) { for (int span = 1; span <= 16; span <<= 1) x[span] = 0; }

//: replayed x=10
void triangle_by_counter(int *x) { int k = 0; for (int i = 0; i < 4; i++) for (int j = 0; j <= i; j++) x[k++] = 0; }

//: affine w=1 x=4 total=4
void region_that_starts_with_a_loop(double *x) {
  double w;
#pragma scop
  for (int i = 0; i < 4; i++) { w = x[i]; x[i] = w * w; }
#pragma endscop
}

//: affine x=7
static void sized_by_its_caller(int *x, int n) { for (int i = 0; i < n; i++) x[i] = 0; }
void caller(int *x) { int n = 7; sized_by_its_caller(x, n); }

//: affine x=2
void _Pragma("entrypoint") pragma_in_the_declaration(int *x) { x[0] = x[1] = 0; }

//: replayed t=5 out=1
void backward_gotos(int out[1]) {
  int t[8], n = 0;
fill:
  t[n] = n;
  if (++n < 5) goto fill;
  out[0] = 0;
drain:
  if (n == 0) goto done;
  out[0] += t[--n];
  goto drain;
done:;
}
