#include <stdio.h>

int bits_set(unsigned long word);

int main(int argc, char **argv) {
  printf("%s: %d\n", argv[0], bits_set(argc));
  return 0;
}
