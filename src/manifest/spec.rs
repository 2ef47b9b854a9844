//! What a manifest says once its parents and one profile are merged in.

use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::Value;

use super::after::{self, After};
use super::checks::{Agree, Expect, Golden};
use super::container::Container;
use super::discover::NOT_A_MANIFEST;
use super::error::Result;
use super::expression::Expression;
use super::fields::{Fields, FromNode, Names, reference};
use super::files::{self, GivenFile};
use super::metric::{self, Metric};
use super::node::Node;
use super::params::{self, ParamValue, Params};
use super::power::Power;
use super::run::Run;
use super::search::Search;
use super::service::{self, Service};
use super::table::TableSpec;
use super::template::{Setting, Template};

/// The keys of a manifest. A profile may have all but the first two.
pub(super) const KEYS: [&str; 21] = [
    "extends",
    "profile",
    "description",
    "tags",
    "params",
    "exclude",
    "after",
    "after_match",
    "setup",
    "files",
    "services",
    "run",
    "launch",
    "needs",
    "expect",
    "metrics",
    "power",
    "search",
    "golden",
    "agree",
    "table",
];

pub struct Spec {
    pub profile: Option<String>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub params: Params,
    pub exclude: Vec<Expression>,
    pub after: Vec<After>,
    /// The params by which cases are matched with those that they run after.
    pub after_match: Vec<String>,
    pub setup: Option<Run>,
    pub files: Vec<GivenFile>,
    pub services: Vec<Service>,
    pub run: Run,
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
    pub table: Option<TableSpec>,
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
        if let Some(values) = repeat_over.as_ref().and_then(|name| params.get_mut(name)) {
            *values = ParamValue::together(std::mem::take(values));
        }
        let axes = Axes { params: &params, repeat_over: repeat_over.as_deref() };
        let mut said = node.clone();
        said.remove("params");
        let fields = Fields::open(node, &names, &KEYS)?;
        let power: Option<Power> = fields.optional("power")?;
        let given = power.iter().flat_map(Power::metrics).chain(search.iter().map(Search::metric));
        let metrics = metric::read_all(fields.node("metrics"), &names, given)?;
        let agree = fields.node("agree").map_or(&[][..], Node::items).iter();
        if let Some(search) = &search {
            if repeat_over.as_ref() == Some(&search.param) {
                let problem =
                    format!("`{}` cannot be both searched and repeated over", search.param);
                return Err(search.place.error(problem).help("drop run.repeat_over"));
            } else if let Some(agree) = fields.node("agree") {
                let error = agree
                    .place
                    .error("[[agree]] cannot compare searches, as each tries its own values");
                return Err(error.help("give the cases one [golden] path instead"));
            }
        }
        let services = service::read_all(fields.node("services"), &names)?;
        let launch = fields.node("launch");
        let launch = launch.map(|node| Fields::open(node, &names, &["ranks", "container"]));
        let launch = launch.transpose()?;
        Ok(Self {
            profile: profile.cloned(),
            description: fields.optional("description")?,
            tags: fields.list("tags")?,
            exclude: fields.list("exclude")?,
            run: fields.optional("run")?.ok_or_else(|| {
                node.place
                    .error("this manifest has nothing to run")
                    .help(r#"add [run] with command = "…""#)
                    .help(NOT_A_MANIFEST)
            })?,
            ranks: launch.as_ref().map_or(Ok(None), |launch| launch.optional("ranks"))?,
            container: launch.map_or(Ok(None), |launch| launch.optional("container"))?,
            needs: fields
                .node("needs")
                .map(|node| Needs::read(node, &names, profiles))
                .transpose()?
                .unwrap_or_default(),
            expect: fields.list("expect")?,
            golden: fields.optional("golden")?,
            agree: agree.map(|node| Agree::read(node, &names, &axes)).collect::<Result<_>>()?,
            table: fields
                .node("table")
                .map(|node| TableSpec::read(node, &stem, &axes, &metrics))
                .transpose()?,
            setup: fields.node("setup").map(|node| read_setup(node, &params)).transpose()?,
            files: files::read_all(fields.node("files"), &names, &services)?,
            services,
            text: said.to_value().to_string(),
            after_match: after::read_match(fields.node("after_match"), &after, &params)?,
            after,
            repeat_over,
            metrics,
            power,
            search,
            params,
            names,
        })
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
    let params = table.get("params").map(|node| params::read(node, given, searched.as_ref()));
    let mut params = params.transpose()?.unwrap_or_default();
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
fn read_setup(node: &Node, params: &Params) -> Result<Run> {
    let names = params::visible_names(params.keys());
    let keys = ["app", "command", "args", "env", "cwd", "timeout", "exit", "max_output"];
    if Fields::open(node, &names, &keys)?.one_of(&["app", "command"])?.is_none() {
        return Err(node.place.error("[setup] names no program").help("add `command` or `app`"));
    }
    Run::from_node(node, &names)
}

#[derive(Default)]
pub struct Needs {
    pub gpus: Option<Setting<usize>>,
    pub cores: Option<Setting<NonZeroUsize>>,
    pub exclusive: Option<Setting<bool>>,
    pub programs: Vec<Template>,
    pub succeeds: Vec<Template>,
    pub files: Vec<Template>,
    pub otherwise: Option<String>,
}

impl Needs {
    fn read(node: &Node, names: &Names, profiles: &[&String]) -> Result<Self> {
        let keys = ["gpus", "cores", "exclusive", "programs", "succeeds", "files", "otherwise"];
        let fields = Fields::open(node, names, &keys)?;
        Ok(Self {
            gpus: fields.optional("gpus")?,
            cores: fields.optional("cores")?,
            exclusive: fields.optional("exclusive")?,
            programs: fields.list("programs")?,
            succeeds: fields.words("succeeds")?,
            files: fields.list("files")?,
            otherwise: fields
                .node("otherwise")
                .map(|node| reference(node, "profile", profiles))
                .transpose()?,
        })
    }
}
