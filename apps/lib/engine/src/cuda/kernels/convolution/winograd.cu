// The transforms of Winograd's convolution, one channel of one tile to a thread.
//
// A tile is a patch of SIDE × SIDE pixels, of the input, the output or a filter, and one starts every STEP
// pixels. It becomes one number in each of SPAN × SPAN planes of [tile][channel].

constexpr int PLANES = SPAN * SPAN;

struct Arguments {
    const float *from;
    float *to;
    Scratch scratch;
    // The planes to be read come in `splits` parts, which are added up.
    unsigned tiles, channels, height, width, tiles_down, tiles_across, padding, splits;
};

// From a patch's side to a transformed one. The way back is the transpose.
__device__ float factor(int plane, int pixel) {
    constexpr float TABLE[SPAN * SIDE] = {FACTORS};
    return TABLE[plane * SIDE + pixel];
}

// Transforms the columns, and leaves them as rows, so that two calls do both sides.
template <bool BACK, int FROM, int TO, int LINES> __device__ void transform(const float (&from)[FROM][LINES], float (&to)[LINES][TO]) {
    UNROLLED for (int i = 0; i < LINES * TO; i++) {
        float sum = 0.0f;
        UNROLLED for (int k = 0; k < FROM; k++) {
            const float weight = BACK ? factor(k, i % TO) : factor(i % TO, k);
            if (weight != 0.0f) sum += weight * from[k][i / TO];
        }
        to[i / TO][i % TO] = sum;
    }
}

// Calls `use` with each pixel of this thread's patch that lies in the image, and its place there.
template <typename Use> __device__ void for_pixels(const Arguments &a, unsigned thread, Use use) {
    const unsigned tile = thread / a.channels, image = tile / a.tiles_across / a.tiles_down;
    const unsigned top = tile / a.tiles_across % a.tiles_down * STEP - a.padding, left = tile % a.tiles_across * STEP - a.padding;
    UNROLLED for (int i = 0; i < SIDE * SIDE; i++) {
        const unsigned row = top + i / SIDE, column = left + i % SIDE;
        if (row < a.height && column < a.width) use(MIRRORED ? SIDE * SIDE - 1 - i : i, ((image * a.height + row) * a.width + column) * a.channels + thread % a.channels);
    }
}

extern "C" __global__ void __launch_bounds__(256) to_planes(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, plane = a.tiles * a.channels;
    if (thread >= plane) return;
    float patch[SIDE][SIDE] = {}, half[SIDE][SPAN], whole[SPAN][SPAN];
    for_pixels(a, thread, [&](int i, unsigned place) { patch[i / SIDE][i % SIDE] = a.from[place]; });
    transform<false>(patch, half), transform<false>(half, whole);
    UNROLLED for (int i = 0; i < PLANES; i++) a.to[i * plane + thread] = whole[i / SPAN][i % SPAN];
}

extern "C" __global__ void __launch_bounds__(256) from_planes(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, plane = a.tiles * a.channels;
    if (thread >= plane) return;
    float whole[SPAN][SPAN] = {}, half[SPAN][SIDE], patch[SIDE][SIDE];
    for (unsigned split = 0; split < a.splits; split++) {
        UNROLLED for (int i = 0; i < PLANES; i++) whole[i / SPAN][i % SPAN] += a.from[(i * a.splits + split) * plane + thread];
    }
    transform<true>(whole, half), transform<true>(half, patch);
    for_pixels(a, thread, [&](int i, unsigned place) { a.to[place] = patch[i / SIDE][i % SIDE]; });
}
