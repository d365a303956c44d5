//! Shell completion, both for `kubectl-pm` and, through kubectl's own protocol, for `kubectl pm`.

use std::env;
use std::path::Path;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::terminal;

/// kubectl completes a plugin's arguments by running the program of this name.
const KUBECTL_HOOK: &str = "kubectl_complete-pm";

pub fn script(shell: Shell) -> Result<()> {
    // The generator panics on a closed pipe, so it does not write to stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubectl-pm", &mut script);
    // For bash it spells a name with a hyphen in two ways, so that no command's flags would complete.
    let script = String::from_utf8(script)?.replace("kubectl__subcmd__pm", "kubectl__pm");
    terminal::print(|out| out.write_all(script.as_bytes()))
}

pub fn is_asked_by_kubectl() -> bool {
    env::args_os()
        .next()
        .is_some_and(|program| Path::new(&program).file_stem() == Some(KUBECTL_HOOK.as_ref()))
}

pub fn answer_kubectl() -> Result<()> {
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    terminal::print(|out| candidates(&words).iter().try_for_each(|word| writeln!(out, "{word}")))
}

/// What the last word may become. With no candidate the shell offers files.
fn candidates(words: &[String]) -> Vec<String> {
    let mut root = Cli::command();
    root.build();
    let (partial, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last, earlier));
    let command = earlier.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let mut all: Vec<String> = match earlier.last().and_then(|word| flag_with_value(command, word)) {
        Some(flag) => flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
        None if partial.starts_with('-') => {
            command.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect()
        }
        None => command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
    };
    all.retain(|word| word.starts_with(partial));
    all
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a clap::Arg> {
    command.get_arguments().filter(|flag| flag.get_action().takes_values()).find(|flag| {
        flag.get_long().is_some_and(|long| word == format!("--{long}"))
            || flag.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_flags_and_values_complete() {
        let complete = |line: &str| candidates(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(complete("re"), ["record", "report"]);
        assert_eq!(complete("report web --max-m"), ["--max-memory"]);
        assert_eq!(complete("report web -o "), ["text", "json", "html", "markdown"]);
        assert_eq!(complete("report --from "), [""; 0]);
    }
}
