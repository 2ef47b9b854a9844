// Fills an input with noise, and sketches an output. Both take all of an operand's span, gaps included.

struct Arguments {
    void *operand;
    Scratch scratch;
    // `type` is a letter, as in `expression.cu`.
    unsigned count, type, seed, is_coarse, halvings;
};

#define FOR_ELEMENTS(i) for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < a.count; i += gridDim.x * blockDim.x)

__device__ unsigned hash(unsigned bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    return bits ^ bits >> 16;
}

__device__ float uniform(unsigned &state) {
    state = hash(state + 0x9e3779b9);
    return float(state >> 8) / (1 << 24);
}

// Near standard normal values, as activations and gradients are. Coarse ones are odd multiples of
// 1/32 below 3: seven bits, and never zero.
extern "C" __global__ void __launch_bounds__(256) fill(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    FOR_ELEMENTS(i) {
        unsigned state = hash(i) + a.seed;
        float x = -3.0f;
        UNROLLED for (int draw = 0; draw < 3; draw++) x += 2.0f * uniform(state);
        if (a.is_coarse) x = ldexpf(2.0f * floorf(16.0f * x) + 1.0f, -5 - int(a.halvings));
        if (a.type == 'f') static_cast<float *>(a.operand)[i] = x;
        else if (a.type == 'h') narrow(static_cast<F16 *>(a.operand)[i], x);
        else if (a.type == 'b') narrow(static_cast<Bf16 *>(a.operand)[i], x);
        else if (a.type == 'i') static_cast<int *>(a.operand)[i] = int(fabsf(2.0f * x));
        else static_cast<unsigned char *>(a.operand)[i] = int(fabsf(2.0f * x));
    }
}

// Adds to three rows of BUCKETS doubles in the workspace: the finite elements, each with a random
// sign; how many elements no longer hold POISON; and how many of those are not finite.
extern "C" __global__ void __launch_bounds__(256) sketch(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const bool is_wide = a.type == 'f';
    double sum = 0.0;
    unsigned written = 0, not_finite = 0;
    FOR_ELEMENTS(i) {
        const unsigned bits = is_wide ? static_cast<const unsigned *>(a.operand)[i] : static_cast<const unsigned short *>(a.operand)[i];
        if (bits == (is_wide ? POISON : POISON & 0xffff)) continue;
        const unsigned short half = bits;
        const float x = is_wide ? __uint_as_float(bits) : a.type == 'h' ? widen(F16{half}) : widen(Bf16{half});
        written++;
        if (fabsf(x) < INFINITY) sum += hash(i) & 1 ? x : -x;
        else not_finite++;
    }
    double *bucket = reinterpret_cast<double *>(a.scratch.workspace) + (blockIdx.x * blockDim.x + threadIdx.x) % BUCKETS;
    if (written > 0) atomicAdd(bucket, sum), atomicAdd(bucket + BUCKETS, double(written));
    if (not_finite > 0) atomicAdd(bucket + 2 * BUCKETS, double(not_finite));
}
