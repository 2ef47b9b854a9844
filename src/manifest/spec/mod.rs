//! What a manifest says once its parents and one profile are merged in.

pub mod after;
pub mod checks;
pub mod compare;
pub mod container;
mod files;
pub mod generated;
pub mod metric;
pub mod params;
pub mod plot;
pub mod power;
pub mod run;
pub mod search;
pub mod service;
pub mod table;

use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::Value;

use self::after::After;
use self::checks::{Agree, Expect, Golden};
use self::compare::Compare;
use self::container::Container;
use self::files::FileTemplate;
use self::generated::Generated;
use self::metric::Metric;
use self::params::{ParamValue, Params};
use self::plot::PlotSpec;
use self::power::Power;
use self::run::RunSpec;
use self::search::Search;
use self::service::Service;
use self::table::TableSpec;
use crate::manifest::discover::NOT_A_MANIFEST;
use crate::manifest::tree::{Fields, FromNode, Names, Node, reference};
use crate::manifest::{Expression, Result, Setting, Template, keys};

pub struct Spec {
    pub profile: Option<String>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// With those of `[sweep]` and `[sample]`, which have all the values that they take in any case.
    pub params: Params,
    pub generated: Generated,
    pub exclude: Vec<Expression>,
    pub after: Vec<After>,
    /// The params by which cases are matched with those that they run after.
    pub after_match: Vec<String>,
    pub setup: Option<RunSpec>,
    pub files: Vec<FileTemplate>,
    /// In the order in which they start.
    pub services: Vec<Service>,
    pub run: RunSpec,
    /// The param whose values are the repeats of a case. `params` holds them as one list.
    pub repeat_over: Option<String>,
    /// `launch.ranks`.
    pub ranks: Option<Setting<NonZeroUsize>>,
    /// `launch.container`.
    pub container: Option<Container>,
    pub needs: Needs,
    pub expect: Vec<Expect>,
    pub metrics: Vec<Metric>,
    pub power: Option<Power>,
    pub search: Option<Search>,
    pub golden: Option<Golden>,
    pub agree: Vec<Agree>,
    pub compare: Vec<Compare>,
    pub table: Option<TableSpec>,
    pub plots: Vec<PlotSpec>,
    /// The names that its templates see.
    pub names: Vec<String>,
    /// All that it says apart from its params, whatever the files, comments and layout.
    pub text: String,
}

