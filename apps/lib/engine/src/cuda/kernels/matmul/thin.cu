// What the kernels for a linear layer on a few rows share. Their time is that of reading the weights,
// which go straight to registers, VECTOR at a time, as no other warp needs them.
//
// A block has BLOCK_OUTPUTS rows of weights. Each sum goes into an expression, and is rounded first if ROUNDS.

struct Arguments {
    const ELEMENT *x, *weights;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned batch, outputs, terms, x_pitch, weight_pitch, early_blocks, early_outputs;
};

constexpr int VECTOR_BYTES = VECTOR * sizeof(ELEMENT);

// Neighbouring terms as they lie in memory.
struct alignas(VECTOR_BYTES) Terms {
#if VECTOR == 1
    ELEMENT only;

    __device__ float operator[](int) const { return widen(only); }
#else
    unsigned word[VECTOR_BYTES / 4];

    __device__ float operator[](int at) const { return term(at, ELEMENT()); }
    __device__ float term(int at, float) const { return __uint_as_float(word[at]); }
    __device__ float term(int at, Bf16) const { return __uint_as_float(at % 2 ? word[at / 2] & 0xffff0000 : word[at / 2] << 16); }
    __device__ float term(int at, F16) const { return widen(F16{static_cast<unsigned short>(word[at / 2] >> at % 2 * 16)}); }
#endif
};

// Those past the end of the row are zeros.
__device__ Terms load_terms(const Arguments &a, const ELEMENT *row, unsigned term) {
    Terms terms = {};
    if (term < a.terms) terms = *reinterpret_cast<const Terms *>(row + term);
    return terms;
}

// If STREAMED, the weights are too large to be in the cache next time, and are marked so that they leave
// it to others.
__device__ Terms load_weights(const Arguments &a, const ELEMENT *row, unsigned term) {
#if STREAMED
    float4 bits = {};
    if (term < a.terms) bits = __ldcs(reinterpret_cast<const float4 *>(row + term));
    return {__float_as_uint(bits.x), __float_as_uint(bits.y), __float_as_uint(bits.z), __float_as_uint(bits.w)};
#else
    return load_terms(a, row, term);
#endif
}

// While the kernels before it finish, the first blocks bring weights into the L2 cache, also for those that
// have found no room yet. That is right even if the weights are still being written. The next kernel is let
// in only afterwards, so that the cache holds no more than one layer ahead.
__device__ void prefetch_and_follow(const Arguments &a) {
#if __CUDA_ARCH__ >= 900
    if (VECTOR_BYTES == 16 && blockIdx.x < a.early_blocks && threadIdx.x % 32 == 0) {
        for (unsigned row = blockIdx.x + threadIdx.x / 32 * a.early_blocks; row < a.early_outputs; row += WARPS * a.early_blocks) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(a.weights + row * a.weight_pitch), "r"(a.terms * unsigned(sizeof(ELEMENT))));
        }
    }
#endif
    follow_previous_kernel();
    admit_next_kernel();
}

__device__ Pack handed_in(float sum) {
    ELEMENT rounded;
    narrow(rounded, sum);
    return splat(ROUNDS ? widen(rounded) : sum);
}
