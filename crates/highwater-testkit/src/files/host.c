/* Runs the `main` of a shared library. The sanitizers and OpenMP are linked once, here, which costs
   several times more than compiling a small file. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int count, char **arguments) {
  const struct rlimit no_core = {0, 0}, seconds = {10, 10};
  void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  int (*entry)(void) = library ? (int (*)(void))dlsym(library, "main") : NULL;
  if (!entry) {
    fprintf(stderr, "error: %s\n", dlerror());
    return 1;
  }
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_CPU, &seconds);
  alarm(120); /* A deadlock uses no processor time. */
  return entry();
}
