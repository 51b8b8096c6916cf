# A stray -march on one library. `make BITS_ARCH=rv64gc` is the sound build.
CC = clang-22 --target=riscv64-linux-gnu
CFLAGS = -O2 -march=rv64gc
LDFLAGS = -fuse-ld=lld -static
BITS_ARCH = rv64gc_zbb

app: main.o libbits.a
	subtarget check --baseline rv64gc --run -- $(CC) $(LDFLAGS) $^ -o $@

libbits.a: bits.o
	$(AR) rcs $@ $^

bits.o: CFLAGS += -march=$(BITS_ARCH)
