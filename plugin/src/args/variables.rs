//! An environment variable for each flag. Its name holds the command's, since `-o` is a format to `report` and a
//! folder to `export`, and a budget that is set for `report` must not stop a plain `record`.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};

/// Not the collector's and the operator's `PODMONITOR`, whose `PODMONITOR_NAMESPACE` is not meant for the plugin.
const PREFIX: &str = "KUBECTL_PM";

pub fn add(root: Command) -> Command {
    root.mut_args(|flag| with_variable(PREFIX, flag)).mut_subcommands(|command| {
        let prefix = format!("{PREFIX}_{}", command.get_name());
        command.mut_args(|flag| with_variable(&prefix, flag))
    })
}

fn with_variable(prefix: &str, flag: Arg) -> Arg {
    let Some(long) = flag.get_long().filter(|_| flag.get_env().is_none()) else { return flag };
    let name = format!("{prefix}_{long}").to_uppercase().replace('-', "_");
    match flag.get_action() {
        ArgAction::SetTrue => flag.env(name).value_parser(BoolishValueParser::new()),
        _ => flag.env(name),
    }
}
