// The weight gradient of a narrow convolution in TF32, by squares. `wgmma` cannot sum along the rows of
// f32 operands, so this uses `mma.sync`, whose eight terms are a row of a square.
//
// A block takes INPUT_TILE channels of the input's squares, and OUTPUT_TILE channels of the output gradient's,
// which come with a halo. A warp has 32 of the former and one column of the window, so that a row of either
// square serves several taps.

constexpr int THREADS = INPUT_TILE * SIZE, BLOCKS = OUTPUT_TILE / 8;
// Four more channels are fetched than are used, which spreads a warp's reads over all banks.
constexpr int INPUT_PITCH = INPUT_TILE + 4, OUTPUT_PITCH = OUTPUT_TILE + 4;
constexpr int INPUT_SIZE = SIDE * SIDE * INPUT_PITCH, OUTPUT_SIZE = SPAN * SPAN * OUTPUT_PITCH, STAGE_SIZE = INPUT_SIZE + (OUTPUT_SIZE + 31) / 32 * 32;

// For each row of the window, pair of inputs and block of outputs.
using Sums = float[SIZE][2][BLOCKS][4];

// A thread has four neighbouring inputs, one output of each block, and two neighbouring pixels of a row.
__device__ void add_square(Sums &sums, const unsigned *inputs, const unsigned *outputs) {
    uint4 x[SIDE][2];
    UNROLLED for (int row = 0; row < SPAN; row++) {
        unsigned dy[BLOCKS][2];
        UNROLLED for (int pixel = 0; pixel < 2; pixel++) {
            if (row < SIDE) x[row][pixel] = *reinterpret_cast<const uint4 *>(inputs + (row * SIDE + pixel) * INPUT_PITCH);
            UNROLLED for (int j = 0; j < BLOCKS; j++) dy[j][pixel] = outputs[(row * SPAN + pixel) * OUTPUT_PITCH + 8 * j];
        }
        UNROLLED for (int down = 0; down < SIZE; down++) {
            const int under = row - (SIZE - 1 - down);
            if (under >= 0 && under < SIDE) UNROLLED for (int j = 0; j < BLOCKS; j++) {
                const uint4 near = x[under][0], far = x[under][1];
                multiply_tf32(sums[down][0][j], near.x, near.y, far.x, far.y, dy[j][0], dy[j][1]);
                multiply_tf32(sums[down][1][j], near.z, near.w, far.z, far.w, dy[j][0], dy[j][1]);
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) split_k(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    const Problem &p = a.problem;
    const unsigned input_tiles = (p.n + INPUT_TILE - 1) / INPUT_TILE, squares = Square::count(p, p.k);
    const unsigned first_input = blockIdx.x % input_tiles * INPUT_TILE, first_output = blockIdx.x / input_tiles * OUTPUT_TILE;
    const unsigned warp = threadIdx.x / 32, quad = threadIdx.x % 32 / 4, seat = threadIdx.x % 4;
    const unsigned across = warp % SIZE, input = warp / SIZE * 32 + 4 * quad;
    const auto inputs_at = [](unsigned turn) { return reinterpret_cast<const unsigned *>(shared_floats) + turn % STAGES * STAGE_SIZE; };
    const auto fetch = [&](unsigned turn) {
        const unsigned number = turn * a.splits + blockIdx.y, barrier = barrier_at(turn % STAGES);
        if (threadIdx.x != 0 || number >= squares) return;
        const Square square(p, number);
        expect_bulk(barrier, INPUT_SIZE + OUTPUT_SIZE);
        fetch_from_images(inputs_at(turn), maps.b, barrier, square.image, square.top, square.left, first_input);
        square.fetch_with_halo(inputs_at(turn) + INPUT_SIZE, maps.a, barrier, first_output);
    };

    prepare_bulk<true, true, STAGES>(maps);
    follow_previous_kernel();
#pragma unroll 1
    for (int turn = 0; turn < STAGES; turn++) fetch(turn);
    Sums sums = {};
#pragma unroll 1
    for (unsigned turn = 0; turn * a.splits + blockIdx.y < squares; turn++) {
        await_bulk(barrier_at(turn % STAGES), turn);
        const unsigned *inputs = inputs_at(turn), *outputs = inputs + INPUT_SIZE;
        add_square(sums, inputs + 2 * seat * INPUT_PITCH + input, outputs + (2 * seat + SIZE - 1 - across) * OUTPUT_PITCH + quad);
        __syncthreads();
        fetch(turn + STAGES);
    }

    UNROLLED for (int down = 0; down < SIZE; down++) UNROLLED for (int j = 0; j < BLOCKS; j++) UNROLLED for (int i = 0; i < 2; i++) {
        const unsigned output = first_output + 8 * j + 2 * seat + i;
        const Pack part = {{sums[down][0][j][i], sums[down][0][j][2 + i], sums[down][1][j][i], sums[down][1][j][2 + i]}};
        if (output < CHANNELS && first_input + input < p.n) store_part(a, (output * TAPS + down * SIZE + across) * p.n + first_input + input, part);
    }
}
