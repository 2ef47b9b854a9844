# Leibniz's series.
BEGIN {
    for (k = 0; k < terms; k++) sum += (k % 2 ? -4 : 4) / (2 * k + 1)
    printf "pi is about %.12f\n", sum
}