impl Spec {
    pub(super) fn read(
        node: &Node,
        path: &Path,
        profile: Option<&String>,
        profiles: &[&String],
    ) -> Result<Self> {
        let table = node.table()?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let after = after::read(table.get("after"), path)?;
        let given = Vec::from_iter(after.first().map(|_| "after".to_owned()));
        let (mut params, search) = read_params(node, &given)?;
        let names = params::visible_names(params.keys().chain(&given));
        let repeat_over = table.get("run").map(Node::table).transpose()?;
        let repeat_over = repeat_over.and_then(|run| run.get("repeat_over"));
        let repeat_over = repeat_over.map(|node| reference(node, "param", params.keys()));
        let repeat_over = repeat_over.transpose()?;
        let fields = Fields::open(node, &names, keys::MANIFEST)?;
        let searched = search.as_ref().map(|search| search.param.clone());
        let generated = Generated::read(&fields, path, repeat_over.clone(), searched)?;
        if let Some(name) = repeat_over.as_ref().filter(|name| !generated.has(name)) {
            params[name] = ParamValue::together(std::mem::take(&mut params[name]));
        }
        generated.fill_in(&mut params)?;
        let axes = Axes { params: &params, repeat_over: repeat_over.as_deref() };
        let mut said = node.clone();
        ["params", "sweep", "sample"].iter().for_each(|key| drop(said.remove(key)));
        let power: Option<Power> = fields.optional("power")?;
        let given = power.iter().flat_map(Power::metrics).chain(search.iter().map(Search::metric));
        let metrics = metric::read_all(&fields, given)?;
        let agree = fields.items("agree");
        if let Some(search) = &search {
            if repeat_over.as_ref() == Some(&search.param) {
                let problem =
                    format!("`{}` cannot be both searched and repeated over", search.param);
                return Err(search.place.error(problem).help("drop run.repeat_over"));
            } else if let Some(agree) = fields.node("agree") {
                let problem = "[[agree]] cannot compare searches, as each tries its own values";
                return agree.place.refuse(problem, "give the cases one [golden] path instead");
            } else if let Some(compare) = fields.node("compare") {
                let problem = "[[compare]] cannot pair searches, as each tries its own values";
                return compare
                    .place
                    .refuse(problem, "compare at a fixed value, in another manifest");
            }
        }
        let run = fields.table("run", keys::RUN)?;
        let services = fields.entries("services")?.into_iter();
        let services = services.map(|(name, node)| Service::read(name, node, &run));
        let services = services.collect::<Result<Vec<_>>>()?;
        let launch = fields.table("launch", keys::LAUNCH)?;
        let compare = fields.items("compare").map(|it| Compare::read(it, &names, &axes, &metrics));
        let read_table = |node| TableSpec::read(node, &stem, &axes, &metrics);
        Ok(Self {
            profile: profile.cloned(),
            description: fields.optional("description")?,
            tags: fields.list("tags")?,
            exclude: fields.list("exclude")?,
            run: match fields.node("run") {
                Some(_) => RunSpec::read(&run, "run", None)?,
                None => {
                    let error = node.place.error("this manifest has nothing to run");
                    return Err(error.help(r#"add [run] with command = "…""#).help(NOT_A_MANIFEST));
                }
            },
            ranks: launch.optional("ranks")?,
            container: launch.optional("container")?,
            needs: Needs::read(&fields.table("needs", keys::NEEDS)?, profiles)?,
            expect: fields.list("expect")?,
            golden: fields.optional("golden")?,
            agree: agree.map(|node| Agree::read(node, &names, &axes)).collect::<Result<_>>()?,
            compare: compare.collect::<Result<_>>()?,
            table: fields.node("table").map(read_table).transpose()?,
            plots: plot::read_all(&fields, &axes, &metrics)?,
            setup: fields.node("setup").map(|node| read_setup(node, &params)).transpose()?,
            files: files::read_all(&fields, &services)?,
            services,
            text: said.to_value().to_string(),
            after_match: after::read_match(fields.node("after_match"), &after, &params)?,
            after,
            repeat_over,
            metrics,
            power,
            search,
            params,
            generated,
            names,
        })
    }

    /// Leaves only the measuring, for an old revision that today's checks were not written for.
    pub fn drop_checks(&mut self) {
        (self.expect, self.golden, self.agree) = Default::default();
        for metric in &mut self.metrics {
            (metric.min, metric.max, metric.equals, metric.optional) = (None, None, None, true);
        }
    }

    /// For a bisection, in which the slow commits are the very ones that miss these bounds.
    pub fn drop_performance_bounds(&mut self) {
        for metric in self.metrics.iter_mut().filter(|metric| metric.better.is_some()) {
            (metric.min, metric.max) = (None, None);
        }
    }

    /// The values that it declares for a param, unless one is computed from other names.
    pub fn values_of(&self, param: &str) -> Option<Vec<&Value>> {
        let values = self.params.get(param)?;
        values.iter().all(|value| value.uses.is_empty()).then(|| match &values[0].written {
            Value::Array(all) if self.repeat_over.as_deref() == Some(param) => all.iter().collect(),
            _ => values.iter().map(|value| &value.written).collect(),
        })
    }
}

/// A param that is searched need not be declared.
fn read_params(manifest: &Node, given: &Names) -> Result<(Params, Option<Search>)> {
    let table = manifest.table()?;
    let searched = table.get("search").map(Search::param_in).transpose()?.map(|node| {
        let name = String::from_node(node, &[])?;
        params::refuse_taken(&name, &node.place, given).map(|()| name)
    });
    let searched = searched.transpose()?;
    let generated = generated::declared(manifest, given)?;
    let others = Vec::from_iter(generated.iter().chain(&searched).cloned());
    let params = table.get("params").map(|node| params::read(node, given, &others));
    let mut params = params.transpose()?.unwrap_or_default();
    params.extend(generated.into_iter().map(|name| (name, Vec::new())));
    let names = params::visible_names(params.keys().chain(given).chain(&searched));
    let search = table.get("search").map(|node| Search::read(node, &names)).transpose()?;
    params.extend(search.iter().map(|search| (search.param.clone(), vec![search.value()])));
    Ok((params, search))
}

/// The params by which cases can be told apart.
pub(super) struct Axes<'a> {
    pub params: &'a Params,
    repeat_over: Option<&'a str>,
}

impl Axes<'_> {
    /// The text of `node`, which must name one of them or one of `others`.
    pub fn reference(&self, node: &Node, others: &[&String]) -> Result<String> {
        let name = reference(node, "param", self.params.keys().chain(others.iter().copied()))?;
        if self.repeat_over == Some(&name) {
            let problem = format!("the values of `{name}` are repeats of one case, not cases");
            return Err(node.place.error(problem).help("name another, or drop run.repeat_over"));
        }
        Ok(name)
    }
}

/// A setup runs before all cases, so it does not see `after`.
fn read_setup(node: &Node, params: &Params) -> Result<RunSpec> {
    let names = params::visible_names(params.keys());
    RunSpec::read(&Fields::open(node, &names, keys::SETUP)?, "setup", None)
}

pub struct Needs {
    pub gpus: Setting<usize>,
    pub compute_capability: Option<Setting<f64>>,
    pub cores: Option<Setting<NonZeroUsize>>,
    pub exclusive: Option<Setting<bool>>,
    pub programs: Vec<Template>,
    pub succeeds: Vec<Template>,
    pub files: Vec<Template>,
    pub otherwise: Option<String>,
}

impl Needs {
    fn read(fields: &Fields, profiles: &[&String]) -> Result<Self> {
        let profile = |node| reference(node, "profile", profiles);
        Ok(Self {
            gpus: fields.get("gpus")?,
            compute_capability: fields.optional("compute_capability")?,
            cores: fields.optional("cores")?,
            exclusive: fields.optional("exclusive")?,
            programs: fields.list("programs")?,
            succeeds: fields.list("succeeds")?,
            files: fields.list("files")?,
            otherwise: fields.node("otherwise").map(profile).transpose()?,
        })
    }
}
