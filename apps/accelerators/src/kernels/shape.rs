//! A kernel's sizes, as they are typed and printed.

use std::fmt;
use std::str::FromStr;

const LARGEST: usize = 1 << 24;
/// The place of a convolution's padding, which alone may be zero.
const PADDING: usize = 6;

#[derive(Clone, Copy)]
pub struct Shape<const N: usize>(pub [usize; N]);

impl<const N: usize> FromStr for Shape<N> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |word: &str| word.trim().parse().ok().filter(|&size| size <= LARGEST);
        let sizes: Option<Vec<usize>> = text.split(['x', '×', ',']).map(number).collect();
        let has_room = |(at, &size): (usize, &usize)| size > 0 || at == PADDING;
        let sizes = sizes.filter(|sizes| sizes.iter().enumerate().all(has_room));
        let shape = sizes.and_then(|sizes| sizes.try_into().ok()).map(Shape);
        shape.ok_or(format!("expected {N} whole numbers from 1 to {LARGEST}, joined by x"))
    }
}

impl<const N: usize> fmt::Display for Shape<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.map(|size| size.to_string()).join("x"))
    }
}
