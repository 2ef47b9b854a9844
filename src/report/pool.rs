//! Several runs as one, whose cases say which run and machine they come from.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexSet;

use super::entry::identity;
use crate::grouping::grouped;
use crate::manifest::TableSpec;
use crate::record::{CaseRecord, RunHeader, RunRecord};

/// A case that several runs have comes once for each, and is laid out as the last of them says.
pub fn pooled<'a>(runs: &[&'a RunRecord]) -> Cow<'a, RunRecord> {
    if let [run] = runs
        && !run.cases.iter().filter_map(|it| it.planned.table.as_ref()).any(TableSpec::names_origin)
    {
        return Cow::Borrowed(run);
    }
    let source = |case: &'a CaseRecord| (&case.planned.manifest, &case.planned.profile);
    let cases = runs.iter().flat_map(|run| &run.cases);
    let last = HashMap::<_, _>::from_iter(cases.map(|case| (source(case), &case.planned)));
    let cases = runs.iter().flat_map(|run| {
        let (label, last) = (label(&run.header, runs), &last);
        run.cases.iter().map(move |stored| {
            let mut case = stored.clone();
            case.measured.run = Some(label.clone());
            case.measured.machine.get_or_insert_with(|| run.header.machine.clone());
            case.planned.table.clone_from(&last[&source(stored)].table);
            case.planned.plots.clone_from(&last[&source(stored)].plots);
            (identity(stored), case)
        })
    });
    let alike = Vec::from_iter(grouped(cases).into_values());
    let across = across(&alike);
    let mut cases = alike.concat();
    for case in &mut cases {
        if let Some(table) = &mut case.planned.table
            && table.columns.is_none()
            && !table.names_origin()
        {
            let is_free = |name: &&str| !case.planned.params.contains_key(*name);
            table.columns = across.filter(is_free).map(str::to_owned);
        }
    }
    Cow::Owned(RunRecord { header: header(runs), cases })
}

/// What a report of these runs calls one of them: its name or else its id, if no other has that.
pub fn label(header: &RunHeader, runs: &[&RunRecord]) -> String {
    let others = || runs.iter().map(|run| &run.header).filter(|it| !std::ptr::eq(*it, header));
    match &header.name {
        Some(name) if others().all(|other| other.name != header.name) => name.clone(),
        _ if others().all(|other| other.run != header.run) => header.run.clone(),
        _ => {
            let before = runs.iter().take_while(|run| !std::ptr::eq(&run.header, header));
            format!("{} ({})", header.run, before.count() + 1)
        }
    }
}

/// What sets the results of one case side by side, if any case has several.
fn across(alike: &[Vec<CaseRecord>]) -> Option<&'static str> {
    let has_own_machines = |cases: &Vec<CaseRecord>| {
        let machines = cases.iter().filter_map(|case| case.measured.machine.as_ref());
        IndexSet::<_>::from_iter(machines.map(|machine| &machine.name)).len() == cases.len()
    };
    let key = if alike.iter().all(has_own_machines) { TableSpec::MACHINE } else { TableSpec::RUN };
    alike.iter().any(|cases| cases.len() > 1).then_some(key)
}

/// Each fact lists what any of the runs had. The commit is known only if they share it.
fn header(runs: &[&RunRecord]) -> RunHeader {
    let all = |fact: &dyn Fn(&RunHeader) -> Option<String>| {
        let facts = IndexSet::<_>::from_iter(runs.iter().filter_map(|run| fact(&run.header)));
        Vec::from_iter(facts)
    };
    let mut header = runs[0].header.clone();
    if runs.len() == 1 {
        return header;
    }
    (header.name, header.source) = (None, None);
    header.lost_baselines = runs.iter().flat_map(|it| it.header.lost_baselines.clone()).collect();
    header.run = all(&|it| Some(label(it, runs))).join(", ");
    header.command = all(&|it| Some(it.command.clone())).join("; ");
    header.machine.cpu = all(&|it| Some(it.machine.cpu.clone())).join("; ");
    let drivers = all(&|it| it.machine.driver.clone());
    header.machine.driver = (!drivers.is_empty()).then(|| drivers.join("; "));
    let gpus = IndexSet::<_>::from_iter(runs.iter().map(|run| &run.header.machine.gpus));
    header.machine.gpus = gpus.into_iter().flatten().cloned().collect();
    if all(&|it| Some(super::summary::commit(it).unwrap_or_default())).len() > 1 {
        header.git = None;
    }
    if all(&|it| Some(it.against.iter().map(|old| &*old.commit).collect())).len() > 1 {
        header.against = None;
    }
    header
}
