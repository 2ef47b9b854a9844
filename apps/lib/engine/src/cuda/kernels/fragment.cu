// Products on the tensor cores of factors that are in registers: in TF32, or in the 16-bit type that
// PTX calls HALF.
//
// If EXACT, each factor is split into two TF32 numbers, and three products give f32's accuracy
// (Ootomo and Yokota, 2022).

template <int N> struct Fragment {
    unsigned high[N], low[N];

    __device__ void set(int i, float value) {
        high[i] = to_tf32(__float_as_uint(value));
        low[i] = __float_as_uint(value - __uint_as_float(high[i]));
    }
};

__device__ void multiply(float (&sum)[4], const Fragment<4> &a, ELEMENT b0, ELEMENT b1) {
    Fragment<2> b;
    b.set(0, widen(b0)), b.set(1, widen(b1));
    // TF32 holds either 16-bit float as it is.
    if (sizeof(ELEMENT) == 2) b.high[0] = __float_as_uint(widen(b0)), b.high[1] = __float_as_uint(widen(b1));
    if (EXACT) {
        multiply_tf32(sum, a.low[0], a.low[1], a.low[2], a.low[3], b.high[0], b.high[1]);
        multiply_tf32(sum, a.high[0], a.high[1], a.high[2], a.high[3], b.low[0], b.low[1]);
    }
    multiply_tf32(sum, a.high[0], a.high[1], a.high[2], a.high[3], b.high[0], b.high[1]);
}

#ifdef HALF
// A warp adds the product of 16 × 16 values `a` and 16 × 8 values `b` to its sums.
__device__ void multiply_halves(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif
