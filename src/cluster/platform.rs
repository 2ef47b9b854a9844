//! Deciding a case's needs for a site, which the login node cannot stand in for.

use std::sync::Arc;

use crate::execute::{Machine, assumed_runtime, find_launcher};
use crate::manifest::{Manifest, Result, Words};
use crate::plan::{Case, Launcher, LauncherKind, Platform, Request, Runtime};
use crate::store::jobs::SiteInfo;

/// Goes by what is known of the site, and notes what only a node could tell.
pub struct SitePlatform<'a> {
    site_info: &'a SiteInfo,
    pub has_questions: bool,
    /// A probe such as `torch.cuda.is_available()` must see one, and a GPU partition may refuse a
    /// job that asks for none.
    pub probes_need_gpu: bool,
}

impl<'a> SitePlatform<'a> {
    pub fn new(site_info: &'a SiteInfo) -> Self {
        Self { site_info, has_questions: false, probes_need_gpu: false }
    }
}

impl Platform for SitePlatform<'_> {
    fn unmet(&mut self, case: &Case) -> Result<Option<String>> {
        if let Some(shortfall) = gpu_shortfall(self.site_info, case) {
            return Ok(Some(shortfall));
        }
        let needs = &case.spec().needs;
        self.has_questions |= case.ranks.is_some()
            || case.container.is_some()
            || [&needs.programs, &needs.files, &needs.succeeds].iter().any(|list| !list.is_empty());
        self.probes_need_gpu |= case.demand.gpus > 0;
        Ok(self.site_info.unmet.get(&case.key()).cloned())
    }

    fn launcher_for(&mut self, _: &Manifest) -> Option<Arc<Launcher>> {
        let words = self.site_info.launcher.clone().unwrap_or_else(|| srun(None));
        Some(Arc::new(Launcher::assumed(words)))
    }

    fn runtime_for(&mut self, request: &Request) -> Arc<Runtime> {
        Arc::new(assumed_runtime(request))
    }
}

/// Only ranks can use the GPUs of several nodes.
fn gpu_shortfall(site_info: &SiteInfo, case: &Case) -> Option<String> {
    let (site, partition, wanted) = (&site_info.site, &site_info.partition, case.demand.gpus);
    let nodes = case.ranks.map_or(1, std::num::NonZeroUsize::get);
    match partition.gpus.min(partition.gpus_per_node.saturating_mul(nodes)) {
        found if found >= wanted => None,
        0 => Some(format!("no GPU found at site {site}")),
        found => Some(format!("{wanted} GPUs needed, {found} found at site {site}")),
    }
}

fn srun(flag: Option<&str>) -> Words {
    Words { program: "srun".to_owned(), flags: Vec::from_iter(flag.map(str::to_owned)) }
}

/// The site's launcher, or else srun, told how the node's MPI finds its ranks.
pub fn launcher_on_node(site_info: &SiteInfo) -> Result<Arc<Launcher>, String> {
    let words = match &site_info.launcher {
        Some(words) => words.clone(),
        None => srun(match find_launcher(None).map(|launcher| launcher.kind) {
            Ok(LauncherKind::OpenMpi) => Some("--mpi=pmix"),
            Ok(LauncherKind::Mpich | LauncherKind::Intel) => Some("--mpi=pmi2"),
            Ok(LauncherKind::Srun | LauncherKind::Other) => None,
            // Cray's module has no mpiexec, and goes with the site's default.
            Err(_) if std::env::var_os("CRAY_MPICH_DIR").is_some() => None,
            Err(unmet) => return Err(unmet),
        }),
    };
    find_launcher(Some(&words)).map(Arc::new)
}

/// Runs on a node, and writes what it finds there into the `SiteInfo`.
pub struct NodeProbe {
    pub site_info: SiteInfo,
    node: Machine,
}

impl NodeProbe {
    pub fn new(site_info: SiteInfo) -> Self {
        Self { node: Machine::for_probing(launcher_on_node(&site_info)), site_info }
    }
}

impl Platform for NodeProbe {
    fn unmet(&mut self, case: &Case) -> Result<Option<String>> {
        if let Some(shortfall) = gpu_shortfall(&self.site_info, case) {
            return Ok(Some(shortfall));
        }
        let unmet = self.node.unmet(case)?;
        self.site_info.unmet.extend(unmet.clone().map(|need| (case.key(), need)));
        Ok(unmet)
    }

    fn launcher_for(&mut self, manifest: &Manifest) -> Option<Arc<Launcher>> {
        self.node.launcher_for(manifest)
    }

    fn runtime_for(&mut self, request: &Request) -> Arc<Runtime> {
        self.node.runtime_for(request)
    }
}
