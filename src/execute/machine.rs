//! This machine: what it has, and the name that its baselines are kept under.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use xrun_cuda_libraries::Version;

use super::containers::{assumed_runtime, find_runtime, remove_labelled};
use super::ending::Ending;
use super::gpus::{Gpu, Gpus};
use super::linux;
use super::mpi::find_launcher;
use super::process::supervise;
use crate::manifest::{Error, Manifest, Result, Words};
use crate::plan::{Host, Invocation, Launcher, Occasion, Request, Runtime};
use crate::record::Hardware;

const PROBE_TIMEOUT: Duration = Duration::from_secs(300);

/// A command that decides a need, and its folder.
type Probe = (Invocation, PathBuf);

/// Looks each thing up when it is first asked for, and only once.
#[derive(Default)]
pub struct Machine {
    runs_probes: bool,
    /// On a node that stands for a whole site: what starts ranks there.
    site_launcher: Option<Result<Arc<Launcher>, String>>,
    gpus: Option<Gpus>,
    programs: HashMap<String, bool>,
    probes: HashMap<Probe, bool>,
    /// While it is there, new probes are listed here and taken as met.
    put_off: Option<HashSet<Probe>>,
    runtimes: HashMap<Request, (Arc<Runtime>, Option<String>)>,
    launchers: HashMap<Option<Words>, Result<Arc<Launcher>, String>>,
}

impl Machine {
    pub fn for_running() -> Self {
        Self { runs_probes: true, ..Self::default() }
    }

    /// Takes every `needs.succeeds` as met.
    pub fn for_listing() -> Self {
        Self::default()
    }

    /// For a job that decides the needs of a site's cases.
    pub fn for_probing(launcher: Result<Arc<Launcher>, String>) -> Self {
        Self { site_launcher: Some(launcher), ..Self::for_running() }
    }

    /// Runs the probes that `ask` needs side by side, and asks again with their answers.
    pub fn probing_in_parallel<T>(&mut self, ask: impl Fn(&mut Self) -> T) -> T {
        // A probe that fails brings in those of the fallback profile. Any after that run singly.
        for _ in 0..2 {
            self.put_off = Some(HashSet::new());
            let answer = ask(self);
            let probes = self.put_off.take().unwrap_or_default();
            if probes.is_empty() {
                return answer;
            }
            self.note(crate::parallel::map(&probes, |probe| (probe.clone(), run_probe(probe))));
        }
        ask(self)
    }

    /// No probe may still be running, as all their containers have one label.
    fn note(&mut self, endings: Vec<(Probe, Option<Ending>)>) {
        if endings.iter().any(|(_, ending)| !matches!(ending, Some(Ending::Exited(_)))) {
            for (runtime, _) in self.runtimes.values().filter(|(_, unmet)| unmet.is_none()) {
                remove_labelled(runtime.engine, &Occasion::probe_label());
            }
        }
        // An interrupted probe says nothing about the machine.
        let is_met = |ending| matches!(ending, Some(Ending::Exited(0) | Ending::Interrupted));
        self.probes.extend(endings.into_iter().map(|(probe, ending)| (probe, is_met(ending))));
    }

    /// Waking the driver can take a second, so this is left until GPUs matter.
    pub fn look_for_gpus(&mut self) -> Result<()> {
        if self.gpus.is_none() {
            self.gpus = Some(Gpus::find().map_err(|error| {
                Error::new(format!("the NVIDIA driver is installed but does not work: {error}"))
                    .help("see what nvidia-smi says, or set CUDA_VISIBLE_DEVICES to the empty string to run without GPUs")
            })?);
        }
        Ok(())
    }

    pub fn hardware(&self, name: Option<&str>) -> Hardware {
        let cpu = linux::cpu_model().unwrap_or_else(|| std::env::consts::ARCH.to_owned());
        let gpus = Vec::from_iter(self.cards().map(|card| card.model.clone()));
        let name = name.map_or_else(|| default_name(gpus.first(), &cpu), str::to_owned);
        let driver = self.gpus.as_ref().map_or_else(linux::nvidia_driver, |it| it.driver.clone());
        Hardware { name, cpu, gpus, driver }
    }

    pub fn cards(&self) -> impl Iterator<Item = &Gpu> {
        self.gpus.iter().flat_map(|gpus| &gpus.cards)
    }
}

fn default_name(gpu: Option<&String>, cpu: &str) -> String {
    let slug = |model: &str| {
        let model = model.to_lowercase().replace("(r)", "").replace("(tm)", "");
        let words = model.split(|c: char| !c.is_ascii_alphanumeric());
        Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
    };
    Vec::from_iter(gpu.map(String::as_str).into_iter().chain([cpu]).map(slug)).join("_")
}

impl Host for Machine {
    fn gpu_count(&mut self) -> Result<usize> {
        let looked = self.look_for_gpus();
        // A site's partition has answered this, and a broken driver fails the case's own job.
        if self.site_launcher.is_some() {
            return Ok(usize::MAX);
        }
        looked.map(|()| self.cards().count())
    }

    fn compute_capability(&self) -> Option<f64> {
        let Version(major, minor) = self.cards().next()?.capability?;
        Some((10 * major + minor) as f64 / 10.0)
    }

    fn gpu_uuids(&self) -> Vec<String> {
        self.cards().map(|card| card.uuid.clone()).collect()
    }

    fn runtime(&mut self, request: &Request) -> (Arc<Runtime>, Option<String>) {
        let find = |request: &Request| match find_runtime(request) {
            Ok(runtime) => (Arc::new(runtime), None),
            Err(unmet) => (Arc::new(assumed_runtime(request)), Some(unmet)),
        };
        self.runtimes.entry(request.clone()).or_insert_with_key(find).clone()
    }

    fn has_program(&mut self, program: &str) -> bool {
        *self.programs.entry(program.to_owned()).or_insert_with(|| which::which(program).is_ok())
    }

    fn launcher(&mut self, manifest: &Manifest) -> Result<Arc<Launcher>, String> {
        if let Some(launcher) = &self.site_launcher {
            return launcher.clone();
        }
        let known = self.launchers.entry(manifest.settings.launcher.clone());
        known.or_insert_with_key(|chosen| find_launcher(chosen.as_ref()).map(Arc::new)).clone()
    }

    fn succeeds(&mut self, invocation: &Invocation, cwd: &Path) -> bool {
        let probe = (invocation.clone(), cwd.to_owned());
        if self.runs_probes && !self.probes.contains_key(&probe) {
            match &mut self.put_off {
                Some(put_off) => _ = put_off.insert(probe.clone()),
                None => self.note(vec![(probe.clone(), run_probe(&probe))]),
            }
        }
        self.probes.get(&probe).is_none_or(|&is_met| is_met)
    }
}

fn run_probe((invocation, cwd): &Probe) -> Option<Ending> {
    let mut command = Command::new(&invocation.words[0]);
    command.args(&invocation.words[1..]).envs(invocation.env.iter().cloned()).current_dir(cwd);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    supervise(&mut command, PROBE_TIMEOUT, || None).ok().map(|(ending, _)| ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_is_named_after_its_gpu_and_cpu() {
        let cpu = "Intel(R) Xeon(R) Platinum 8480+";
        let gpu = "NVIDIA H200".to_owned();
        assert_eq!(default_name(Some(&gpu), cpu), "nvidia-h200_intel-xeon-platinum-8480");
        assert_eq!(default_name(None, cpu), "intel-xeon-platinum-8480");
    }
}
