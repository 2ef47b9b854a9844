// Copies rows out of a table if GATHERS, and else into it. Each thread moves one pack.

struct Arguments {
    float *table;
    const float *numbers;
    float *rows;
    Scratch scratch;
    // A batch has `count` rows, and `length` in its part of the table.
    unsigned threads, packs, count, length, table_pitch, row_pitch;
};

extern "C" __global__ void __launch_bounds__(256) lookup(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= a.threads) return;
    const unsigned row = thread / a.packs, column = thread % a.packs * WIDTH;
    const unsigned place = row / a.count * a.length + min(__float2uint_rz(a.numbers[row % a.count]), a.length - 1);
    float *stored = a.table + place * a.table_pitch + column, *own = a.rows + row * a.row_pitch + column;
    store(GATHERS ? own : stored, load(GATHERS ? stored : own));
}
