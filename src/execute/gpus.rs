//! The GPUs that xrun may use.

use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;

#[derive(Clone)]
pub struct Gpu {
    /// What `CUDA_VISIBLE_DEVICES` knows it by. NVML and CUDA may number the cards differently.
    pub uuid: String,
    pub model: String,
}

#[derive(Default)]
pub struct Gpus {
    pub cards: Vec<Gpu>,
    pub driver: Option<String>,
}

impl Gpus {
    /// No driver means no GPUs, but a driver that does not answer is an error.
    pub fn find() -> Result<Self, NvmlError> {
        let allowed = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        if allowed.as_deref().is_some_and(|allowed| matches!(allowed.trim(), "" | "-1")) {
            return Ok(Self::default());
        }
        let nvml = match Nvml::init() {
            Err(NvmlError::LibloadingError(_)) => return Ok(Self::default()),
            nvml => nvml?,
        };
        let mut cards = Vec::new();
        for index in 0..nvml.device_count()? {
            match nvml.device_by_index(index) {
                // A scheduler has given this card to someone else.
                Err(NvmlError::NoPermission) => {}
                device => {
                    let device = device?;
                    cards.push(Gpu { uuid: device.uuid()?, model: device.name()? });
                }
            }
        }
        if let Some(allowed) = allowed {
            cards = visible(&cards, &allowed);
        }
        Ok(Self { cards, driver: Some(nvml.sys_driver_version()?) })
    }
}

/// The cards that a value of `CUDA_VISIBLE_DEVICES` leaves. As in CUDA, the list ends at its
/// first entry that names none.
fn visible(cards: &[Gpu], allowed: &str) -> Vec<Gpu> {
    let card = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => cards.get(index).cloned(),
        Err(_) if entry.starts_with("MIG-") => {
            Some(Gpu { uuid: entry.to_owned(), model: format!("{} MIG", cards.first()?.model) })
        }
        Err(_) if !entry.starts_with("GPU-") => None,
        Err(_) => cards.iter().find(|card| card.uuid.starts_with(entry)).cloned(),
    };
    let mut seen = std::collections::HashSet::new();
    let named = allowed.split(',').map(str::trim).map_while(card);
    named.filter(|card| seen.insert(card.uuid.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visible_of_three(allowed: &str) -> Vec<String> {
        let cards = ["GPU-aa11", "GPU-bb22", "GPU-cc33"]
            .map(|uuid| Gpu { uuid: uuid.into(), model: "H100".into() });
        visible(&cards, allowed).into_iter().map(|card| card.uuid).collect()
    }

    #[test]
    fn visible_devices_are_named_by_index_or_by_the_start_of_a_uuid() {
        assert_eq!(visible_of_three("2, 0"), ["GPU-cc33", "GPU-aa11"]);
        assert_eq!(visible_of_three("GPU-bb,1"), ["GPU-bb22"]);
        assert_eq!(visible_of_three("MIG-12,MIG-34"), ["MIG-12", "MIG-34"]);
    }

    #[test]
    fn the_list_of_visible_devices_ends_at_an_entry_that_names_none() {
        assert_eq!(visible_of_three("1,7,0"), ["GPU-bb22"]);
        assert!(visible_of_three("").is_empty());
        assert!(visible_of_three("NoDevFiles").is_empty());
    }
}
