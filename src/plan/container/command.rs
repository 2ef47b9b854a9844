//! What a command line becomes when it is to run in a container.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::rank::{prefix, rank_script, shared_folder};
use super::{Container, Mount, Owner};
use crate::manifest::ContainerEngine;
use crate::plan::recipe::Invocation;

/// Podman's and Docker's containers are found again by this label.
pub const LABEL: &str = "xrun";

/// What is known only when the container starts.
pub struct Occasion {
    pub gpus: Vec<String>,
    pub label: String,
}

impl Occasion {
    pub fn planned() -> Self {
        Self { gpus: vec!["<gpus>".to_owned()], label: "<id>".to_owned() }
    }

    /// The label of this process's probes, which run one at a time.
    pub fn probe_label() -> String {
        format!("probe-{}", std::process::id())
    }
}

/// An engine's options, and the variables that its own process needs.
struct Options {
    flags: Vec<String>,
    env: Vec<(String, String)>,
}

impl Container {
    /// `app` is a file of this machine that the command runs.
    pub fn wrap(
        &self,
        inner: Invocation,
        cwd: &Path,
        app: Option<&Path>,
        is_rank: bool,
        occasion: &Occasion,
    ) -> Invocation {
        let engine = self.runtime.engine;
        let Options { mut flags, env } = match engine.is_oci() {
            true => self.oci_options(inner.env, cwd, occasion),
            false => self.apptainer_options(inner.env, cwd),
        };
        let temporary = is_rank.then(|| Mount::in_place(shared_folder()));
        let app = app.map(|app| Mount { is_read_only: true, ..Mount::in_place(app) });
        // Engines refuse two mounts in one place, so the last wins. A folder goes before its content.
        let mounts = temporary.iter().chain(&app).chain(&self.mounts);
        let mounts = BTreeMap::from_iter(mounts.map(|it| (self.past_links(&it.target), it)));
        flags.extend(mounts.iter().map(|(target, mount)| mount_flag(mount, target)));
        flags.extend(self.flags.iter().cloned());

        let start: &[&str] = match (is_rank, engine.is_oci()) {
            (true, _) => &["/bin/sh", "-c", &rank_script(engine), engine.program()],
            (false, true) => &[engine.program(), "run"],
            // Its warnings would be read as the program's output.
            (false, false) => &[engine.program(), "--silent", "exec"],
        };
        let own = flags.into_iter().chain([self.runtime.image.to_string()]).map(OsString::from);
        let words = start.iter().map(OsString::from).chain(own).chain(inner.words);
        Invocation { env, words: words.collect() }
    }

    /// Where a path leads inside, if the root links part of it elsewhere, as `reports/` to a scratch
    /// disk. Apptainer would not mount anything there.
    fn past_links(&self, path: &Path) -> PathBuf {
        let inside = path.ancestors().filter(|it| it.starts_with(&self.root) && **it != self.root);
        let followed = inside.filter_map(|link| {
            let below = path.strip_prefix(link).ok()?;
            Some(link.parent()?.join(link.read_link().ok()?).join(below))
        });
        followed.last().map_or_else(|| path.to_owned(), |path| path.components().collect())
    }

    fn apptainer_options(&self, env: Vec<(String, String)>, cwd: &Path) -> Options {
        // It takes HOME from this flag alone.
        let home = env.iter().find(|(name, _)| name == "HOME");
        let home = home.map_or_else(|| "--no-home".into(), |(_, home)| format!("--home={home}"));
        let mut flags = Vec::from(["--cleanenv", "--no-eval", &home].map(String::from));
        flags.extend(self.has_gpus.then(|| "--nv".to_owned()));
        flags.push(format!("--pwd={}", cwd.display()));
        let prefix = prefix(self.runtime.engine);
        let env = env.into_iter().filter(|(name, _)| name != "HOME");
        Options { flags, env: env.map(|(name, value)| (prefix.clone() + &name, value)).collect() }
    }

    fn oci_options(&self, env: Vec<(String, String)>, cwd: &Path, occasion: &Occasion) -> Options {
        let engine = self.runtime.engine;
        // Shared with the machine as under Apptainer: ports, shared memory and signals then work as
        // they do natively.
        let fixed = "--rm --pull=never --log-driver=none --stop-timeout=0 --entrypoint= \
                     --network=host --ipc=host --pid=host";
        let mut flags = Vec::from_iter(fixed.split(' ').map(String::from));
        flags.push(format!("--label={LABEL}={}", occasion.label));
        flags.extend(self.runtime.owner.flags(engine));
        match (self.has_gpus, engine) {
            // Where NVIDIA's runtime is the default, its images would otherwise get every GPU.
            (false, _) => flags.push("--env=NVIDIA_VISIBLE_DEVICES=void".to_owned()),
            (true, ContainerEngine::Podman) => flags
                .extend(occasion.gpus.iter().map(|gpu| format!("--device=nvidia.com/gpu={gpu}"))),
            (true, _) => flags.push(format!("--gpus=\"device={}\"", occasion.gpus.join(","))),
        }
        // The image has no name for the user, and PyTorch asks for one.
        flags.push("--env=USER".to_owned());
        flags.extend(env.iter().map(|(name, value)| format!("--env={name}={value}")));
        flags.push(format!("--workdir={}", cwd.display()));
        Options { flags, env: Vec::new() }
    }
}

impl Owner {
    /// What makes Podman or Docker run a program as this user. Apptainer always does.
    fn flags(&self, engine: ContainerEngine) -> Vec<String> {
        let mut flags = vec![format!("--user={}:{}", self.user, self.group)];
        if engine == ContainerEngine::Podman && self.user != 0 {
            flags.push("--userns=keep-id".into());
            // What `--group-add=keep-groups` sets. That flag would refuse a manifest's own
            // `--group-add`, and a remote Podman.
            let keep = "--annotation=run.oci.keep_original_groups=1";
            flags.extend((!self.other_groups.is_empty()).then(|| keep.into()));
        } else {
            flags.extend(self.other_groups.iter().map(|group| format!("--group-add={group}")));
        }
        flags
    }
}

/// All four engines read this as a line of CSV, in which a path may hold anything.
fn mount_flag(mount: &Mount, target: &Path) -> String {
    let field = |name: &str, path: &Path| match format!("{name}={}", path.display()) {
        field if field.contains([',', '"', '\n']) => format!("\"{}\"", field.replace('"', "\"\"")),
        field => field,
    };
    let (source, target) = (field("source", &mount.source), field("destination", target));
    let mode = if mount.is_read_only { ",readonly" } else { "" };
    format!("--mount=type=bind,{source},{target}{mode}")
}
