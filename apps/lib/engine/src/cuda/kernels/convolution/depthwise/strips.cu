// Depthwise convolution and its two gradients, straight from global memory, for any window and alignment.
//
// A thread takes one pack along a strip of STRIP pixels of a row, so that each pixel it loads serves
// several taps. Results go through an expression, apart from the weight gradient, which is its only operand.

constexpr int THREADS = 256;
// The columns of x that a strip of y depends on.
constexpr int SPAN = (STRIP - 1) * STRIDE + SIZE;

struct Strip {
    int image, row, column;
};

__device__ unsigned strips_in(unsigned width) { return (width + STRIP - 1) / STRIP; }

__device__ Strip locate(unsigned strip, unsigned height, unsigned width) {
    const unsigned line = strip / strips_in(width);
    return {int(line / height), int(line % height), int(strip % strips_in(width) * STRIP)};
}

#define FOR_STRIPS(strip, height, width) \
    for (unsigned strip = blockIdx.y * blockDim.y + threadIdx.y; strip < a.images * height * strips_in(width); strip += gridDim.y * blockDim.y)

// One image row of this thread's channels, which reads as zero outside the image.
struct Row {
    const ELEMENT *start;
    unsigned width, channels;

    __device__ Row(const ELEMENT *tensor, const Arguments &a, int image, unsigned row, unsigned height, unsigned width)
        : start(tensor + (image * height + row) * width * a.channels + channel()), width(row < height ? width : 0), channels(a.channels) {}

    __device__ Pack operator[](unsigned column) const { return column < width ? load_floats(start + column * channels) : splat(0.0f); }
};

__device__ void finish_strip(Expression<Arguments> &expression, Strip at, unsigned height, unsigned width, const Pack (&sums)[STRIP]) {
    const unsigned pixel = (at.image * height + at.row) * width + at.column;
    Loaded loaded[STRIP];
    UNROLLED for (int s = 0; s < STRIP; s++) {
        if (at.column + s < width) loaded[s] = expression.load_row(pixel + s);
    }
    UNROLLED for (int s = 0; s < STRIP; s++) {
        if (at.column + s < width) expression.apply(pixel + s, loaded[s], rounded<HANDED>(sums[s]));
    }
}

#if defined(FORWARD)
extern "C" __global__ void __launch_bounds__(THREADS) depthwise(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    __shared__ Pack weights[TAPS][LANES];
    stage_weights(a, weights);
    __syncthreads();
    Expression<Arguments> expression(a, 0, channel());
    if (expression.active()) FOR_STRIPS(strip, a.y_height, a.y_width) {
        const Strip at = locate(strip, a.y_height, a.y_width);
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
extern "C" __global__ void __launch_bounds__(THREADS) depthwise(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    // A strip starts at a multiple of STRIDE, so which tap joins which two columns is known here.
    static_assert(STRIP % STRIDE == 0);
    constexpr int BEFORE = (SIZE - 1 - PADDING) / STRIDE, REACH = BEFORE + (STRIP - 1 + PADDING) / STRIDE + 1;
    __shared__ Pack weights[TAPS][LANES];
    stage_weights(a, weights);
    __syncthreads();
    Expression<Arguments> expression(a, 0, channel());
    if (expression.active()) FOR_STRIPS(strip, a.x_height, a.x_width) {
        const Strip at = locate(strip, a.x_height, a.x_width);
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
// blockIdx.z is the filter's row.
extern "C" __global__ void __launch_bounds__(THREADS) depthwise(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const int down = blockIdx.z;
    Pack sums[SIZE] = {};
    if (channel() < a.channels) {
        FOR_STRIPS(strip, a.y_height, a.y_width) {
            const Strip at = locate(strip, a.y_height, a.y_width);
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
#endif
