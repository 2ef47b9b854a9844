// Depthwise convolution and its two gradients, for a window of SIZE, STRIDE and PADDING.
//
// A block takes LANES packs of channels. A thread takes one pack along a strip of STRIP pixels of
// a row, so that each pixel it loads serves several taps. Results go through an expression, apart
// from the weight gradient, which is its only operand.

constexpr int THREADS = 256, TAPS = SIZE * SIZE, CHANNELS = LANES * WIDTH;
// The columns of x that a strip of y depends on.
constexpr int SPAN = (STRIP - 1) * STRIDE + SIZE;

struct Arguments {
    const ELEMENT *first;
    const SECOND *second;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned channels, x_height, x_width, y_height, y_width;
    // In the tensor that the threads walk: dx for the input gradient, else y.
    unsigned strips, strips_per_row;
    unsigned splits;
};

struct Strip {
    int image, row, column;
};

__device__ Strip locate(const Arguments &a, unsigned strip, unsigned height) {
    const unsigned line = strip / a.strips_per_row;
    return {int(line / height), int(line % height), int(strip % a.strips_per_row * STRIP)};
}

__device__ unsigned channel() { return (blockIdx.x * LANES + threadIdx.x) * WIDTH; }

#define FOR_STRIPS(strip) \
    for (unsigned strip = blockIdx.y * blockDim.y + threadIdx.y; strip < a.strips; strip += gridDim.y * blockDim.y)

// One image row of this thread's channels, which reads as zero outside the image.
struct Row {
    const ELEMENT *start;
    unsigned width, channels;

    __device__ Row(const ELEMENT *tensor, const Arguments &a, int image, unsigned row, unsigned height, unsigned width)
        : start(tensor + (image * height + row) * width * a.channels + channel()), width(row < height ? width : 0), channels(a.channels) {}

    __device__ Pack operator[](unsigned column) const { return column < width ? load_floats(start + column * channels) : splat(0.0f); }
};

// Turns the block's [channel][tap] weights into [tap][channel].
__device__ void stage_weights(const Arguments &a, Pack (&weights)[TAPS][LANES]) {
    for (unsigned i = threadIdx.y * LANES + threadIdx.x; i < CHANNELS * TAPS; i += THREADS) {
        const unsigned c = i / TAPS, source = blockIdx.x * CHANNELS * TAPS + i;
        weights[i % TAPS][c / WIDTH].lane[c % WIDTH] = source < a.channels * TAPS ? widen(a.second[source]) : 0.0f;
    }
    __syncthreads();
}

__device__ void finish_strip(Expression<Arguments> &expression, Strip at, unsigned height, unsigned width, const Pack (&sums)[STRIP]) {
    const unsigned pixel = (at.image * height + at.row) * width + at.column;
    Loaded loaded[STRIP];
    UNROLLED for (int s = 0; s < STRIP; s++) {
        if (at.column + s < width) loaded[s] = expression.load_row(pixel + s);
    }
    UNROLLED for (int s = 0; s < STRIP; s++) {
        if (at.column + s < width) expression.apply(pixel + s, loaded[s], sums[s]);
    }
}

#if defined(FORWARD)
extern "C" __global__ void __launch_bounds__(THREADS) depthwise_forward(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    __shared__ Pack weights[TAPS][LANES];
    stage_weights(a, weights);
    Expression<Arguments> expression(a, 0, channel());
    if (expression.active()) FOR_STRIPS(strip) {
        const Strip at = locate(a, strip, a.y_height);
        Pack sums[STRIP] = {};
#pragma unroll(SIZE > 3 ? 1 : SIZE)
        for (int down = 0; down < SIZE; down++) {
            const Row x(a.first, a, at.image, at.row * STRIDE - PADDING + down, a.x_height, a.x_width);
            Pack pixels[SPAN];
            UNROLLED for (int i = 0; i < SPAN; i++) pixels[i] = x[at.column * STRIDE - PADDING + i];
            UNROLLED for (int across = 0; across < SIZE; across++) {
                const Pack weight = weights[down * SIZE + across][threadIdx.x];
                UNROLLED for (int s = 0; s < STRIP; s++) multiply_add(sums[s], pixels[s * STRIDE + across], weight);
            }
        }
        finish_strip(expression, at, a.y_height, a.y_width, sums);
    }
    expression.finish(a.scratch);
}

