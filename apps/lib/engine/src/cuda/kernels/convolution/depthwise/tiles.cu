// Depthwise convolution and its two gradients, from patches of the image in shared memory. A patch
// arrives, padding included, while the one before it is used, so the sums need no bounds and no addresses.
//
// A block walks over tiles of dx for the input gradient, and else of y. A tile has IMAGES × DOWN × ACROSS
// cells, and a thread takes one pack of channels of a cell's CELL_ROWS × CELL_COLUMNS pixels.
// IS_WHOLE says that no tile reaches past the right or the bottom edge.

constexpr int CELLS = IMAGES * DOWN * ACROSS, THREADS = CELLS * LANES;
constexpr int TILE_ROWS = DOWN * CELL_ROWS, TILE_COLUMNS = ACROSS * CELL_COLUMNS;

// Along one axis: where a position of the walked tensor falls in the one that is read, how many pixels of
// that a run depends on, starting BEFORE it, and which tap joins a pixel of the run to one of those.
#if defined(INPUT_GRADIENT)
// A cell starts at a multiple of STRIDE.
static_assert(CELL_ROWS % STRIDE == 0 && CELL_COLUMNS % STRIDE == 0);
constexpr int BEFORE = (SIZE - 1 - PADDING) / STRIDE;
__device__ constexpr unsigned scaled(unsigned position) { return position / STRIDE; }
__device__ constexpr int reach(int run) { return BEFORE + (run - 1 + PADDING) / STRIDE + 1; }
__device__ constexpr int tap_between(int own, int source) { return own + PADDING - (source - BEFORE) * STRIDE; }
#else
constexpr int BEFORE = PADDING;
__device__ constexpr unsigned scaled(unsigned position) { return position * STRIDE; }
__device__ constexpr int reach(int run) { return (run - 1) * STRIDE + SIZE; }
__device__ constexpr int tap_between(int own, int source) { return source - own * STRIDE; }
#endif
__device__ constexpr bool is_tap(int tap) { return tap >= 0 && tap < SIZE; }

struct Position {
    unsigned image, row, column;
};

struct Extent {
    unsigned height, width;
};

__device__ Position tile_corner(unsigned tile, Extent walked) {
    const unsigned across = (walked.width + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (walked.height + TILE_ROWS - 1) / TILE_ROWS;
    return {tile / across / down * IMAGES, tile / across % down * TILE_ROWS, tile % across * TILE_COLUMNS};
}

// Where this thread's cell lies in a tile.
__device__ Position cell_corner() { return {threadIdx.y / (DOWN * ACROSS), threadIdx.y / ACROSS % DOWN * CELL_ROWS, threadIdx.y % ACROSS * CELL_COLUMNS}; }

// The block's channels of a part of IMAGES images.
template <int HEIGHT, int LENGTH> struct alignas(16) Patch {
    ELEMENT pixels[IMAGES][HEIGHT][LENGTH][CHANNELS];

    // Starts to copy it, 16 bytes at a time, with zeros for whatever is outside the tensor.
    __device__ void fetch(const Arguments &a, const ELEMENT *tensor, Extent extent, Position corner) {
        constexpr int PIECE = 16 / sizeof(ELEMENT), PIECES = CHANNELS / PIECE, SLOTS = THREADS / PIECES;
        constexpr int SIDE_BY_SIDE = SLOTS < LENGTH ? SLOTS : LENGTH, STACKED = SLOTS / SIDE_BY_SIDE;
        const unsigned thread = threadIdx.y * LANES + threadIdx.x, slot = thread / PIECES, own = thread % PIECES * PIECE;
        const unsigned top = slot / SIDE_BY_SIDE, left = slot % SIDE_BY_SIDE, channel = blockIdx.x * CHANNELS + own;
        if (top >= STACKED) return;
        const unsigned pitch = extent.width * a.channels, start = __cvta_generic_to_shared(pixels) + ((top * LENGTH + left) * CHANNELS + own) * sizeof(ELEMENT);
        UNROLLED for (int i = 0; i < IMAGES; i++) UNROLLED for (int c = 0; c < LENGTH; c += SIDE_BY_SIDE) {
            if (c + SIDE_BY_SIDE > LENGTH && left + c >= LENGTH) continue;
            const unsigned image = corner.image + i, row = corner.row + top, column = corner.column + left + c;
            const unsigned height = image < a.images && column < extent.width && channel < a.channels ? extent.height : 0;
            const unsigned offset = (image * extent.height + row) * pitch + column * a.channels + channel;
            UNROLLED for (int r = 0; r < HEIGHT; r += STACKED) {
                if (r + STACKED > HEIGHT && top + r >= HEIGHT) continue;
                const bool is_inside = row + r < height;
                const unsigned to = start + ((i * HEIGHT + r) * LENGTH + c) * CHANNELS * sizeof(ELEMENT);
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(tensor + (is_inside ? offset + r * pitch : 0)), "r"(is_inside ? 16 : 0) : "memory");
            }
        }
    }

    __device__ Pack read(Position corner, int row, int column) const {
        return load_floats(&pixels[corner.image][corner.row][corner.column][threadIdx.x * WIDTH] + (row * LENGTH + column) * CHANNELS);
    }
};

