//! The cores and GPUs of a run, and who holds them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::gpus::{Gpu, Gpus};
use super::linux;
use super::locks::{self, Lock, Locks};
use crate::plan::{Demand, Recipe};

pub struct Pool {
    cores: usize,
    free_cores: usize,
    /// How many leases have each core, by its number. `-j` may promise more than there are.
    cpus: BTreeMap<usize, usize>,
    cards: Vec<Card>,
    locks: Locks,
}

struct Card {
    uuid: String,
    /// Whether it is of the first one's model, after which the machine's baselines are named.
    is_like_first: bool,
    users: usize,
    is_reserved: bool,
}

#[derive(Default)]
pub struct Lease {
    cores: usize,
    /// The numbers of the cores that its demand asks for.
    cpus: Vec<usize>,
    gpus: Vec<String>,
    /// A GPU that cannot be locked fails the case that was to use it.
    locks: Vec<Result<Lock, locks::Error>>,
}

/// Why a demand cannot be met now.
#[derive(Debug)]
pub(super) enum Busy {
    /// It can once a case of this run has ended.
    Here,
    /// It could but for other xruns, which hold the GPUs described.
    Elsewhere(String),
}

impl Lease {
    /// The UUIDs of a case's GPUs, be they leased or given by Slurm.
    pub(super) fn own_gpus(&self) -> Result<Vec<String>, String> {
        if !self.is_from_slurm() {
            return Ok(self.gpus.clone());
        }
        let cards = Gpus::find().map_err(|error| error.to_string())?.cards;
        Ok(cards.into_iter().map(|card| card.uuid).collect())
    }

    pub(super) fn gpus(&self) -> &[String] {
        &self.gpus
    }

    /// The cores to keep the program on, if it is pinned. Podman and Docker start it afresh elsewhere.
    pub(super) fn pinned_cpus(&self, recipe: &Recipe) -> Option<&[usize]> {
        let count = recipe.pinned_cores.filter(|_| !recipe.is_under_oci())?.min(self.cpus.len());
        (count > 0).then(|| &self.cpus[..count])
    }

    /// In a job nothing is leased, whereas every lease from a pool holds a core.
    pub(super) fn is_from_slurm(&self) -> bool {
        self.cores == 0
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.locks.iter().find_map(|lock| Some(lock.as_ref().err()?.to_string()))
    }
}

impl Pool {
    pub fn new(cores: usize, gpus: Vec<Gpu>) -> Self {
        let cards = gpus.iter().map(|gpu| {
            let is_like_first = gpu.model == gpus[0].model;
            Card { uuid: gpu.uuid.clone(), is_like_first, users: 0, is_reserved: false }
        });
        let cpus = linux::allowed_cpus().into_iter().map(|cpu| (cpu, 0)).collect();
        Self {
            cores,
            free_cores: cores,
            cpus,
            cards: cards.collect(),
            locks: Locks::of_this_machine(),
        }
    }

    /// What the demand asks for, up to all there is, if that is free now. Shared GPUs are filled evenly.
    pub(super) fn acquire(&mut self, demand: Demand) -> Result<Lease, Busy> {
        let demand = Demand { gpus: demand.gpus.min(self.cards.len()), ..demand };
        // Every lease holds a core, so one that holds them all is alone.
        let is_alone = demand.exclusive && demand.gpus == 0;
        let cores = if is_alone { self.cores } else { demand.cores.min(self.cores) };
        // What is timed keeps to one model, unless it needs more GPUs than there are of that.
        let takes_any = self.cards.iter().filter(|card| card.is_like_first).count() < demand.gpus;
        let is_usable = |card: &&mut Card| match demand.exclusive {
            true => card.users == 0 && (card.is_like_first || takes_any),
            false => !card.is_reserved,
        };
        let mut cards = Vec::from_iter(self.cards.iter_mut().filter(is_usable));
        if cores > self.free_cores || cards.len() < demand.gpus {
            return Err(Busy::Here);
        }
        cards.sort_by_key(|card| card.users);

        // All or none, so that two xruns never each hold what the other waits for.
        let (mut locked, mut taken) = (Vec::new(), Vec::new());
        for card in cards {
            if locked.len() < demand.gpus {
                match self.locks.try_lock(&card.uuid, demand.exclusive).transpose() {
                    Some(lock) => locked.push((card, lock)),
                    None => taken.push(card),
                }
            }
        }
        if locked.len() < demand.gpus {
            drop(locked);
            let taken = Vec::from_iter(taken.iter().map(|card| self.locks.describe(&card.uuid)));
            return Err(Busy::Elsewhere(taken.join("; ")));
        }

        self.free_cores -= cores;
        let held = locked.into_iter().map(|(card, lock)| {
            card.users += 1;
            card.is_reserved = demand.exclusive;
            (card.uuid.clone(), lock)
        });
        let (gpus, locks) = held.unzip();
        Ok(Lease { cores, cpus: self.take_cpus(demand.cores), gpus, locks })
    }

