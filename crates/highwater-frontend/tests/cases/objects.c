#include <stdint.h>

struct pixel { uint8_t luma; int16_t chroma; };
typedef struct { int taps; const float *gain; float state[8]; } filter;

//: affine in.luma=4 out.luma=4 out.chroma=4
void members(const struct pixel *in, struct pixel *out) {
  for (int i = 0; i < 4; i++) { struct pixel p = {in[i].luma, 0}; out[i] = p; }
}

//: affine f->gain=3 f->state=3 --param f->taps=3
void settings(filter *f) { for (int i = 0; i < f->taps; i++) f->state[i] *= f->gain[i]; }

//: affine t=2 out=1
void initialiser_list(int *out) { int t[6] = {1, [4] = 2}; out[0] = t[1] + t[4]; }

//: affine history=4
int static_state(int x) {
  static int history[4];
  for (int i = 3; i > 0; i--) history[i] = history[i - 1];
  history[0] = x;
  return history[3];
}

//: affine u.flat=3 out=3
void union_of_arrays(int *out) {
  union { int flat[6]; int grid[2][3]; } u;
  for (int i = 0; i < 6; i++) u.flat[i] = i;
  for (int i = 0; i < 3; i++) out[i] = u.grid[1][i];
}

//: affine t=3 t_2=1 out=3
void shadowing(float *out) {
  float t[3] = {1, 2, 3};
  for (int i = 0; i < 3; i++) { out[i] = t[i]; { float t = out[i]; out[i] = t * t; } }
}

static const short weights[4] = {1, 2, 3, 4};

//: affine weights=0 x=4
void constant_table(int *x) { for (int i = 0; i < 4; i++) x[i] *= weights[i]; }

int frame[6];

//: affine frame=1 out=6 --temp frame
void temporary_global(int *out) { for (int i = 0; i < 6; i++) { frame[i] = i; out[i] = frame[i]; } }

//: affine in=2 out=0 --stream in --stream out
void streamed(const int *in, int *out) { for (int i = 0; i < 50; i++) out[i] = in[i] + in[i + 2]; }

//: affine x=3
void old_style(x) int *x; { x[0] = x[1] + x[2] + x[3]; }

//: affine x=1 total=1
int punned(float *x) { return *(int *)x; }

//: affine x=1 total=1
int punned_union(float x) { union { float real; int bits; } u; u.real = x; return u.bits; }
