//! The program under test. It computes for as many steps as the file `steps` says.

fn main() {
    let steps: u64 = std::fs::read_to_string("steps").unwrap().parse().unwrap();
    let mut state = 1u64;
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    println!("{state}");
}