    /// The least used, and of those the last, as the first tend to serve interrupts.
    fn take_cpus(&mut self, count: usize) -> Vec<usize> {
        let mut cpus = Vec::from_iter(&mut self.cpus);
        cpus.sort_by_key(|(cpu, users)| (**users, Reverse(**cpu)));
        let taken = cpus.into_iter().take(count).map(|(cpu, users)| {
            *users += 1;
            *cpu
        });
        taken.collect()
    }

    pub(super) fn release(&mut self, lease: Lease) {
        self.free_cores += lease.cores;
        for cpu in lease.cpus {
            self.cpus.entry(cpu).and_modify(|users| *users -= 1);
        }
        for card in self.cards.iter_mut().filter(|card| lease.gpus.contains(&card.uuid)) {
            card.users -= 1;
            card.is_reserved = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(cores: usize) -> (Pool, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let locks = Locks { folder: folder.path().to_owned() };
        let gpu = |uuid: &str| Gpu { uuid: uuid.into(), model: "H100".into(), capability: None };
        (Pool { locks, ..Pool::new(cores, vec![gpu("GPU-a"), gpu("GPU-b")]) }, folder)
    }

    fn shared(gpus: usize) -> Demand {
        Demand { cores: 1, gpus, exclusive: false }
    }

    fn exclusive(gpus: usize) -> Demand {
        Demand { cores: 1, gpus, exclusive: true }
    }

    fn devices(lease: Result<Lease, Busy>) -> Option<String> {
        lease.ok().map(|lease| lease.gpus.join(","))
    }

    #[test]
    fn exclusive_cases_each_get_a_gpu_of_their_own_and_wait_for_one() {
        let (mut pool, _locks) = pool(8);
        let first = pool.acquire(exclusive(1)).unwrap();
        assert_eq!(devices(pool.acquire(exclusive(1))).unwrap(), "GPU-b");
        assert!(pool.acquire(exclusive(1)).is_err());
        assert!(pool.acquire(shared(1)).is_err());
        assert!(pool.acquire(shared(0)).is_ok());
        pool.release(first);
        assert_eq!(devices(pool.acquire(exclusive(1))).unwrap(), "GPU-a");
    }

    #[test]
    fn other_cases_share_gpus_evenly_and_keep_exclusive_ones_off_them() {
        let (mut pool, _locks) = pool(8);
        let given = [1, 1, 1, 2].map(|gpus| devices(pool.acquire(shared(gpus))).unwrap());
        assert_eq!(given, ["GPU-a", "GPU-b", "GPU-a", "GPU-b,GPU-a"]);
        assert!(pool.acquire(exclusive(1)).is_err());
    }

    #[test]
    fn an_exclusive_case_without_gpus_has_the_whole_machine() {
        let (mut pool, _locks) = pool(8);
        let other = pool.acquire(shared(1)).unwrap();
        assert!(pool.acquire(exclusive(0)).is_err());
        pool.release(other);
        assert!(pool.acquire(exclusive(0)).unwrap().gpus.is_empty());
        assert!(pool.acquire(shared(1)).is_err());
    }
}
