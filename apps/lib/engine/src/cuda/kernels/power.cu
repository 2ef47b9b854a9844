// The hardware's own exponential, with no care for denormals.

constexpr float LOG2_E = 1.44269504f;

__device__ float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
