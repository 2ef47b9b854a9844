// Max pooling and its gradient, for a window of SIZE, STRIDE and PADDING.
//
// A thread owns one pack of channels of one pixel that is written.

struct Geometry {
    // Elements between two pixels of each operand.
    unsigned pitch[3];
    unsigned threads, packs, height, width, pooled_height, pooled_width;
};

struct Position {
    int channel, pixel, image, row, column;
};

__device__ Position locate(unsigned thread, unsigned packs, unsigned height, unsigned width) {
    const unsigned pixel = thread / packs;
    return {int(thread % packs * WIDTH), int(pixel), int(pixel / width / height), int(pixel / width % height), int(pixel % width)};
}

struct Forward {
    const ELEMENT *x;
    ELEMENT *y;
    unsigned char *winners;
    Scratch scratch;
    Geometry geometry;
};

extern "C" __global__ void max_pool(const Forward a) {
    follow_previous_kernel();
    const Geometry &g = a.geometry;
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= g.threads) return;
    const Position at = locate(thread, g.packs, g.pooled_height, g.pooled_width);

    Pack best = splat(-INFINITY);
    PackOf<unsigned char> winner = {};
    bool first = true;
    UNROLLED for (int tap = 0; tap < SIZE * SIZE; tap++) {
        const unsigned row = at.row * STRIDE - PADDING + tap / SIZE, column = at.column * STRIDE - PADDING + tap % SIZE;
        if (row >= g.height || column >= g.width) continue;
        const Pack x = load_floats(a.x + ((at.image * g.height + row) * g.width + column) * g.pitch[0] + at.channel);
        FOR_LANES(l) {
            if (first || x.lane[l] > best.lane[l]) best.lane[l] = x.lane[l], winner.lane[l] = tap;
        }
        first = false;
    }
    store_floats(a.y + at.pixel * g.pitch[1] + at.channel, best);
    store(a.winners + at.pixel * g.pitch[2] + at.channel, winner);
}

struct Backward {
    const ELEMENT *dy;
    const unsigned char *winners;
    ELEMENT *dx;
    Scratch scratch;
    Geometry geometry;
};

extern "C" __global__ void max_pool_gradient(const Backward a) {
    follow_previous_kernel();
    constexpr int COVERING = (SIZE + STRIDE - 1) / STRIDE;
    const Geometry &g = a.geometry;
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= g.threads) return;
    const Position at = locate(thread, g.packs, g.height, g.width);

    Pack sum = splat(0.0f);
    UNROLLED for (int back = 0; back < COVERING * COVERING; back++) {
        const unsigned row = (at.row + PADDING) / STRIDE - back / COVERING, column = (at.column + PADDING) / STRIDE - back % COVERING;
        const int down = at.row + PADDING - row * STRIDE, across = at.column + PADDING - column * STRIDE;
        if (row >= g.pooled_height || column >= g.pooled_width || down >= SIZE || across >= SIZE) continue;
        const unsigned pixel = (at.image * g.pooled_height + row) * g.pooled_width + column;
        const Pack dy = load_floats(a.dy + pixel * g.pitch[0] + at.channel);
        const auto winner = load(a.winners + pixel * g.pitch[1] + at.channel);
        FOR_LANES(l) sum.lane[l] += winner.lane[l] == down * SIZE + across ? dy.lane[l] : 0.0f;
    }
    store_floats(a.dx + at.pixel * g.pitch[2] + at.channel, sum);
}
