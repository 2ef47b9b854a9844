//! One attempt's command, with its templates filled in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::checks::Checks;
use super::container::{Container, Occasion, launcher_variable};
use super::glob::Glob;
use super::launch::{Launch, Purpose};
use super::service::{self, Service};
use crate::manifest::{
    ExpectedExit, Limits, Manifest, Program, Result, RunSpec, SOME_PORT, Scope, Spec, Template,
};
use crate::paths::{program_from, quoted};

pub struct Recipe<'m> {
    pub program: Program,
    pub args: Vec<String>,
    pub launch: Option<Launch>,
    pub container: Option<Container>,
    pub env: Vec<(&'m str, String)>,
    /// As in its manifest. `env` overrides it, and a container does not get it.
    pub inherited: Vec<(&'static str, String)>,
    pub cwd: PathBuf,
    pub limits: Limits,
    pub exit: ExpectedExit,
    /// What to write before it starts, by the path from the attempt's folder.
    pub files: Vec<(&'m Path, String)>,
    /// More files that `--resume` watches.
    pub inputs: Vec<Glob>,
    /// How long to wait after an earlier attempt.
    pub pause: Duration,
    /// With `run.pin`, how many cores it is kept on.
    pub pinned_cores: Option<usize>,
    /// It has no checks and no launcher.
    pub prepare: Option<Box<Recipe<'m>>>,
    pub services: Vec<Service<'m>>,
    pub checks: Checks<'m>,
    pub scope: Scope<'m>,
    /// The value that a search is trying.
    pub tried: Option<usize>,
}

/// A command line, and the variables to add for it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub env: Vec<(String, String)>,
    pub words: Vec<OsString>,
}

impl<'m> Recipe<'m> {
    pub(super) fn render(manifest: &'m Manifest, spec: &'m Spec, scope: Scope<'m>) -> Result<Self> {
        let recipe = Self::of(manifest, &spec.run, scope)?;
        let mut files = Vec::new();
        for file in &spec.files {
            files
                .extend(file.content.optional_text(&recipe.scope)?.map(|text| (&*file.path, text)));
        }
        let services = service::render_all(manifest, spec, &recipe.scope)?;
        Ok(Self {
            checks: Checks::render(manifest, spec, &recipe.scope)?,
            files,
            services,
            ..recipe
        })
    }

    pub(super) fn render_setup(
        manifest: &Manifest,
        spec: &'m Spec,
        scope: &Scope<'m>,
    ) -> Result<Option<Self>> {
        let Some(setup) = &spec.setup else { return Ok(None) };
        let recipe = Self::of(manifest, setup, scope.clone())?;
        if recipe.command_line().contains(SOME_PORT) {
            let (Program::App(program) | Program::Command(program)) = &setup.program;
            let error = program.place.error("[setup] runs before any attempt has its ports");
            return Err(error.help("use the port in [files], [services] or [run]"));
        }
        Ok(Some(recipe))
    }

    pub(super) fn of(manifest: &Manifest, run: &'m RunSpec, scope: Scope<'m>) -> Result<Self> {
        let mut env = Vec::new();
        for (name, value) in &run.env {
            env.extend(value.optional_text(&scope)?.map(|value| (name.as_str(), value)));
        }
        let inputs = run.inputs.iter().map(|glob| Glob::render(&manifest.folder, glob, &scope));
        let prepare = run.prepare.as_ref().map(|run| Self::of(manifest, run, scope.clone()));
        Ok(Self {
            program: match &run.program {
                Program::App(name) => Program::App(name.text(&scope)?),
                Program::Command(name) => {
                    Program::Command(program_from(&manifest.folder, name.text(&scope)?))
                }
            },
            args: Template::words(&run.args, &scope)?,
            launch: None,
            container: None,
            env,
            inherited: manifest.inherited.clone(),
            cwd: match &run.cwd {
                Some(cwd) => manifest.folder.join(cwd.text(&scope)?),
                None => manifest.folder.clone(),
            },
            limits: run.limits(&scope)?,
            exit: run.exit.get(&scope)?,
            files: Vec::new(),
            inputs: inputs.collect::<Result<_>>()?,
            pause: run.pause.get(&scope)?.0,
            pinned_cores: None,
            prepare: prepare.transpose()?.map(Box::new),
            services: Vec::new(),
            checks: Checks::default(),
            scope,
            tried: None,
        })
    }

    /// Everything that the attempt starts, in order.
    pub fn all_programs(&self) -> impl Iterator<Item = &Self> {
        let services = self.services.iter().map(|service| &service.recipe);
        self.prepare.as_deref().into_iter().chain(services).chain([self])
    }

    pub fn app(&self) -> Option<&str> {
        match &self.program {
            Program::App(name) => Some(name),
            Program::Command(_) => None,
        }
    }

    /// The PATH that the manifest gives it, if any.
    pub fn own_path(&self) -> Option<&String> {
        let mut all = self.env.iter().chain(&self.inherited);
        all.find(|(name, _)| *name == "PATH").map(|(_, path)| path)
    }

    pub fn is_under_oci(&self) -> bool {
        self.container.as_ref().is_some_and(|container| container.runtime.engine.is_oci())
    }

    /// What to execute, with `program` in the place of its own, inside any container and under any
    /// launcher. `added` are xrun's own variables, which only a container has to be handed.
    pub fn invocation(
        &self,
        program: &Path,
        added: &[(String, String)],
        occasion: &Occasion,
        forwarder: &[OsString],
    ) -> Invocation {
        self.invocation_for(Purpose::Run { forwarder }, program, added, occasion)
    }

    fn invocation_for(
        &self,
        purpose: Purpose,
        program: &Path,
        added: &[(String, String)],
        occasion: &Occasion,
    ) -> Invocation {
        let words = std::iter::once(program.into()).chain(self.args.iter().map(OsString::from));
        let env = self.env.iter().map(|(name, value)| ((*name).to_owned(), value.clone()));
        let mut invocation = Invocation { env: env.collect(), words: words.collect() };
        if let Some(container) = &self.container {
            invocation.env.retain(|(name, _)| added.iter().all(|(other, _)| other != name));
            invocation.env.extend_from_slice(added);
            let (app, is_rank) = (self.app().map(|_| program), self.launch.is_some());
            invocation = container.wrap(invocation, &self.cwd, app, is_rank, occasion);
        }
        if let Some(launch) = &self.launch {
            let names = invocation.env.iter().map(|(name, _)| name.as_str());
            invocation.words = launch.wrap(invocation.words, names, self.is_under_oci(), purpose);
            if self.container.is_some() && !matches!(purpose, Purpose::Identify) {
                invocation.env.extend(launcher_variable(launch.launcher.kind));
            }
        }
        invocation
    }

    /// The command as one would type it into a shell.
    pub fn command_line(&self) -> String {
        self.line_for(Purpose::Show)
    }

    /// The command as `--resume` compares it.
    pub fn identity(&self) -> String {
        self.line_for(Purpose::Identify)
    }

    fn line_for(&self, purpose: Purpose) -> String {
        let program = match &self.program {
            Program::App(app) if self.container.is_some() => &format!("<{app}>"),
            Program::App(program) | Program::Command(program) => program,
        };
        let Invocation { env, words } =
            self.invocation_for(purpose, program.as_ref(), &[], &Occasion::planned());
        let env = env.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        let words = words.iter().map(|word| quoted(&word.to_string_lossy()).into_owned());
        Vec::from_iter(env.chain(words)).join(" ")
    }
}
