//! The recipe in docs/sweeps.md.

use crate::project::{Project, sh, value};

#[test]
#[ignore = "needs python3 with optuna"]
fn optuna_goes_on_after_a_failed_trial_and_names_the_best_run() {
    let (_, recipe) = include_str!("../../../docs/sweeps.md").split_once("```python\n").unwrap();
    let rest = "params = { rate = 0.1, depth = 2 }\nmetrics.loss.formula = 'depth + rate'";
    let project = Project::new()
        .and("train.toml", sh("! mkdir failed", rest))
        .and("search.py", recipe.split_once("```").unwrap().0);
    let advice = project.shell("PATH=${0%/*}:$PATH python3 search.py").exits(0).stdout;
    let loss = |arguments: &str| value(&project.cases(arguments)[0], "loss").unwrap();
    let least = (1..20).map(|trial| loss(&format!("report trial-{trial}"))).reduce(f64::min);
    assert_eq!(Some(loss(advice.trim().strip_prefix("xrun ").unwrap())), least);
    assert_eq!(project.each("report trial-0", "status"), ["failed"]);
}
