// The hash behind random numbers and dropout, as in `cpu/kernels/map/lanes.rs`.

__device__ float noise(float a, float b) {
    const auto spread = [](unsigned bits, unsigned factor) { return (bits ^ bits >> 15) * factor; };
    const unsigned mixed = spread(__float_as_uint(a), 0x9e3779b1) + __float_as_uint(b) + 1;
    return float(spread(spread(spread(mixed, 0x85ebca6b), 0xc2b2ae35), 0x27d4eb2f) >> 8) / (1 << 24);
}
