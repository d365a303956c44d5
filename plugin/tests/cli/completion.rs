use std::process::Command;

use crate::fixture::run;

#[test]
fn bash_completes_a_commands_flags() {
    let ask = "COMP_WORDS=(kubectl-pm report --max-); COMP_CWORD=2
        _kubectl__pm kubectl-pm --max- report; echo ${COMPREPLY[@]}";
    let script = run(&["completion", "bash"]).stdout + ask;
    let output = Command::new("bash").args(["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "--max-memory --max-cpu --max-increase\n");
}
