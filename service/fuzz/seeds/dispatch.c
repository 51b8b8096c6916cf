/* A little of everything that the reader of instructions looks for. */
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__
#define NEWER() __asm__ volatile("vzeroupper; popcnt %%eax, %%eax" ::: "eax")
#define ASK(answer) __asm__ volatile("cpuid" : "=c"(answer) : "a"(1) : "ebx", "edx")
#else
#define NEWER() __asm__ volatile(".arch armv9-a\n ptrue p0.b; ldaddal wzr, wzr, [sp]")
#define ASK(answer) __asm__ volatile("mrs %0, id_aa64isar0_el1" : "=r"(answer))
#endif

long features;
int calls;

__attribute__((constructor)) static void detect(void) {
  ASK(features);
  if (!features) exit(1);
}

__attribute__((weak)) void kernel_avx(void) { NEWER(); }

int main(int count, char **words) {
  __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST);
  switch (count) {
  case 1: kernel_avx(); break;
  case 2: abort();
  case 3: return puts(*words);
  case 4: NEWER(); break;
  case 5: for (;;) puts("/proc/cpuinfo");
  }
  NEWER();
  return 0;
}
