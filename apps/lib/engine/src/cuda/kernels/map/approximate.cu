// Short forms, with no branch, for values that come from 16-bit floats. They are within 5e-7 of the exact
// ones: absolutely for sigmoid, tanh and erf, and else relatively, times |x| for a large power of e.

// Below this, tanh and erf are straight lines, and their formulas would cancel.
constexpr float NEAR_ZERO = 1.0f / 128;

__device__ float approximate_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ float approximate_quotient(float a, float b) {
    asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

__device__ float approximate_exp(float x) { return power_of_two(x * LOG2_E); }

__device__ float approximate_sigmoid(float x) { return approximate_reciprocal(1.0f + power_of_two(x * -LOG2_E)); }

__device__ float approximate_tanh(float x) {
    const float curve = 1.0f - 2.0f * approximate_reciprocal(1.0f + power_of_two(x * (2.0f * LOG2_E)));
    return fabsf(x) >= NEAR_ZERO ? curve : x;
}

// The polynomial is fitted to log2(erfc(t)) / t, for the least largest error of erf.
__device__ float approximate_erf(float x) {
    constexpr float TERMS[] = {1.00211393e-4f, -4.61519841e-4f, -2.30234675e-3f, 2.94526182e-2f, -0.14896372f, -0.918328643f, -1.62791371f};
    const float t = fminf(fabsf(x), 4.0f);
    float sum = TERMS[0];
    UNROLLED for (int i = 1; i < 7; i++) sum = fmaf(sum, t, TERMS[i]);
    const float curve = copysignf(1.0f - power_of_two(sum * t), x);
    return fabsf(x) >= NEAR_ZERO ? curve : x * 1.12837917f;
}
