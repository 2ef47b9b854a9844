//! The GPUs that xrun may use.

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use xrun_cuda_libraries::Version;

use super::linux;

/// A whole card, or a MIG slice of one.
#[derive(Clone)]
pub struct Gpu {
    /// What `CUDA_VISIBLE_DEVICES` knows it by. NVML and CUDA may number the cards differently.
    pub uuid: String,
    /// That of a slice ends with its size, as in `MIG 1g.5gb`.
    pub model: String,
    pub capability: Option<Version>,
}

#[derive(Default)]
pub struct Gpus {
    pub cards: Vec<Gpu>,
    pub driver: Option<String>,
}

struct Card {
    uuid: String,
    /// The card itself, or in MIG mode its slices, of which there may be none.
    gpus: Vec<Gpu>,
}

impl Gpus {
    /// No driver means no GPUs, but a driver that does not answer for a card is an error.
    pub fn find() -> Result<Self, NvmlError> {
        let allowed = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        if allowed.as_deref().is_some_and(|allowed| matches!(allowed.trim(), "" | "-1")) {
            return Ok(Self::default());
        }
        let nvml = match Nvml::init() {
            Err(NvmlError::LibloadingError(_)) => return Ok(Self::default()),
            // Nodes with and without GPUs often boot one image.
            Err(NvmlError::DriverNotLoaded) if !linux::has_nvidia_card() => {
                return Ok(Self::default());
            }
            nvml => nvml?,
        };
        let cards =
            existing(nvml.device_count()?, |index| Card::of(&nvml.device_by_index(index)?))?;
        let cards = match allowed {
            Some(allowed) => visible(&cards, &allowed, |name| {
                let slice = nvml.device_by_uuid(name).ok()?;
                Gpu::of(&slice, slice.mig_parent_device().as_ref().unwrap_or(&slice)).ok()
            }),
            None => cards.into_iter().flat_map(|card| card.gpus).collect(),
        };
        Ok(Self { cards, driver: Some(nvml.sys_driver_version()?) })
    }
}

impl Gpu {
    fn of(device: &Device, card: &Device) -> Result<Self, NvmlError> {
        let capability = card.cuda_compute_capability().ok();
        let capability = capability.map(|it| Version(it.major as usize, it.minor as usize));
        Ok(Self { uuid: device.uuid()?, model: device.name()?, capability })
    }
}

impl Card {
    fn of(card: &Device) -> Result<Self, NvmlError> {
        let gpus = if card.mig_mode().is_ok_and(|mode| mode.current != 0) {
            let slice = |index| Gpu::of(&card.mig_device_by_index(index)?, card);
            existing(card.mig_device_count()?, slice)?
        } else {
            vec![Gpu::of(card, card)?]
        };
        Ok(Self { uuid: card.uuid()?, gpus })
    }
}

/// Leaves out empty places, and what a scheduler has given to someone else.
fn existing<T>(count: u32, get: impl Fn(u32) -> Result<T, NvmlError>) -> Result<Vec<T>, NvmlError> {
    let all = (0..count).map(get);
    all.filter(|it| !matches!(it, Err(NvmlError::NoPermission | NvmlError::NotFound))).collect()
}

/// The GPUs that a value of `CUDA_VISIBLE_DEVICES` leaves. As in CUDA, the list ends at its first
/// entry that names none, and a card in MIG mode stands for its first slice. `look_up` is asked
/// about a slice that is not listed under that name.
fn visible(cards: &[Card], allowed: &str, look_up: impl Fn(&str) -> Option<Gpu>) -> Vec<Gpu> {
    let gpu = |entry: &str| {
        let card = match entry.parse::<usize>() {
            Ok(index) => cards.get(index),
            Err(_) if entry.starts_with("MIG-") => {
                let mut all = cards.iter().flat_map(|card| &card.gpus);
                let listed = all.find(|gpu| gpu.uuid.starts_with(entry));
                return listed.cloned().or_else(|| look_up(entry));
            }
            Err(_) if !entry.starts_with("GPU-") => None,
            Err(_) => cards.iter().find(|card| card.uuid.starts_with(entry)),
        };
        card?.gpus.first().cloned()
    };
    let mut seen = std::collections::HashSet::new();
    let named = allowed.split(',').map(str::trim).map_while(gpu);
    named.filter(|gpu| seen.insert(gpu.uuid.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three whole cards, one with two slices, and one in MIG mode with none.
    fn visible_of_five(allowed: &str) -> Vec<String> {
        let gpu = |uuid: &str| Gpu { uuid: uuid.into(), model: "H100".into(), capability: None };
        let card = |uuid: &str, gpus| Card { uuid: uuid.into(), gpus };
        let mut cards =
            Vec::from(["GPU-aa11", "GPU-bb22", "GPU-cc33"].map(|it| card(it, vec![gpu(it)])));
        cards.push(card("GPU-dd44", vec![gpu("MIG-12"), gpu("MIG-34")]));
        cards.push(card("GPU-ee55", Vec::new()));
        let look_up = |name: &str| (name == "MIG-GPU-dd44/2/0").then(|| gpu("MIG-34"));
        visible(&cards, allowed, look_up).into_iter().map(|gpu| gpu.uuid).collect()
    }

    #[test]
    fn visible_devices_are_named_by_index_or_by_the_start_of_a_uuid() {
        assert_eq!(visible_of_five("2, 0"), ["GPU-cc33", "GPU-aa11"]);
        assert_eq!(visible_of_five("GPU-bb,1"), ["GPU-bb22"]);
        assert_eq!(visible_of_five("MIG-3,MIG-12"), ["MIG-34", "MIG-12"]);
        assert_eq!(visible_of_five("MIG-GPU-dd44/2/0,MIG-34"), ["MIG-34"]);
    }

    #[test]
    fn a_card_in_mig_mode_stands_for_its_first_slice() {
        assert_eq!(visible_of_five("3"), ["MIG-12"]);
        assert_eq!(visible_of_five("GPU-dd"), ["MIG-12"]);
    }

    #[test]
    fn the_list_of_visible_devices_ends_at_an_entry_that_names_none() {
        assert_eq!(visible_of_five("1,7,0"), ["GPU-bb22"]);
        for allowed in ["", "NoDevFiles", "MIG-56", "4"] {
            assert!(visible_of_five(allowed).is_empty(), "{allowed}");
        }
    }
}
