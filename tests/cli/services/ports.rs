use std::collections::HashSet;

use super::with_tcp;
use crate::project::{Project, sh, stdout_of};

const SERVER: &str = r#"
    [services.server]
    command = "./tcp"
    args = ["serve", "127.0.0.1:{{ port.server }}", "server-{{ n }}"]
    ready = '^listening on 127.0.0.1:{{ port.server }}$'
"#;

#[test]
fn a_client_reaches_a_fresh_server_in_each_attempt_and_checks_read_the_servers_log() {
    let project = with_tcp(&format!(
        r#"
        params = {{ n = 1, address = "127.0.0.1:{{{{ port['server'] }}}}" }}
        files."conf/address.txt" = "{{{{ address }}}}"
        {SERVER}
        [run]
        command = "sh"
        args = ["-c", "./tcp ask {{{{ address }}}} && ./tcp ask $(cat {{{{ dir }}}}/conf/address.txt)"]
        warmup = 1
        repeat = 2
        [[expect]]
        text = "server-1 at 127.0.0.1:{{{{ port.server }}}}"
        count = 2
        [[expect]]
        text = "listening on"
        file = "{{{{ dir }}}}/server.log"
        [metrics.served]
        regex = 'served {{{{ number }}}}'
        file = "{{{{ dir }}}}/server.log"
        "#
    ));
    let case = project.xrun("m.toml --format json").exits(0).cases().remove(0);
    assert_eq!(case["metrics"]["served"]["samples"], serde_json::json!([2.0, 2.0]));
    assert_eq!(case["params"]["address"], "127.0.0.1:<port.server>");
    let (server, output) = (&case["services"][0], stdout_of(&case));
    let address = output.split_whitespace().last().unwrap();
    assert_eq!(server["name"], "server");
    assert!(server["command"].as_str().unwrap().contains(address), "{server}");
    assert_eq!(server["program"]["sha256"].as_str().unwrap().len(), 64);
}

#[test]
fn cases_side_by_side_each_have_their_own_ports() {
    let script = "touch up-{{ n }}; until test $(ls up-* | wc -l) = 6; do sleep 0.05; done
        ./tcp ask 127.0.0.1:{{ port.server }} >&2; echo {{ port.server }} {{ port.spare }}";
    let rest =
        format!("params.n = [1, 2, 3, 4, 5, 6]\nexpect.text = 'server-{{{{ n }}}} '{SERVER}");
    let project = with_tcp(&(sh(script, &rest) + "timeout = '2m'"));
    let cases = project.xrun("m.toml -j 6 --format json").exits(0).cases();
    let output = String::from_iter(cases.iter().map(stdout_of));
    let ports = output.split_whitespace().map(|port| port.parse().unwrap());
    assert_eq!(HashSet::<u16>::from_iter(ports).len(), 12);
}

#[test]
fn list_shows_files_services_and_a_placeholder_for_each_port() {
    let project = Project::with(
        "params.remote = [false, true]
         files.'a/b.txt' = 'x'
         services.db = { app = 'db', args = ['{{ port.db }}'], env.A = 1, when = 'remote' }
         run = { command = 'load', args = ['{{ port.db if remote else none }}'] }",
    );
    assert_eq!(
        project.xrun("list m.toml").exits(0).stdout,
        "m[remote=false]\n  file: a/b.txt\n  load\n\
         m[remote=true]\n  file: a/b.txt\n  service db: A=1 db '<port.db>'\n  load '<port.db>'\n"
    );
}

#[test]
fn ports_change_neither_a_baseline_nor_what_resume_keeps() {
    let rest = format!(
        "params = {{ n = 1, address = '127.0.0.1:{{{{ port.server }}}}' }}
         files.address = '{{{{ address }}}}'
         metrics.size = {{ regex = 'server-(1)', better = 'higher' }}{SERVER}"
    );
    let project = with_tcp(&sh("./tcp ask {{ address }}", &rest));
    project.xrun("m.toml --bless").exits(0);
    project.xrun("m.toml --strict").exits(0);
    project.xrun("m.toml --resume").exits(0).says("nothing left to do; 1 kept");
    assert_eq!(project.each("report", "services")[0][0]["name"], "server");
}

#[test]
fn a_param_or_a_group_named_port_keeps_its_meaning() {
    let output = |script, rest| Project::running(script, rest).outputs("m.toml");
    assert_eq!(output("echo {{ port + 1 }}", "params.port = [80, 90]"), ["81\n", "91\n"]);
    assert_eq!(output("echo {{ port.web }}", "params.port = { web = 80 }"), ["80\n"]);
    assert_eq!(output("echo {{ a.port.web }}", "params.a = { port.web = 80 }"), ["80\n"]);
    let curve = r"metrics.load = { regex = '(?P<port>\d+) {{ number }}', by = ['port'] }
        metrics.sum = { formula = 'port + load', equals = 85 }";
    Project::running("echo 80 5", curve).run().exits(0);
    Project::running("echo {{ port.web }}", "params.port = 80")
        .run()
        .refuses("the param `port` hides the free ports");
}

#[test]
fn a_port_needs_a_name_and_an_attempt() {
    Project::running("echo {{ port }}", "").run().refuses("name a free port: port.server");
    Project::running("true", "setup = { command = 'echo', args = ['{{ port.a }}'] }")
        .run()
        .refuses("[setup] runs before any attempt has its ports");
}
