//! The checks that apply to one case, with their templates filled in.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::glob::Glob;
use super::query::Query;
use crate::manifest::{
    self, Builtin, Expression, Manifest, Pattern, Result, Scope, Setting, Spec, Streams, Template,
};

#[derive(Default)]
pub struct Checks<'m> {
    pub expect: Vec<Expect>,
    pub metrics: Vec<Metric<'m>>,
    pub golden: Option<Golden<'m>>,
    /// One for each of the manifest's rules; none where its `when` does not hold.
    pub agree: Vec<Option<Agree>>,
    /// The markers of `[power]`.
    pub between: Option<[Pattern; 2]>,
    /// The failure that means "too large" to `[search]`.
    pub until: Option<Pattern>,
}

pub enum Input {
    Streams(Streams),
    File(PathBuf),
    Files(Glob),
}

impl Input {
    /// That of its file, or its glob as written.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Files(glob) => Some(glob.as_path()),
            Self::Streams(_) => None,
        }
    }
}

pub struct Expect {
    pub pattern: Pattern,
    pub input: Input,
    pub count: RangeInclusive<usize>,
    pub captures: Option<Vec<String>>,
}

pub struct Metric<'m> {
    pub spec: &'m manifest::Metric,
    pub origin: Origin<'m>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub equals: Option<f64>,
}

pub enum Origin<'m> {
    Read(Query, Input),
    Formula(&'m Expression),
    Builtin(Builtin),
}

pub struct Golden<'m> {
    pub spec: &'m manifest::Golden,
    pub input: Input,
    pub keep: Option<Pattern>,
    pub redact: Vec<Pattern>,
    pub path: Option<PathBuf>,
}

pub struct Agree {
    pub pattern: Pattern,
    pub input: Input,
}

impl<'m> Checks<'m> {
    pub(super) fn render(manifest: &Manifest, spec: &'m Spec, scope: &Scope) -> Result<Self> {
        let renderer = Renderer { manifest, scope };
        let mut expect = Vec::new();
        for rule in &spec.expect {
            if renderer.applies(&rule.when)? {
                expect.push(renderer.expect(rule)?);
            }
        }
        let between = match spec.power.as_ref().and_then(|power| power.between.as_ref()) {
            Some([start, end]) => {
                Some([marker(start.render(scope)?)?, marker(end.render(scope)?)?])
            }
            None => None,
        };
        Ok(Self {
            expect,
            between,
            until: spec.search.as_ref().map(|search| search.until.render(scope)).transpose()?,
            metrics: renderer.metrics(&spec.metrics)?,
            golden: spec.golden.as_ref().map(|golden| renderer.golden(golden)).transpose()?,
            agree: spec.agree.iter().map(|agree| renderer.agree(agree)).collect::<Result<_>>()?,
        })
    }

    /// The files that the program is expected to write. A glob stands for its matches.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.inputs().filter_map(Input::path)
    }

    /// Those files, with what each glob matches at this moment.
    pub fn files_now(&self) -> Vec<PathBuf> {
        let files = self.inputs().flat_map(|input| match input {
            Input::File(path) => vec![path.clone()],
            Input::Files(glob) => glob.matches().unwrap_or_default(),
            Input::Streams(_) => Vec::new(),
        });
        files.collect()
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        let metrics = self.metrics.iter().filter_map(|metric| match &metric.origin {
            Origin::Read(_, input) => Some(input),
            Origin::Formula(_) | Origin::Builtin(_) => None,
        });
        metrics
            .chain(self.expect.iter().map(|expect| &expect.input))
            .chain(self.golden.iter().map(|golden| &golden.input))
            .chain(self.agree.iter().flatten().map(|agree| &agree.input))
    }
}

pub(super) fn marker(pattern: Pattern) -> Result<Pattern> {
    if pattern.spans_lines {
        return pattern.place.refuse("a marker must match within one line", r"drop the \n");
    }
    Ok(pattern)
}

struct Renderer<'a> {
    manifest: &'a Manifest,
    scope: &'a Scope<'a>,
}

