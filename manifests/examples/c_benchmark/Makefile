CFLAGS ?= -O2 -Wall -Wextra

.build/triad: triad.c Makefile
	mkdir -p .build
	$(CC) $(CFLAGS) -o $@ triad.c