#elif defined(INPUT_GRADIENT)
extern "C" __global__ void __launch_bounds__(THREADS) depthwise_input_gradient(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    // A strip starts at a multiple of STRIDE, so which tap joins which two columns is known here.
    static_assert(STRIP % STRIDE == 0);
    constexpr int BEFORE = (SIZE - 1 - PADDING) / STRIDE, REACH = BEFORE + (STRIP - 1 + PADDING) / STRIDE + 1;
    __shared__ Pack weights[TAPS][LANES];
    stage_weights(a, weights);
    Expression<Arguments> expression(a, 0, channel());
    if (expression.active()) FOR_STRIPS(strip) {
        const Strip at = locate(a, strip, a.x_height);
        Pack sums[STRIP] = {};
#pragma unroll(SIZE > 3 ? 1 : SIZE)
        for (int back = 0; back < (SIZE + STRIDE - 1) / STRIDE; back++) {
            const int down = (at.row + PADDING) % STRIDE + back * STRIDE;
            if (down >= SIZE) break;
            const Row dy(a.first, a, at.image, (at.row + PADDING) / STRIDE - back, a.y_height, a.y_width);
            Pack pixels[REACH];
            UNROLLED for (int i = 0; i < REACH; i++) pixels[i] = dy[at.column / STRIDE - BEFORE + i];
            UNROLLED for (int across = 0; across < SIZE; across++) {
                const Pack weight = weights[down * SIZE + across][threadIdx.x];
                UNROLLED for (int i = 0; i < REACH; i++) {
                    const int s = (i - BEFORE) * STRIDE - PADDING + across;
                    if (s >= 0 && s < STRIP) multiply_add(sums[s], pixels[i], weight);
                }
            }
        }
        finish_strip(expression, at, a.x_height, a.x_width, sums);
    }
    expression.finish(a.scratch);
}

#else
// Leaves each block's sums in the workspace as [split][channel][tap]. blockIdx.z is the filter's row.
extern "C" __global__ void __launch_bounds__(THREADS) depthwise_weight_gradient(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const int down = blockIdx.z;
    Pack sums[SIZE] = {};
    if (channel() < a.channels) {
        FOR_STRIPS(strip) {
            const Strip at = locate(a, strip, a.y_height);
            const Row x(a.first, a, at.image, at.row * STRIDE - PADDING + down, a.x_height, a.x_width);
            const Row dy(a.second, a, at.image, at.row, a.y_height, a.y_width);
            Pack pixels[SPAN];
            UNROLLED for (int i = 0; i < SPAN; i++) pixels[i] = x[at.column * STRIDE - PADDING + i];
            UNROLLED for (int s = 0; s < STRIP; s++) {
                const Pack gradient = dy[at.column + s];
                UNROLLED for (int across = 0; across < SIZE; across++) multiply_add(sums[across], pixels[s * STRIDE + across], gradient);
            }
        }
    }

    __shared__ float warps[THREADS / 32][CHANNELS * SIZE];
    const unsigned thread = threadIdx.y * LANES + threadIdx.x;
    UNROLLED for (int across = 0; across < SIZE; across++) {
        FOR_LANES(l) {
            float sum = sums[across].lane[l];
            UNROLLED for (int distance = 16; distance >= LANES; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
            if (thread % 32 < LANES) warps[thread / 32][(threadIdx.x * WIDTH + l) * SIZE + across] = sum;
        }
    }
    __syncthreads();
    for (unsigned i = thread; i < CHANNELS * SIZE; i += THREADS) {
        float sum = 0.0f;
        UNROLLED for (int warp = 0; warp < THREADS / 32; warp++) sum += warps[warp][i];
        const unsigned c = blockIdx.x * CHANNELS + i / SIZE;
        if (c < a.channels) a.scratch.workspace[(blockIdx.y * a.channels + c) * TAPS + down * SIZE + i % SIZE] = sum;
    }
}

// Adds up the splits, one warp for each weight.
extern "C" __global__ void __launch_bounds__(THREADS) depthwise_weight_sum(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned weights = a.channels * TAPS, weight = blockIdx.x * blockDim.y + threadIdx.y;
    if (weight >= weights) return;
    float sum = 0.0f;
    for (unsigned split = threadIdx.x; split < a.splits; split += 32) sum += a.scratch.workspace[split * weights + weight];
    UNROLLED for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x == 0) static_cast<float *>(a.operand[INPUTS])[weight] = sum;
}
#endif
