//! The script by which a launcher starts a rank's container.

use std::path::PathBuf;

use crate::manifest::ContainerEngine;
use crate::plan::launch::LauncherKind;

/// The starts of the variables by which a rank finds its launcher and its place.
const LAUNCHER: &str =
    "OMPI_|OPAL_|PMIX_|PMI_|HYDRA_|MPI_|MPIR_|MPICH_|I_MPI_|SLURM_|PALS_|CUDA_DEVICE_ORDER";

/// The starts of those by which a site tunes its network.
const FABRIC: &str = "NCCL_|OFI_NCCL_|UCX_|UCC_|FI_|PSM2_|PSM3_|SLINGSHOT_";

/// Those among them that say where the host's libraries are installed. The image has its own.
/// A launcher's working folders, such as `PMIX_SERVER_TMPDIR`, must not match.
const INSTALLATION: &str = "_(PREFIX|ROOT|HOME|component_path)$\
    |^(OPAL|PMIX)_[A-Z]*(BIN|LIB|EXEC|DATA|ROOT|CONF|INCLUDE|DEST)DIR$\
    |^[A-Z0-9]+_(DIR|PATH|BIN|LIB|INCLUDE|MODULE_DIR|PROVIDER_PATH)$";

/// UCX would read the memory and the open files of other ranks, which it may not in another user
/// namespace. A site's own list of transports stays, and the module that reads memory is left out.
/// UCX then falls back on TCP, over which MPICH 4.0 now and then hangs in `MPI_Finalize`. So TCP is left
/// out too if Hydra says that all ranks are on this node.
const DEFAULTS: &str = r#"tcp=; [ "${MPI_LOCALNRANKS-}" != "${PMI_SIZE-0}" ] || tcp=,tcp; export ${UCX_TLS:+"UCX_MODULES=${UCX_MODULES-^cma}"} UCX_TLS="${UCX_TLS:-^cma$tcp}" UCX_POSIX_USE_PROC_LINK=n"#;

/// Where launchers keep the files that ranks share. Each rank's container sees it.
pub fn shared_folder() -> PathBuf {
    std::env::temp_dir()
}

/// Slurm would put PMIx's files under the site's `TmpFS`, of which it tells a rank nothing.
pub fn launcher_variable(launcher: LauncherKind) -> Option<(String, String)> {
    (launcher == LauncherKind::Srun)
        .then(|| ("SLURM_PMIX_TMPDIR".to_owned(), shared_folder().display().to_string()))
}

/// Apptainer hands the container the variables whose names start with this.
pub fn prefix(engine: ContainerEngine) -> String {
    format!("{}ENV_", engine.program().to_uppercase())
}

/// Starts the engine, `$0`, with what the launcher and the node have told this rank, which xrun
/// cannot know. `run.env` wins over that.
pub fn rank_script(engine: ContainerEngine) -> String {
    let names = format!(
        r#"env | grep -Eo "^({LAUNCHER}|{FABRIC})[A-Za-z0-9_]*" | grep -Ev "{INSTALLATION}""#
    );
    // Slurm keeps the files of PMIx in its spool folder.
    let pmix = |flag: &str| {
        format!(r#"${{PMIX_SERVER_TMPDIR:+"{flag}=$PMIX_SERVER_TMPDIR:$PMIX_SERVER_TMPDIR"}}"#)
    };
    if engine.is_oci() {
        let pmix = pmix("--volume");
        return format!(r#"{DEFAULTS}; exec "$0" run $({names} | sed s/^/--env=/) {pmix} "$@""#);
    }
    let (prefix, pmix) = (prefix(engine), pmix("--bind"));
    let pass = format!(
        r#"for v in $({names}); do printenv {prefix}$v >/dev/null || export "{prefix}$v=$(printenv $v)"; done"#
    );
    // On another node, srun has chosen the GPUs.
    let gpus = format!(
        r#"[ -z "${{CUDA_VISIBLE_DEVICES+set}}" ] || export {prefix}CUDA_VISIBLE_DEVICES="$CUDA_VISIBLE_DEVICES""#
    );
    format!(r#"{DEFAULTS}; {pass}; {gpus}; exec "$0" --silent exec {pmix} "$@""#)
}
