#!/bin/sh
# Compiles the probes. The object is kept in the repository, so that only a change to them needs clang, llvm and libbpf-dev.
set -eu
cd "$(dirname "$0")"
hash=$(cat kernel.h ring.h sockets.h streams.h probes.c | sha1sum | cut -d' ' -f1)
clang -target bpf -mcpu=v3 -O2 -g -Wall -Werror -fdebug-compilation-dir=. -I/usr/include/x86_64-linux-gnu \
  -DSOURCE_HASH="\"$hash\"" -c probes.c -o probes.o
llvm-strip -g probes.o
