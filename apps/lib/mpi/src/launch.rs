//! Who started this process, as its environment tells.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Launcher {
    OpenMpi,
    /// The `mpiexec` of MPICH and of Intel MPI.
    Hydra,
    /// Cray's `mpiexec`, or `srun --mpi=cray_shasta`.
    Pals,
    /// `srun --mpi=pmi2`, or another launcher that speaks PMI.
    Pmi,
    /// `srun --mpi=pmix`, or another launcher that speaks PMIx.
    Pmix,
    /// `srun` with no means for its tasks to find each other.
    PlainSrun,
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OpenMpi => "Open MPI's mpiexec",
            Self::Hydra => "MPICH's mpiexec",
            Self::Pals => "a Cray launcher (srun --mpi=cray_shasta)",
            Self::Pmi => "a PMI launcher (srun --mpi=pmi2)",
            Self::Pmix => "a PMIx launcher (srun --mpi=pmix)",
            Self::PlainSrun => "srun",
        })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Launch {
    pub launcher: Launcher,
    /// How many processes it started, if it says.
    pub size: Option<usize>,
    pub local_rank: usize,
}

impl Launch {
    /// `None` if this process runs on its own.
    pub fn from_environment() -> Option<Self> {
        Self::from_variables(|name| std::env::var(name).ok()?.parse().ok())
    }

    fn from_variables(number: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        let launch = |launcher, size, local_rank| {
            Some(Self { launcher, size, local_rank: number(local_rank).unwrap_or(0) })
        };
        // An mpiexec inside a Slurm job hands Slurm's variables on, so it is asked first.
        if let size @ Some(_) = number("OMPI_COMM_WORLD_SIZE") {
            return launch(Launcher::OpenMpi, size, "OMPI_COMM_WORLD_LOCAL_RANK");
        }
        if number("MPI_LOCALNRANKS").is_some() {
            return launch(Launcher::Hydra, number("PMI_SIZE"), "MPI_LOCALRANKID");
        }
        // A batch script has SLURM_NTASKS and SLURM_PROCID too, but only srun sets this.
        let tasks = number("SLURM_STEP_NUM_TASKS");
        if number("PALS_RANKID").is_some() {
            let size = number("PMI_SIZE").or(tasks);
            return launch(Launcher::Pals, size, "PALS_LOCAL_RANKID").filter(|_| size != Some(1));
        }
        let (launcher, size) = match (tasks, number("PMI_SIZE"), number("PMIX_RANK")) {
            // One task is often a shell, whose connection to srun serves only one program.
            (Some(1), ..) | (None, None, None) => return None,
            (_, size @ Some(_), _) => (Launcher::Pmi, size),
            (_, None, Some(_)) => (Launcher::Pmix, tasks),
            (Some(_), None, None) => (Launcher::PlainSrun, tasks),
        };
        launch(launcher, size, "SLURM_LOCALID")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &[(&str, usize)]) -> Option<(Launcher, Option<usize>)> {
        let number = |name: &str| Some(variables.iter().find(|entry| entry.0 == name)?.1);
        Launch::from_variables(number).map(|launch| (launch.launcher, launch.size))
    }

    #[test]
    fn a_batch_script_or_a_single_task_is_not_a_launch() {
        assert_eq!(launch(&[("SLURM_NTASKS", 4), ("SLURM_PROCID", 0), ("SLURM_LOCALID", 0)]), None);
        assert_eq!(launch(&[("SLURM_STEP_NUM_TASKS", 1), ("PMIX_RANK", 0)]), None);
    }

    #[test]
    fn srun_is_known_by_its_mpi_option() {
        let tasks = ("SLURM_STEP_NUM_TASKS", 4);
        assert_eq!(launch(&[tasks, ("PMIX_RANK", 2)]), Some((Launcher::Pmix, Some(4))));
        assert_eq!(launch(&[tasks, ("PMI_SIZE", 4)]), Some((Launcher::Pmi, Some(4))));
        assert_eq!(launch(&[tasks]), Some((Launcher::PlainSrun, Some(4))));
    }

    #[test]
    fn crays_launchers_are_known_even_if_they_set_no_pmi_size() {
        let (pals, tasks) = (("PALS_RANKID", 0), "SLURM_STEP_NUM_TASKS");
        assert_eq!(launch(&[pals, (tasks, 4)]), Some((Launcher::Pals, Some(4))));
        assert_eq!(launch(&[pals]), Some((Launcher::Pals, None)));
        assert_eq!(launch(&[pals, (tasks, 1)]), None);
    }

    #[test]
    fn an_mpiexec_inside_a_slurm_step_is_the_launcher() {
        let (tasks, pmix) = (("SLURM_STEP_NUM_TASKS", 1), ("PMIX_RANK", 0));
        let open_mpi = launch(&[tasks, pmix, ("OMPI_COMM_WORLD_SIZE", 3)]);
        assert_eq!(open_mpi, Some((Launcher::OpenMpi, Some(3))));
        let mpich = launch(&[tasks, pmix, ("MPI_LOCALNRANKS", 3), ("PMI_SIZE", 6)]);
        assert_eq!(mpich, Some((Launcher::Hydra, Some(6))));
    }
}
