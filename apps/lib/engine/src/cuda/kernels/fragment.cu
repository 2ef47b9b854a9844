// Products in TF32 of factors that are in registers.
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
