// What both forms of the depthwise convolution share. The window has SIZE, STRIDE and PADDING, and a
// block takes LANES packs of channels.

constexpr int TAPS = SIZE * SIZE, CHANNELS = LANES * WIDTH;

struct Arguments {
    const ELEMENT *first;
    const SECOND *second;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned channels, images, x_height, x_width, y_height, y_width;
    // How many blocks share the pixels.
    unsigned splits;
};

__device__ unsigned channel() { return (blockIdx.x * LANES + threadIdx.x) * WIDTH; }

// Turns the block's [channel][tap] weights into [tap][channel]. A barrier must follow.
__device__ void stage_weights(const Arguments &a, Pack (&weights)[TAPS][LANES]) {
#pragma unroll 4
    for (unsigned i = threadIdx.y * LANES + threadIdx.x; i < CHANNELS * TAPS; i += LANES * blockDim.y) {
        const unsigned c = i / TAPS, source = min(blockIdx.x * CHANNELS * TAPS + i, a.channels * TAPS - 1);
        weights[i % TAPS][c / WIDTH].lane[c % WIDTH] = widen(a.second[source]);
    }
}
