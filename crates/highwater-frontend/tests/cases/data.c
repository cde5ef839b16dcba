//: affine x=8
void clamp_of_values(int x[8]) { for (int i = 0; i < 8; i++) if (x[i] < 0) x[i] = 0; }

//: affine in=8 out=8
void written_either_way(const int *in, int *out) { for (int i = 0; i < 8; i++) if (in[i] > 3) out[i] = 1; else out[i] = 2; }

//: affine in=8 out<=8
void written_sometimes(const int *in, int *out) {
  for (int i = 0; i < 8; i++)
    if (in[i] > 3) // here
      out[i] = 1;
}

//: affine in=6 table<=4 out=6
void masked_lookup(const int *in, const int *table, int *out) {
  for (int i = 0; i < 6; i++) out[i] = table[in[i] & 3]; // here
}

//: affine in=6 table<=20 out=6 --param table[]=20
void given_length(const int *in, const int *table, int *out) {
  for (int i = 0; i < 6; i++) out[i] = table[in[i]]; // here
}

//: affine length=1 x<=16 y=3
void bound_from_data(const int *length, int x[16], int *y) {
  for (int i = 0; i < *length; i++) x[i] = 0; // here
  for (int i = 0; i < 3; i++) y[i] = 0;
}

//: affine x<=10
int search(const int x[10]) {
  for (int i = 0; i < 10; i++) if (x[i] == 5) return i; // here
  return -1;
}

void elsewhere(const int *);

//: affine x<=12
//: warns has no body here
void unknown_callee(int x[12]) { x[0] = 1; elsewhere(x); } // here

//: affine x<=4
//: warns steers the kernel
void unknown_mode(int *x, int mode) { for (int i = 0; i < 4; i++) if (mode) x[i] = 0; } // here

//: affine in=4 counts<=16
//: warns past the extent 16
void overrun_by_data(const int *in, int counts[16]) {
  for (int i = 0; i < 4; i++) {
    int at = (in[i] & 3) * 4 + i + 1;
    counts[at]++; // here
  }
}

//: affine in=4 counts<=5
void guarded_mask(const int *in, int counts[5]) {
  for (int i = 0; i < 4; i++) { int at = in[i] & 7; if (at < 5) counts[at]++; } // here
}

//: affine x=2
//: warns not safe buffer sizes
void overlapping_tasks(int *x) {
#pragma HLS dataflow // here
  x[0] = x[1] = 0;
}
