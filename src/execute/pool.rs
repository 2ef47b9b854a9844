//! The cores and GPUs of a run, and who holds them.

use crate::plan::Demand;

pub struct Pool {
    cores: usize,
    free_cores: usize,
    cards: Vec<Card>,
}

struct Card {
    uuid: String,
    users: usize,
    is_reserved: bool,
}

pub struct Lease {
    cores: usize,
    gpus: Vec<String>,
}

impl Lease {
    /// The value of `CUDA_VISIBLE_DEVICES`, if GPUs were asked for.
    pub fn visible_devices(&self) -> Option<String> {
        (!self.gpus.is_empty()).then(|| self.gpus.join(","))
    }
}

impl Pool {
    pub fn new(cores: usize, gpu_uuids: Vec<String>) -> Self {
        let cards = gpu_uuids.into_iter().map(|uuid| Card { uuid, users: 0, is_reserved: false });
        Self { cores, free_cores: cores, cards: cards.collect() }
    }

    /// What the demand asks for, if that is free now. Shared GPUs are filled evenly.
    pub(super) fn take(&mut self, demand: Demand) -> Option<Lease> {
        // Every lease holds a core, so one that holds them all is alone.
        let cores = if demand.exclusive && demand.gpus == 0 {
            self.cores
        } else {
            demand.cores.min(self.cores)
        };
        let is_usable = |card: &&mut Card| {
            if demand.exclusive { card.users == 0 } else { !card.is_reserved }
        };
        let mut cards = Vec::from_iter(self.cards.iter_mut().filter(is_usable));
        if cores > self.free_cores || cards.len() < demand.gpus {
            return None;
        }
        self.free_cores -= cores;
        cards.sort_by_key(|card| card.users);
        let gpus = cards.into_iter().take(demand.gpus).map(|card| {
            card.users += 1;
            card.is_reserved = demand.exclusive;
            card.uuid.clone()
        });
        Some(Lease { cores, gpus: gpus.collect() })
    }

    pub(super) fn give_back(&mut self, lease: Lease) {
        self.free_cores += lease.cores;
        for card in self.cards.iter_mut().filter(|card| lease.gpus.contains(&card.uuid)) {
            card.users -= 1;
            card.is_reserved = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(cores: usize) -> Pool {
        Pool::new(cores, vec!["GPU-a".into(), "GPU-b".into()])
    }

    fn shared(gpus: usize) -> Demand {
        Demand { cores: 1, gpus, exclusive: false }
    }

    fn exclusive(gpus: usize) -> Demand {
        Demand { cores: 1, gpus, exclusive: true }
    }

    fn devices(lease: Option<Lease>) -> Option<String> {
        lease?.visible_devices()
    }

    #[test]
    fn exclusive_cases_each_get_a_gpu_of_their_own_and_wait_for_one() {
        let mut pool = pool(8);
        let first = pool.take(exclusive(1)).unwrap();
        assert_eq!(devices(pool.take(exclusive(1))).unwrap(), "GPU-b");
        assert!(pool.take(exclusive(1)).is_none());
        assert!(pool.take(shared(1)).is_none());
        assert!(pool.take(shared(0)).is_some());
        pool.give_back(first);
        assert_eq!(devices(pool.take(exclusive(1))).unwrap(), "GPU-a");
    }

    #[test]
    fn other_cases_share_gpus_evenly_and_keep_exclusive_ones_off_them() {
        let mut pool = pool(8);
        let given = [1, 1, 1, 2].map(|gpus| devices(pool.take(shared(gpus))).unwrap());
        assert_eq!(given, ["GPU-a", "GPU-b", "GPU-a", "GPU-b,GPU-a"]);
        assert!(pool.take(exclusive(1)).is_none());
    }

    #[test]
    fn an_exclusive_case_without_gpus_has_the_whole_machine() {
        let mut pool = pool(8);
        let other = pool.take(shared(1)).unwrap();
        assert!(pool.take(exclusive(0)).is_none());
        pool.give_back(other);
        assert_eq!(pool.take(exclusive(0)).unwrap().visible_devices(), None);
        assert!(pool.take(shared(1)).is_none());
    }
}
