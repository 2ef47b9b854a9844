//! Every key of a manifest and of `xrun.toml`, with its type, default and help. The reader takes
//! its known keys and its defaults from here, and `xrun schema` is made from nothing else.
//!
//! Keys are in the order in which an error lists them.

use Kind::*;

pub type Keys = &'static [Key];

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub help: &'static str,
    pub example: Option<&'static str>,
    default: Option<&'static str>,
}

/// What may be written for a key. Where a number is wanted, a template will do too.
pub enum Kind {
    Text,
    Pattern,
    /// Text, a number or a boolean.
    Word,
    Flag,
    Number,
    Count,
    Positive,
    Size,
    Tolerance,
    ExitCodes,
    OneOf(&'static [&'static str]),
    OrTemplate(&'static Kind),
    Either(&'static Kind, &'static Kind),
    /// Of which a single item may be written bare.
    List(&'static Kind),
    Pair(&'static Kind),
    /// The words of a command line, which are always a list.
    Arguments,
    Table(Keys),
    /// `[[…]]`: tables that add up across files and profiles.
    Entries(Keys),
    /// A table with keys of the user's choosing.
    Map(&'static Kind),
    Params,
    Profiles,
}

const fn key(name: &'static str, kind: Kind, help: &'static str) -> Key {
    Key { name, kind, help, example: None, default: None }
}

impl Key {
    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    const fn like(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }

    /// A number or a boolean if it reads as one, and otherwise text.
    pub fn default(&self) -> Option<serde_json::Value> {
        self.default.map(|text| text.parse().unwrap_or_else(|_| text.into()))
    }
}

pub fn find(keys: Keys, name: &str) -> Option<&'static Key> {
    keys.iter().find(|key| key.name == name)
}

/// Whether a key of this name holds patterns in any table.
pub fn is_pattern(name: &str) -> bool {
    fn any(keys: Keys, name: &str) -> bool {
        keys.iter().any(|key| match key.kind {
            Pattern | List(Pattern) | Pair(Pattern) => key.name == name,
            Table(keys) | Entries(keys) | Map(&Table(keys)) => any(keys, name),
            _ => false,
        })
    }
    any(MANIFEST, name)
}

/// All but `extends` and `profile`.
pub const PROFILE: Keys = MANIFEST.split_at(2).1;

pub const MANIFEST: Keys = &[
    key("extends", List(&Text), "Files to build on, as paths from this file, or presets, as xrun:NAME. Tables merge, [[…]] entries add up, and other values are replaced."),
    key("profile", Profiles, "Named sets of overrides, chosen by --profile or needs.otherwise."),
    key("description", Text, "A line that `xrun list` shows."),
    key("tags", List(&Text), "Words for --tag."),
    key("params", Params, "Values for {{ templates }}. A list sweeps: there is a case for each combination of the lists."),
    key("sweep", Map(&Text), "Params whose lists are expressions, which may use other params: range(16, 65, 16), linspace(a, b, n), logspace(a, b, n), read_csv('grid.csv')."),
    key("sample", Table(SAMPLE), "Random search: draws that are crossed with the other params."),
    key("exclude", List(&Text), "Conditions on the params. A case that meets one is dropped."),
    key("after", List(&Text), "Manifests that run first. {{ after.NAME }} is the folder of the case with the same params."),
    key("after_match", List(&Text), "The only params that must have the same values in the case that runs first. By default, all with the same names."),
    key("setup", Table(SETUP), "A build step. It runs once for each distinct command, and is not timed."),
    key("files", Map(&Word), "Files to write into {{ dir }} before each attempt: a path in quotes, and a template for its text."),
    key("services", Map(&Table(SERVICE)), "Programs that start before each attempt, in order, and are stopped after it. Each logs to {{ dir }}/NAME.log, and {{ port.NAME }} is a free port."),
    key("run", Table(RUN), "The program to measure. No shell is involved."),
    key("launch", Table(LAUNCH), "How the program is started."),
    key("needs", Table(NEEDS), "What a case asks of the machine. Without it the case is skipped, or takes another profile."),
    key("expect", Entries(EXPECT), "Text that must, or must not, be in the output."),
    key("metrics", Map(&Table(METRIC)), "Numbers to read, by name. wall_time, cpu_time and peak_memory are always measured."),
    key("power", Table(POWER), "Measures the power, energy and memory of the case's GPUs, and the CPU's energy."),
    key("search", Table(SEARCH), "Finds the largest value of a param that passes, and gives it as the metric max_PARAM."),
    key("golden", Table(GOLDEN), "Compares the output with a copy that --bless stores."),
    key("agree", Entries(AGREE), "Cases that differ in one param only must print the same values."),
    key("compare", Entries(COMPARE), "Cases that differ in one param only take turns, and each must reach a ratio to one of them."),
    key("table", Table(TABLE), "How the results are laid out."),
    key("plot", Entries(PLOT), "Plots for the HTML report and for --format svg."),
];

const APP: Key = key("app", Text, "In place of `command`: a binary of the Cargo workspace, which xrun builds.");
const COMMAND: Key = key("command", Text, "A program on PATH, or a path from the manifest if it holds a slash.");
const ARGS: Key = key("args", Arguments, "The arguments, an item for each.");
const ENV: Key = key("env", Map(&Word), "Variables to add to the environment.");
const CWD: Key = key("cwd", Text, "Where it runs. Default: the manifest's folder.");
const TIMEOUT: Key = key("timeout", Text, r#"The longest that an attempt may take, such as "90s" or "1h 30m"."#).or("1h");
const EXIT: Key = key("exit", ExitCodes, r#"The exit code that passes, a list of them, or "nonzero"."#).or("0");
const MAX_OUTPUT: Key = key("max_output", Size, "A case that prints more than this is stopped and fails.").or("4GiB");
const FROM: Key = key("from", OneOf(&["stdout", "stderr", "both"]), r#"The stream to read; "both" is stdout and then stderr. Default: "both", but "stdout" for [golden]."#);
const FILE: Key = key("file", Text, r#"A file that the program writes, to read in place of its output, such as "{{ dir }}/out.log"."#);
const FILES: Key = key("files", Text, r#"In place of `file`: a glob such as "{{ dir }}/part-*.log". Its matches are read in natural order."#);
const WHEN: Key = key("when", Text, "A condition on the params, without braces. Other cases go without this.");

pub const RUN: Keys = &[
    APP, COMMAND, ARGS, ENV, CWD, TIMEOUT,
    key("warmup", Count, "Attempts made first and not measured.").or("0"),
    key("repeat", Positive, "Measured attempts. Each gives one sample of each metric.").or("1"),
    key("max_repeat", Positive, "The most pairs of attempts that --against or [[compare]] makes. `repeat` is the fewest.").or("40"),
    key("repeat_over", Text, "A param, such as a seed, whose values are the repeats of one case."),
    key("remeasure", Count, "How many times a suspected regression may be measured again.").or("3"),
    key("may_fail", Count, "How many attempts may fail without failing the case. They give no samples.").or("0"),
    key("inputs", Arguments, "Globs of more files that --resume watches."),
    key("prepare", Table(SETUP), "A program that runs before every attempt, and is not timed."),
    key("pin", OrTemplate(&Flag), "Keeps the case, and all that it starts, on as many cores as needs.cores says. Linux only.").or("false"),
    key("pause", Text, r#"How long to wait between attempts, such as "2s"."#).or("0s"),
    EXIT, MAX_OUTPUT,
];

pub const SETUP: Keys = &[APP, COMMAND, ARGS, ENV, CWD, TIMEOUT, EXIT, MAX_OUTPUT];

pub const SERVICE: Keys = &[
    APP, COMMAND, ARGS, ENV, CWD,
    key("exit", ExitCodes, "The exit codes with which it may end by itself once it is ready. Default: none."),
    key("max_output", Size, "The case fails if the service prints more than this. Default: run.max_output."),
    WHEN,
    key("ready", Pattern, "A pattern for the line that it prints once it can be used. Without it, nothing waits for the service.").like("listening on"),
    key("ready_timeout", Text, "The longest that it may take to print that line.").or("30s"),
];

pub const LAUNCH: Keys = &[
    key("ranks", Positive, "Runs this many copies as one MPI job: under mpiexec, or under srun on Slurm."),
    key("container", Either(&Text, &Table(CONTAINER)), "The image in which the program, its services and its setup run: alone, or in a table."),
];

pub const CONTAINER: Keys = &[
    key("image", Text, r#"A path such as "x.sif" for Apptainer and Singularity, or a name that Podman or Docker has. An expression that gives none runs without a container."#),
    key("engine", OrTemplate(&OneOf(&["apptainer", "singularity", "podman", "docker"])), "What runs it. Default: the first that is installed and has the image."),
    key("binds", List(&Word), "What it sees besides the root and the case's folders: SOURCE, SOURCE:/TARGET or SOURCE:/TARGET:ro."),
    key("flags", Arguments, "More options for the engine, an item for each."),
];

pub const NEEDS: Keys = &[
    key("gpus", Count, "NVIDIA GPUs, which the case finds in CUDA_VISIBLE_DEVICES.").or("0"),
    key("compute_capability", Number, "The least that the first GPU must have, such as 8.0. An older one skips the case."),
    key("cores", Positive, "Its share of -j, for all ranks together. Default: launch.ranks, or 1."),
    key("exclusive", OrTemplate(&Flag), "No other case uses its GPUs or, if it has none, runs beside it. Default: true with [power], [search], [[compare]] or a performance metric that is not portable."),
    key("programs", List(&Text), "Programs that must exist."),
    key("succeeds", Arguments, "A command, as a list of words, that must exit with 0."),
    key("files", List(&Text), "Files or folders that must exist."),
    key("otherwise", Text, "The profile to run if a need is not met."),
];

pub const EXPECT: Keys = &[
    key("regex", Pattern, "A pattern. With no count, it must match at least once."),
    key("text", Word, "In place of `regex`: literal text."),
    key("count", Count, "The exact number of matches; 0 forbids the pattern."),
    key("min", Count, "The fewest matches."),
    key("max", Count, "The most matches."),
    key("captures", List(&Word), "What group 1 must be in each match, in order."),
    FROM, FILE, FILES, WHEN,
];

pub const METRIC: Keys = &[
    key("regex", Pattern, "A pattern with {{ number }} where the value stands.").like("loss: {{ number }}"),
    key("json", Text, r#"In place of `regex`: a JSONPath such as "$.results[*].time", or a pointer such as "/results/0/time"."#),
    key("csv", Text, "In place of `regex`: the header of a column."),
    key("formula", Text, "In place of `regex`: an expression over the params and the other metrics."),
    FROM, FILE, FILES,
    key("heading", List(&Pattern), "Patterns whose groups hold for the matches below them, each until it matches again."),
    key("where", Text, "A condition on the groups, keys or columns of a match. Other matches do not count."),
    key("unit", Text, "Shown in reports. Values are converted to it from the unit that the output gives."),
    key("unit_from", Text, "The JSON key or CSV column that has the unit of each value."),
    key("given_in", Text, "The unit of values that come without one, if it is not `unit`."),
    key("unit_means", Map(&Text), r#"What the program means by a unit that it prints, such as { MB = "MiB" }."#),
    key("take", OneOf(&["last", "first", "min", "max", "mean", "median", "sum"]), "How several matches in one attempt become one sample.").or("last"),
    key("decimal", OneOf(&[".", ","]), "The decimal mark, for numbers such as 1,234."),
    key("better", OneOf(&["higher", "lower"]), "Makes this a performance metric, which is judged against a baseline."),
    key("tolerance", Tolerance, r#"How much worse than the baseline or the other revision it may be (default "5%"), or else the margin of `equals`. A plain number is in the metric's unit."#),
    key("min", Number, "The least that a sample may be, on any machine."),
    key("max", Number, "The most that a sample may be, on any machine."),
    key("equals", Number, "What every sample must be, on any machine."),
    WHEN,
    key("by", Either(&Map(&Text), &List(&Text)), "Groups of the pattern, JSON keys or CSV columns that act as params, for a table or a curve out of one run. A table gives them other names."),
    key("summary", OneOf(&["median", "mean", "min", "max"]), r#"How the samples become one value; "mean" is shown as mean ± sd."#).or("median"),
    key("portable", Flag, "One baseline serves all machines, and the case need not run alone.").or("false"),
    key("optional", Flag, "The case does not fail if the value is missing.").or("false"),
    key("description", Text, "What it means. Reports print this under each table that shows it."),
];

pub const POWER: Keys = &[
    key("between", Pair(&Pattern), "Two patterns for lines that the program prints, and flushes, where the measured region starts and ends. Default: the whole run."),
];

pub const SAMPLE: Keys = &[
    key("count", Positive, "How many draws to make. A larger count keeps the earlier draws."),
    key("seed", Count, "Another seed gives other draws.").or("0"),
    key("params", Map(&Text), "An expression for each param: uniform(a, b), loguniform(a, b), randint(a, b) or choice([…])."),
];

pub const SEARCH: Keys = &[
    key("param", Text, "The param to search. It need not be in [params]."),
    key("from", Positive, "The first value to try. If it is too large, the search goes below it.").or("1"),
    key("to", Positive, "The largest value to try."),
    key("step", Positive, "Only multiples of this are tried.").or("1"),
    key("until", Pattern, "A pattern for the failure that means too large. Any other failure fails the search.").like("out of memory"),
];

pub const GOLDEN: Keys = &[
    FROM, FILE, FILES,
    key("keep", Pattern, "A pattern; only the lines that it matches count."),
    key("redact", List(&Pattern), "Patterns whose matches are blanked on both sides."),
    key("tolerance", Tolerance, "How far numbers in the text may differ. Default: not at all."),
    key("unordered", Flag, "Ignores the order of lines.").or("false"),
    key("path", Text, "The golden file. Default: one for each case and profile, under reports/golden/."),
];

pub const AGREE: Keys = &[
    key("across", Text, "The param whose values must give the same results."),
    key("regex", Pattern, "A pattern that captures the values to compare."),
    FROM, FILE, FILES,
    key("tolerance", Tolerance, "How far the values may differ. Default: not at all."),
    WHEN,
];

pub const COMPARE: Keys = &[
    key("across", Text, "The param whose values are compared."),
    key("to", Word, "The value that the others are compared with."),
    key("metric", Text, "The metric to compare."),
    key("min", Number, "The ratio that every other value must reach; above 1 is better. Default: no worse than the metric's tolerance allows."),
    WHEN,
];

pub const TABLE: Keys = &[
    key("title", Text, "Cases with the same title share a table. Default: the file's name."),
    key("rows", List(&Text), "The params down the side. `run` and `machine` count as params."),
    key("columns", Text, "The param across the top."),
    key("metric", List(&Text), "The metrics to show. Default: those that the manifest declares."),
    key("relative_to", Either(&Word, &Map(&Word)), "A value of `columns`, or the params of a row. Adds the ratios to it; above 1 is better."),
    key("sort", Text, "A metric by which the best row comes first."),
    key("limit", Positive, "The most rows to show."),
    key("best", OneOf(&["bold", "none"]), "How the best value of each metric is marked."),
    key("digits", Map(&Count), "The number of decimals, by metric or param."),
    key("labels", Map(&Text), "What to call metrics, params and their values."),
    key("spread", OneOf(&["sd", "ci", "none"]), "What follows a value: the standard deviation, the 95% interval or nothing."),
];

pub const LOG_AXES: &[&str] = &["x", "y", "xy", "both"];

pub const PLOT: Keys = &[
    key("name", Text, "Its title, and the name of its SVG file. Default: the first `y`."),
    key("x", Text, "A param or a `by` group. Numbers give lines, and anything else bars."),
    key("y", List(&Text), "The metric, or several with one unit."),
    key("series", List(&Text), "Params or groups whose values each get a curve."),
    key("facet", List(&Text), "Params or groups whose values each get a panel."),
    key("log", List(&OneOf(LOG_AXES)), "The axes that are logarithmic."),
];

/// `xrun.toml`.
pub const SETTINGS: Keys = &[
    key("launcher", List(&Text), "What starts ranks on this machine."),
    key("site", Map(&Table(SITE)), "Slurm clusters, by the names that --on takes."),
];

pub const SITE: Keys = &[
    key("partition", Text, "The partition to submit to."),
    key("account", Text, "The account to charge."),
    key("gpu_type", Text, "The type of GPU to ask for, as sinfo names it."),
    key("gpus_per_node", Positive, "The GPUs of each node, where Slurm does not hand them out."),
    key("flags", Arguments, "More options for sbatch."),
    key("setup", List(&Text), "Lines of bash that start each job."),
    key("launcher", List(&Text), "What starts ranks in a job."),
    key("max_jobs", Positive, "The most jobs in the queue at once.").or("100"),
    key("poll", Text, "The longest time between two looks at the queue.").or("30s"),
    key("patience", Text, "How long a file system or a controller may keep us waiting.").or("2m"),
];
