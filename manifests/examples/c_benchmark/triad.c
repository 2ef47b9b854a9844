/* Memory bandwidth of a[i] = b[i] + s * c[i], from sizes that fit in a cache to one that may not. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Every size moves the same number of bytes, so each row takes about as long. */
static const size_t TOTAL_KIB = 384 * 1024;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void triad(double *restrict a, const double *restrict b, const double *restrict c, double s,
                  size_t n) {
    for (size_t i = 0; i < n; i++) a[i] = b[i] + s * c[i];
}

int main(void) {
    /* Through a volatile pointer, the compiler cannot drop the passes that are overwritten. */
    void (*volatile kernel)(double *, const double *, const double *, double, size_t) = triad;

    printf("%8s %8s\n", "KiB", "GB/s");
    for (size_t kib = 24; kib <= 12288; kib *= 8) {
        size_t n = kib * 1024 / (3 * sizeof(double)), passes = TOTAL_KIB / kib;
        double *a = malloc(kib * 1024);
        if (!a) return perror("malloc"), 1;
        double *b = a + n, *c = b + n;
        for (size_t i = 0; i < n; i++) a[i] = 0, b[i] = i, c[i] = 2;

        double start = now();
        for (size_t pass = 1; pass <= passes; pass++) kernel(a, b, c, pass, n);
        double seconds = now() - start;

        for (size_t i = 0; i < n; i++)
            if (a[i] != i + 2.0 * passes) return fprintf(stderr, "a[%zu] is wrong\n", i), 1;
        printf("%8zu %8.2f\n", kib, TOTAL_KIB * 1024 / seconds / 1e9);
        free(a);
    }
    puts("all results verified");
    return 0;
}
