//! How the ranks of a node divide its cores.

/// A byte for each CPU: 1 if a process may run on it.
pub(crate) type Mask = [u8; 1024];

/// The CPUs that this thread is bound to. Where the system does not say, all of them.
pub(crate) fn own_mask() -> Mask {
    #[cfg(target_os = "linux")]
    // SAFETY: a set of zeros is empty, its size is passed along, and it has room for a mask's CPUs.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0 {
            return std::array::from_fn(|cpu| libc::CPU_ISSET(cpu, &set).into());
        }
    }
    [1; _]
}

/// The cores that this process may use, which a cgroup's quota can make fewer than its mask has.
pub(crate) fn available() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A rank's `available` cores over the mean number of ranks on each. `node` has every rank's mask,
/// `own` too. It is 0 where ranks outnumber cores.
pub(crate) fn share(available: usize, own: &Mask, node: &[Mask]) -> usize {
    let in_common = |other: &Mask| own.iter().zip(other).filter(|(a, b)| *a & *b != 0).count();
    available * in_common(own) / node.iter().map(in_common).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn first_share(available: usize, ranks: &[Range<usize>]) -> usize {
        let mask = |cpus: &Range<usize>| std::array::from_fn(|cpu| cpus.contains(&cpu).into());
        let node: Vec<Mask> = ranks.iter().map(mask).collect();
        share(available, &node[0], &node)
    }

    #[test]
    fn cores_are_divided_only_among_the_ranks_that_may_run_on_them() {
        assert_eq!(first_share(8, &[0..8, 8..16, 16..24, 24..32]), 8);
        assert_eq!(first_share(16, &[0..16, 16..32, 0..16, 16..32]), 8);
        assert_eq!(first_share(32, &[0..32, 0..32, 0..32]), 10);
        assert_eq!(first_share(4, &[0..4, 3..7]), 3);
        assert_eq!(first_share(2, &[0..2, 0..2, 0..2]), 0);
    }

    #[test]
    fn a_quota_below_the_mask_is_what_is_divided() {
        assert_eq!(first_share(8, &[0..64, 0..64]), 4);
    }
}
