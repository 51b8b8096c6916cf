# A stray -march on one library. -Dbits_arch=rv64gc is the sound build.
project('app', 'c')

bits = static_library('bits', 'bits.c', c_args: '-march=' + get_option('bits_arch'))
executable('app', 'main.c', link_with: bits)
