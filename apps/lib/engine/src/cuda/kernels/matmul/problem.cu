// What the kernels of a matmul know of it.
//
// An operand is a matrix of ELEMENT with dense rows, read A_WIDTH or B_WIDTH elements at a time. Its
// rows run along the terms if A_DEEP or B_DEEP. A_FORM and B_FORM say where its elements lie, which is
// how a convolution becomes a matmul with no copy of its patches:
//   PLAIN     rows a pitch apart
//   PATCHES   row: a pixel; column: a tap and one of CHANNELS; the value under that tap
//   MIRRORED  the same for the window turned round, as a gradient needs it; the stride is one
//   FILTERS   row: a tap and one of CHANNELS filters, of weights stored as [filter][tap][column]

enum Form { PLAIN, PATCHES, MIRRORED, FILTERS };

// The elements in 16 bytes.
constexpr int CHUNK = 16 / sizeof(ELEMENT);

struct Divisor {
    // 2^32 / value + 1, which divides exactly while the dividend times the value fits in 32 bits.
    unsigned value, inverse;

    __device__ unsigned divide(unsigned number) const { return value == 1 ? number : __umulhi(number, inverse); }
};

struct Problem {
    unsigned m, n, k, a_pitch, b_pitch;
    // The image that patches are taken from, and the pixels that they are taken at.
    unsigned source_height, source_width;
    Divisor height, width;
};

template <Form FORM> __device__ unsigned stored_row(unsigned row) {
    return FORM == FILTERS ? row % CHANNELS * (SIZE * SIZE) + row / CHANNELS : row;
}

extern __shared__ __align__(1024) float shared_floats[];

__device__ unsigned shared_address(const void *at) { return __cvta_generic_to_shared(at); }
