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
