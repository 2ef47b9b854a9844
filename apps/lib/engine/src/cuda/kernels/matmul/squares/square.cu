// A convolution of stride one takes its images in squares of 8 × 8 pixels. The tensor copy engine fetches a
// square once, with the halo that the window reaches, and each tap reads it from another starting place.

constexpr int SIDE = 8, SPAN = SIDE + SIZE - 1, TAPS = SIZE * SIZE;
// How far before its square a halo starts.
constexpr int MARGIN = A_FORM == MIRRORED ? SIZE - 1 - PADDING : PADDING;

struct Square {
    unsigned image, top, left;

    __device__ static unsigned across(const Problem &p) { return (p.width.value + SIDE - 1) / SIDE; }
    __device__ static unsigned down(const Problem &p) { return (p.height.value + SIDE - 1) / SIDE; }

    // In images of so many pixels in all.
    __device__ static unsigned count(const Problem &p, unsigned pixels) { return pixels / (p.height.value * p.width.value) * down(p) * across(p); }

    __device__ Square(const Problem &p, unsigned number) {
        const unsigned band = number / across(p);
        image = band / down(p), top = (band - image * down(p)) * SIDE, left = (number - band * across(p)) * SIDE;
    }

    __device__ void fetch_with_halo(const void *to, const TensorMap &map, unsigned barrier, unsigned channel) const {
        fetch_from_images(to, map, barrier, image, int(top) - MARGIN, int(left) - MARGIN, channel);
    }
};
