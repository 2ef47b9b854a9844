//! One GPU's sensors, through NVML.

use std::sync::LazyLock;
use std::time::Instant;

use bytesize::ByteSize;
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id::NVML_FI_DEV_POWER_INSTANT;
use nvml_wrapper::{Device, Nvml};

use super::sampler::{Reading, Sensor, TICK};

/// Kept open, as waking the driver can take a second.
static NVML: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);

pub struct Card {
    pub uuid: String,
    device: Device<'static>,
    has_instant_power: bool,
}

impl Card {
    pub fn open(uuid: &str) -> Result<Self, String> {
        let nvml = NVML.as_ref().map_err(ToString::to_string)?;
        let device = nvml.device_by_uuid(uuid).map_err(|error| error.to_string())?;
        let has_instant_power = instant_milliwatts(&device).is_some();
        Ok(Self { uuid: uuid.to_owned(), device, has_instant_power })
    }

    /// From Ampere on, `power_usage` is the mean of the last second.
    pub fn watts(&self) -> Option<f64> {
        let milliwatts = match self.has_instant_power {
            true => instant_milliwatts(&self.device),
            false => self.device.power_usage().ok().map(f64::from),
        };
        milliwatts.filter(|power| *power > 0.0).map(|power| power / 1e3)
    }

    /// In a container the list may lack some, and its pids may be the host's.
    pub fn has_processes(&self) -> bool {
        self.device.running_compute_processes_count().is_ok_and(|count| count > 0)
    }

    pub fn is_busy(&self) -> bool {
        self.has_processes() || self.device.utilization_rates().is_ok_and(|rates| rates.gpu > 0)
    }
}

fn instant_milliwatts(device: &Device) -> Option<f64> {
    let mut fields = device.field_values_for(&[FieldId(NVML_FI_DEV_POWER_INSTANT)]).ok()?;
    Some(match fields.pop()?.ok()?.value.ok()? {
        SampleValue::F64(value) => value,
        SampleValue::U32(value) => value.into(),
        SampleValue::U64(value) => value as f64,
        SampleValue::I64(value) => value as f64,
    })
}

impl Sensor for Card {
    const LAG: f64 = TICK;
    const PAUSE: f64 = 0.02;

    fn name(&self) -> String {
        self.uuid.clone()
    }

    fn read(&mut self, origin: Instant) -> Reading {
        let before = origin.elapsed();
        let millijoules = self.device.total_energy_consumption().ok();
        Reading {
            time: (before + origin.elapsed()).as_secs_f64() / 2.0,
            joules: millijoules.map(|energy| energy as f64 / 1e3),
            watts: self.watts(),
            memory: self.device.memory_info().ok().map(|memory| ByteSize(memory.used)),
        }
    }
}
