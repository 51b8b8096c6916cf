/* With Zbb this is one cpop instruction, which traps on an rv64gc board. */
int bits_set(unsigned long word) { return __builtin_popcountl(word); }