impl Renderer<'_> {
    fn applies(&self, when: &Option<Expression>) -> Result<bool> {
        when.as_ref().map_or(Ok(true), |when| when.holds(self.scope))
    }

    fn path(&self, template: &Template) -> Result<PathBuf> {
        Ok(self.manifest.folder.join(template.text(self.scope)?))
    }

    /// A `file` that gives none leaves the `default`.
    fn input(&self, input: &manifest::Input, default: Streams) -> Result<Input> {
        let folder = &self.manifest.folder;
        Ok(match input {
            manifest::Input::Streams(streams) => Input::Streams(*streams),
            manifest::Input::File(path) => match path.optional_text(self.scope)? {
                Some(path) => Input::File(folder.join(path)),
                None => Input::Streams(default),
            },
            manifest::Input::Files(glob) => Input::Files(Glob::render(folder, glob, self.scope)?),
        })
    }

    fn expect(&self, rule: &manifest::Expect) -> Result<Expect> {
        let mut pattern = rule.pattern.render(self.scope)?;
        let captures = rule.captures.as_ref().map(|captures| Template::words(captures, self.scope));
        let captures = captures.transpose()?;
        if captures.is_some() {
            pattern = pattern.capturing()?;
        }
        let get = |setting| Setting::get_optional(setting, self.scope);
        let count = match (get(&rule.count)?, get(&rule.min)?, get(&rule.max)?) {
            (Some(count), ..) => count..=count,
            (_, min, Some(max)) => min.unwrap_or(0)..=max,
            (_, min, None) => min.unwrap_or(1)..=usize::MAX,
        };
        if count.is_empty() {
            return Err(pattern.place.error("`min` is above `max`, so no output can pass"));
        }
        Ok(Expect { pattern, input: self.input(&rule.input, Streams::Both)?, count, captures })
    }

    fn metrics<'m>(&self, specs: &'m [manifest::Metric]) -> Result<Vec<Metric<'m>>> {
        let (mut metrics, mut left_out) = (Vec::new(), Vec::<&str>::new());
        for spec in specs {
            if !self.applies(&spec.when)? {
                left_out.push(&spec.name);
                continue;
            }
            if let Some((missing, place)) =
                left_out.iter().find(|it| spec.uses(it)).zip(spec.place.as_ref())
            {
                let problem = format!("`{}` uses `{missing}`, which not every case has", spec.name);
                return place.refuse(problem, "give both the same `when`");
            }
            let get = |setting| Setting::get_optional(setting, self.scope);
            let origin = self.origin(spec)?;
            let (min, max, equals) = (get(&spec.min)?, get(&spec.max)?, get(&spec.equals)?);
            metrics.push(Metric { spec, origin, min, max, equals });
        }
        Ok(metrics)
    }

    fn origin<'m>(&self, metric: &'m manifest::Metric) -> Result<Origin<'m>> {
        let input = |input| self.input(input, Streams::Both);
        Ok(match &metric.origin {
            manifest::Origin::Regex(pattern, from) => Origin::Read(
                Query::regex(pattern.render(self.scope)?, metric, self.scope)?,
                input(from)?,
            ),
            manifest::Origin::Json(path, from) => {
                Origin::Read(Query::json(path, self.scope)?, input(from)?)
            }
            manifest::Origin::Csv(column, from) => {
                Origin::Read(Query::Csv(column.text(self.scope)?), input(from)?)
            }
            manifest::Origin::Formula(formula) => Origin::Formula(formula),
            manifest::Origin::Builtin(builtin) => Origin::Builtin(*builtin),
        })
    }

    fn golden<'m>(&self, spec: &'m manifest::Golden) -> Result<Golden<'m>> {
        Ok(Golden {
            spec,
            input: self.input(&spec.input, Streams::Stdout)?,
            keep: spec.keep.as_ref().map(|keep| keep.render(self.scope)).transpose()?,
            redact: spec.redact.iter().map(|it| it.render(self.scope)).collect::<Result<_>>()?,
            path: spec.path.as_ref().map(|path| self.golden_path(path)).transpose()?,
        })
    }

    fn golden_path(&self, template: &Template) -> Result<PathBuf> {
        let path = self.path(template)?;
        if path.canonicalize().is_ok_and(|path| self.manifest.sources.contains(&path)) {
            let error = template.place.error("--bless would write over this manifest");
            return Err(error.help("name a file for the expected output, or drop `path`"));
        }
        Ok(path)
    }

    fn agree(&self, spec: &manifest::Agree) -> Result<Option<Agree>> {
        if !self.applies(&spec.when)? {
            return Ok(None);
        }
        let pattern = spec.pattern.render(self.scope)?.capturing()?;
        Ok(Some(Agree { pattern, input: self.input(&spec.input, Streams::Both)? }))
    }
}