using Source = Patch<reach(TILE_ROWS), reach(TILE_COLUMNS)>;

__device__ Position source_corner(Position at, int before) { return {at.image, scaled(at.row) - before, scaled(at.column) - before}; }

extern __shared__ uint4 stage_words[];

// Calls `fetch` and later `use` with a stage of shared memory and the corner of each of the block's tiles.
// The caller has fetched the first.
template <typename Stage, typename Fetch, typename Use> __device__ __forceinline__ void for_tiles(const Arguments &a, Extent walked, Fetch fetch, Use use) {
    Stage *const stages = reinterpret_cast<Stage *>(stage_words);
    Position next = tile_corner(blockIdx.y, walked);
#pragma unroll 1
    for (unsigned turn = 0; next.image < a.images; turn++) {
        const Position corner = next;
        next = tile_corner(blockIdx.y + (turn + 1) * gridDim.y, walked);
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        if (next.image < a.images) fetch(stages[(turn + 1) % 2], next);
        use(stages[turn % 2], corner);
    }
}

#if !defined(WEIGHT_GRADIENT)
// This thread's pixels of a tile, as rows of the expression.
struct Cell {
    Position at;
    Extent walked;

    __device__ Cell(Position tile, Extent walked) : at(cell_corner()), walked(walked) { at = {at.image + tile.image, at.row + tile.row, at.column + tile.column}; }
    __device__ bool has(int row, int column) const { return IS_WHOLE || at.row + row < walked.height && at.column + column < walked.width; }
    __device__ unsigned pixel(int row, int column) const { return (at.image * walked.height + at.row + row) * walked.width + at.column + column; }
};

__device__ __forceinline__ void convolve(const Source &source, const Pack (&weights)[TAPS][LANES], Pack (&sums)[CELL_ROWS][CELL_COLUMNS]) {
    const Position corner = source_corner(cell_corner(), 0);
    UNROLLED for (int i = 0; i < reach(CELL_ROWS); i++) {
        Pack pixels[reach(CELL_COLUMNS)];
        UNROLLED for (int j = 0; j < reach(CELL_COLUMNS); j++) pixels[j] = source.read(corner, i, j);
        UNROLLED for (int row = 0; row < CELL_ROWS; row++) {
            const int down = tap_between(row, i);
            if (!is_tap(down)) continue;
            Pack taps[SIZE];
            UNROLLED for (int across = 0; across < SIZE; across++) taps[across] = weights[down * SIZE + across][threadIdx.x];
            UNROLLED for (int j = 0; j < reach(CELL_COLUMNS); j++) UNROLLED for (int column = 0; column < CELL_COLUMNS; column++) {
                if (const int across = tap_between(column, j); is_tap(across)) multiply_add(sums[row][column], pixels[j], taps[across]);
            }
        }
    }
}

// With LOADS_EARLY there are registers for the expression's inputs to arrive in while the sums are made.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) depthwise(const __grid_constant__ Arguments a) {
    __shared__ Pack weights[TAPS][LANES];
    const Extent x{a.x_height, a.x_width}, y{a.y_height, a.y_width};
#if defined(FORWARD)
    const Extent read = x, walked = y;
#else
    const Extent read = y, walked = x;
