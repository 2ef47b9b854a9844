// im2col and col2im: between an image and the matrix that has a row for each position of a
// window of SIZE, STRIDE and PADDING. A thread writes one pack of channels.

struct Arguments {
    const float *from;
    float *to;
    Scratch scratch;
    unsigned threads, packs, height, width, rows, columns;
};

extern "C" __global__ void __launch_bounds__(256) im2col(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= a.threads) return;
    const unsigned tap = thread / a.packs % (SIZE * SIZE), position = thread / a.packs / (SIZE * SIZE);
    const unsigned row = position / a.columns % a.rows * STRIDE - PADDING + tap / SIZE, column = position % a.columns * STRIDE - PADDING + tap % SIZE;
    const unsigned pixel = (position / a.columns / a.rows * a.height + row) * a.width + column;
    store(a.to + thread * WIDTH, row < a.height && column < a.width ? load(a.from + (pixel * a.packs + thread % a.packs) * WIDTH) : splat(0.0f));
}

// Adds up the places of the matrix that each pixel would be copied to.
extern "C" __global__ void __launch_bounds__(256) col2im(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, pixel = thread / a.packs;
    if (thread >= a.threads) return;
    Pack sum = splat(0.0f);
    for (int tap = 0; tap < SIZE * SIZE; tap++) {
        const unsigned down = pixel / a.width % a.height + PADDING - tap / SIZE, across = pixel % a.width + PADDING - tap % SIZE;
        if (down % STRIDE || across % STRIDE || down / STRIDE >= a.rows || across / STRIDE >= a.columns) continue;
        const unsigned position = (pixel / a.width / a.height * a.rows + down / STRIDE) * a.columns + across / STRIDE;
        const Pack more = load(a.from + ((position * SIZE * SIZE + tap) * a.packs + thread % a.packs) * WIDTH);
        FOR_LANES(l) sum.lane[l] += more.lane[l];
    }
    store(a.to + thread * WIDTH, sum);
}
