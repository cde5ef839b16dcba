#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

//: affine x=8
void parallel(double complex *x) {
#pragma omp parallel for
  for (size_t i = 0; i < 8; i++) x[i] *= I * cos(M_PI * i);
}

#include <ctype.h>
//: affine text=4
int classes_of_characters(const char text[4]) {
  int count = 0;
  for (int i = 0; i < 4; i++) count += isdigit(text[i]) != 0;
  return count;
}