#endif
    const Position first = tile_corner(blockIdx.y, walked);
    follow_previous_kernel();
    Expression<Arguments> expression(a, 0, channel());

    const auto fetch = [&](Source &source, Position tile) {
        source.fetch(a, a.first, read, source_corner(tile, BEFORE));
        // The lanes that share a sector of memory take its pixels in turn.
        constexpr int SHARERS = 32 / sizeof(PackOf<ELEMENT>) < LANES ? 32 / sizeof(PackOf<ELEMENT>) : LANES;
        const Cell cell(tile, walked);
        if (expression.active() && cell.at.image < a.images) UNROLLED for (int i = 0; i < CELL_ROWS * CELL_COLUMNS; i += SHARERS) {
            const unsigned own = i + threadIdx.x % SHARERS, row = own / CELL_COLUMNS, column = own % CELL_COLUMNS;
            if (row < CELL_ROWS && cell.has(row, column)) expression.prefetch_row(cell.pixel(row, column), false);
        }
    };
    fetch(*reinterpret_cast<Source *>(stage_words), first);
    stage_weights(a, weights);
    for_tiles<Source>(a, walked, fetch, [&](const Source &source, Position tile) {
        const Cell cell(tile, walked);
        if (!expression.active() || cell.at.image >= a.images) return;
        Loaded loaded[CELL_ROWS][CELL_COLUMNS];
        // A pixel past the edge reads the first instead, so that no branch separates the loads.
        const auto load = [&](int row) {
            UNROLLED for (int column = 0; column < CELL_COLUMNS; column++) loaded[row][column] = expression.load_row(cell.has(row, column) ? cell.pixel(row, column) : 0);
        };
        if (LOADS_EARLY) UNROLLED for (int row = 0; row < CELL_ROWS; row++) load(row);
        Pack sums[CELL_ROWS][CELL_COLUMNS] = {};
        convolve(source, weights, sums);
        UNROLLED for (int row = 0; row < CELL_ROWS; row++) {
            if (!LOADS_EARLY) load(row);
            UNROLLED for (int column = 0; column < CELL_COLUMNS; column++) {
                expression.apply(cell.pixel(row, column), loaded[row][column], rounded<HANDED>(sums[row][column]), cell.has(row, column));
            }
        }
    });
    expression.finish(a.scratch);
}

#else
struct Patches {
    Source x;
    Patch<TILE_ROWS, TILE_COLUMNS> dy;
};

// A thread keeps the sums of all taps, for all of the block's tiles.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) depthwise(const __grid_constant__ Arguments a) {
    const Extent x{a.x_height, a.x_width}, y{a.y_height, a.y_width};
    const auto fetch = [&](Patches &patches, Position tile) {
        patches.x.fetch(a, a.first, x, source_corner(tile, BEFORE));
        patches.dy.fetch(a, a.second, y, tile);
    };
    const Position first = tile_corner(blockIdx.y, y), cell = cell_corner(), corner = source_corner(cell, 0);
    follow_previous_kernel();
    fetch(*reinterpret_cast<Patches *>(stage_words), first);
    Pack sums[SIZE][SIZE] = {};
    for_tiles<Patches>(a, y, fetch, [&](const Patches &patches, Position) {
        Pack gradients[CELL_ROWS][CELL_COLUMNS];
        UNROLLED for (int row = 0; row < CELL_ROWS; row++) UNROLLED for (int column = 0; column < CELL_COLUMNS; column++) gradients[row][column] = patches.dy.read(cell, row, column);
        UNROLLED for (int i = 0; i < reach(CELL_ROWS); i++) {
            Pack pixels[reach(CELL_COLUMNS)];
            UNROLLED for (int j = 0; j < reach(CELL_COLUMNS); j++) pixels[j] = patches.x.read(corner, i, j);
            UNROLLED for (int row = 0; row < CELL_ROWS; row++) {
                const int down = tap_between(row, i);
                if (is_tap(down)) UNROLLED for (int column = 0; column < CELL_COLUMNS; column++) UNROLLED for (int across = 0; across < SIZE; across++) {
                    multiply_add(sums[down][across], pixels[column * STRIDE + across], gradients[row][column]);
                }
            }
        }
    });

    // The cells are added up in the stages' memory, one row of the filter at a time.
    auto &parts = *reinterpret_cast<float(*)[CELLS][SIZE * CHANNELS]>(stage_words);
    UNROLLED for (int down = 0; down < SIZE; down++) {
        __syncthreads();
        UNROLLED for (int across = 0; across < SIZE; across++) store(&parts[threadIdx.y][across * CHANNELS + threadIdx.x * WIDTH], sums[down][across]);
        __syncthreads();
        for (unsigned i = threadIdx.y * LANES + threadIdx.x; i < SIZE * CHANNELS; i += THREADS) {
            float sum = 0.0f;
            UNROLLED for (int part = 0; part < CELLS; part++) sum += parts[part][i];
            const unsigned c = blockIdx.x * CHANNELS + i % CHANNELS;
            if (c < a.channels) a.scratch.workspace[(blockIdx.y * a.channels + c) * TAPS + down * SIZE + i / CHANNELS] = sum;
        }
    }
}
#endif
