// Copies rows out of a table if GATHERS, and else into it. Each thread moves one pack.

struct Arguments {
    ELEMENT *table;
    const NUMBER *numbers;
    ELEMENT *rows;
    Scratch scratch;
    // A batch has `count` rows, and `length` in its part of the table.
    unsigned threads, packs, count, length, table_pitch, row_pitch;
};

// A number below zero means zero.
__device__ unsigned whole(float number) { return __float2uint_rz(number); }
__device__ unsigned whole(int number) { return max(number, 0); }

__device__ unsigned number_of(const Arguments &a, unsigned row) { return min(whole(a.numbers[row]), a.length - 1); }

extern "C" __global__ void __launch_bounds__(256) copy_rows(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= a.threads) return;
    const unsigned row = thread / a.packs, column = thread % a.packs * WIDTH;
    const unsigned place = row / a.count * a.length + number_of(a, row % a.count);
    ELEMENT *stored = a.table + place * a.table_pitch + column, *own = a.rows + row * a.row_pitch + column;
    store(GATHERS ? own : stored, load(GATHERS ? stored : own));
}

// The sum of the rows that have a number, for the threads of the first warp. Each warp adds its share in
// order, and then the warps are added in order, which atomic additions would not do.
__device__ Pack sum_of_rows(const Arguments &a, unsigned number, unsigned pack) {
    constexpr int IN_FLIGHT = 8;
    __shared__ Pack parts[WARPS][32];
    const ELEMENT *column = a.rows + min(pack, a.packs - 1) * WIDTH;
    Pack sum = splat(0.0f);
    for (unsigned first = 32 * threadIdx.y; first < a.count; first += 32 * WARPS) {
        const unsigned row = first + threadIdx.x;
        for (unsigned left = __ballot_sync(~0u, row < a.count && number_of(a, row) == number); left;) {
            Pack more[IN_FLIGHT];
            const int count = __popc(left);
            // Past the last match this loads a row that it ignores, since a branch would wait for each load.
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++, left &= left - 1) more[i] = load_floats(column + (first + max(__ffs(left) - 1, 0)) * a.row_pitch);
            UNROLLED for (int i = 0; i < IN_FLIGHT; i++) FOR_LANES(l) sum.lane[l] += i < count ? more[i].lane[l] : 0.0f;
        }
    }
    __syncthreads();
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0) for (int warp = 1; warp < WARPS; warp++) FOR_LANES(l) sum.lane[l] += parts[warp][threadIdx.x].lane[l];
    return sum;
}

// A gather's gradient. A block takes 32 packs of up to 32 rows of the table, most of which are unused. They
// lie gridDim.x apart, a power of two, since a vocabulary keeps its frequent words together.
extern "C" __global__ void __launch_bounds__(32 * WARPS) add_rows(const __grid_constant__ Arguments a) {
    __shared__ unsigned used;
    const unsigned thread = threadIdx.y * 32 + threadIdx.x, pack = blockIdx.y * 32 + threadIdx.x, shift = __ffs(gridDim.x) - 1;
    if (thread == 0) used = 0;
    __syncthreads();
    follow_previous_kernel();
    unsigned seen = 0;
#pragma unroll 4
    for (unsigned row = thread; row < a.count; row += 32 * WARPS) {
        if (const unsigned number = number_of(a, row); (number & gridDim.x - 1) == blockIdx.x) seen |= 1u << (number >> shift);
    }
    if (seen) atomicOr(&used, seen);
    __syncthreads();

    const auto write = [&](unsigned number, Pack sum) {
        if (number < a.length && pack < a.packs) store_floats(a.table + number * a.table_pitch + pack * WIDTH, sum);
    };
    for (unsigned own = threadIdx.y; own < 32; own += WARPS) {
        if (!(used >> own & 1)) write(own << shift | blockIdx.x, splat(0.0f));
    }
    for (unsigned left = used; left; left &= left - 1) {
        const unsigned number = (__ffs(left) - 1) << shift | blockIdx.x;
        const Pack sum = sum_of_rows(a, number, pack);
        if (threadIdx.y == 0) write(number, sum);
    }
}
