//! The commands and their help.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use podmonitor_client::{Connection, Overrides};

use crate::args::source::SourceArgs;
use crate::args::{subject, variables};
use crate::commands::report::ReportOptions;
use crate::commands::{advise, backups, export, record, top, trial, why};

const EXAMPLES: &str = "\
Examples:
  kubectl pm why web           Why did the pod web die? This needs nothing installed in the cluster
  kubectl pm advise            What should each workload here ask for?
  kubectl pm top               What is happening right now?
  kubectl pm try deploy/web    Do those values hold, on one pod?
  kubectl pm record web        Start recording it
  kubectl pm report web        What did it use, and what should its requests be?
  kubectl pm doctor            Is everything in place?";

const WHY_EXAMPLES: &str = "\
Examples:
  # What died in this namespace in the last 24 hours? The worst comes first
  kubectl pm why

  # One pod, with the end of its log. With the node agent it may be gone, and the memory before is drawn
  kubectl pm why web-7d9c5b6f4-x2k8p

  # All pods of a workload, for a script
  kubectl pm why deployment/web -o json

  # A page to attach to a ticket
  kubectl pm why web-7d9c5b6f4-x2k8p -o html > why.html

  # An incident that was saved with `kubectl get pmi NAME -o yaml`
  kubectl pm why --from incident.yaml

Exit codes: 0 it could answer, also if nothing died, 2 an error.";

const ADVISE_EXAMPLES: &str = "\
Examples:
  # Every workload of the namespace, the most at risk first, and then the most wasteful
  kubectl pm advise

  # The whole cluster, with what that is worth a month
  kubectl pm advise -A --cpu-price 25 --memory-price 3.5

  # One workload, with how each figure was reached
  kubectl pm advise deployment/web

  # For kustomize, or for `kubectl patch deployment web --patch-file web.yaml`
  kubectl pm advise deployment/web -o patch > web.yaml

  # Without a cluster, from `kubectl get deploy,sts,ds,cronjob,pmp,limits,quota,hpa -o yaml > saved.yaml`
  kubectl pm advise --from saved.yaml

  # Put it into your manifests, patches or Helm values, and print the diff
  kubectl pm advise --write ./deploy

  # A scheduled check
  kubectl pm advise -A --fail-on risk

Exit codes: 0 it could answer, 1 it found what --fail-on names, 2 an error, 3 there is nothing for --fail-on to judge.";

const TRY_EXAMPLES: &str = "\
Examples:
  # The advice, with lower limits, on one more pod for ten minutes
  kubectl pm try deployment/web --lower-limits

  # A value of your own, with a result for the pull request
  kubectl pm try deployment/web --set app.limits.memory=512Mi --for 30m --yes -o markdown

Exit codes: 0 it held, 1 it did harm, 2 an error, 3 cannot tell.";

const TOP_EXAMPLES: &str = "\
Examples:
  # Every container of the namespace, each second. Press ? for the keys
  kubectl pm top

  # What is eating this node?
  kubectl pm top node/worker-3

  # One table, for a script
  kubectl pm top deployment/web --once -o json";

const RECORD_EXAMPLES: &str = "\
Examples:
  # Record for two hours, on a PersistentVolumeClaim that outlives the collector
  kubectl pm record web --for 2h --storage 1Gi

  # Fail a CI run when the pod is over budget; the pod need not exist yet
  kubectl pm record build --wait --timeout 30m --max-memory 512Mi --no-oom

  # Record every pod of a workload, or with a label, as they come and go
  kubectl pm record deployment/web
  kubectl pm record -l app=web

  # A budget for every attempt of a Job, which need not exist yet; it also fails if the Job does
  kubectl pm record job/build --wait --timeout 30m --max-memory 512Mi

  # The same command for every run of a pipeline: compare with the last run that passed
  kubectl pm record job/build --wait --replace --baseline last --save last --allow-missing-baseline --max-increase 10%

  # Record from this machine, with nothing installed in the cluster
  kubectl pm record web --local ./web --for 10m --wait

Exit codes: 0 within budget, 1 over budget or the Job failed, 2 an error or the timeout, 3 cannot tell.";

const REPORT_EXAMPLES: &str = "\
Examples:
  # Usage, restarts, OOM kills and advice. With no recording, of the node agent's last 15 minutes
  kubectl pm report web

  # A row for each pod of a workload that is being recorded, their total, and advice for its containers
  kubectl pm report deployment/web

  # The last six hours on a timeline, in one file that works offline
  kubectl pm report web --since 6h -o html > web.html

  # Did this change make it heavier?
  kubectl pm report --from ./after --baseline ./before --max-increase 10%

  # A claim whose monitor is gone
  kubectl pm report --from pvc/pm-web

Exit codes: 0 within budget, 1 over budget, 2 an error, 3 cannot tell.";

const EXPORT_EXAMPLES: &str = "\
Examples:
  # Copy the recording's files
  kubectl pm export web -o ./web

  # A workload's, in a folder for each pod
  kubectl pm export deployment/web -o ./web

  # All samples as one table
  kubectl pm export web --format csv > web.csv";

const BACKUPS_EXAMPLES: &str = "\
Examples:
  # Are they intact? The keys are your own AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
  kubectl pm backups web --verify

  # After the monitor, or the cluster, is gone
  kubectl pm backups s3://recordings/pods/default/web
  kubectl pm report --from s3://recordings/pods/default/web

Exit codes: 0 none is damaged, 1 one is, 2 an error.";

const DOCTOR_EXAMPLES: &str = "\
Examples:
  # Can I record in the namespace shop?
  kubectl pm doctor -n shop

Exit codes: 0 no check failed, 1 one did, 2 an error.";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  # Complete `kubectl-pm` in this shell
  source <(kubectl pm completion bash)

  # Complete `kubectl pm` in any shell that completes kubectl
  ln -s kubectl-pm \"$(dirname \"$(command -v kubectl-pm)\")/kubectl_complete-pm\"";

/// Tells why a pod died, what a workload should ask for, and whether a change made it heavier.
///
/// With no command, it says what is installed in the cluster, and what to do next.
#[derive(Parser)]
#[command(name = "kubectl-pm", bin_name = "kubectl pm", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = subject::name, help_heading = "Cluster")]
    pub namespace: Option<String>,

    #[command(flatten, next_help_heading = "Cluster")]
    pub connection: Connection,

    #[command(flatten, next_help_heading = "Cluster")]
    pub overrides: Overrides,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say why a pod died, from its incidents, its status, its Events, its log and any recording
    #[command(after_help = WHY_EXAMPLES)]
    Why(why::Options),

    /// Advise requests and limits for every workload, from the node agent's profiles. It never changes the cluster
    #[command(after_help = ADVISE_EXAMPLES)]
    Advise(advise::Options),

    /// Try new requests and limits on one more pod of a Deployment, which itself is not changed
    #[command(after_help = TRY_EXAMPLES)]
    Try(trial::Options),

    /// Show each container's CPU, throttling and memory live, with what is in trouble first
    #[command(after_help = TOP_EXAMPLES)]
    Top(top::Options),

    /// Start recording a pod or a workload, which need not exist yet
    #[command(after_help = RECORD_EXAMPLES)]
    Record(record::Options),

    /// Show usage, restarts, OOM kills and advice; compare recordings; check a budget
    #[command(after_help = REPORT_EXAMPLES)]
    Report {
        #[command(flatten)]
        origin: SourceArgs,
        #[command(flatten)]
        report: ReportOptions,
    },

    /// Copy a recording, or write its samples as one stream
    #[command(after_help = EXPORT_EXAMPLES)]
    Export(export::Options),

    /// List a monitor's backups in S3, and check them
    #[command(after_help = BACKUPS_EXAMPLES)]
    Backups(backups::Options),

    /// Check what is installed and what you may do, and name the next step
    #[command(after_help = DOCTOR_EXAMPLES)]
    Doctor,

    /// Print a shell's completion script
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completion { shell: clap_complete::Shell },
}

/// Exits for `--help` and for a mistake.
pub fn parse() -> Cli {
    let matches = variables::add(Cli::command()).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_has_help_and_a_variable() {
        let root = variables::add(Cli::command());
        let all = root.get_arguments().chain(root.get_subcommands().flat_map(clap::Command::get_arguments));
        for flag in all.filter(|flag| !flag.is_positional()) {
            assert!(flag.get_help().is_some() && flag.get_env().is_some(), "{}", flag.get_id());
        }
        root.debug_assert();
    }

    #[test]
    fn every_example_in_the_help_parses() {
        let root = Cli::command();
        let help: Vec<_> =
            root.get_subcommands().filter_map(|it| Some(it.get_after_help()?.to_string())).collect();
        let help = help.join("\n");
        let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  kubectl ")).collect();
        assert_eq!(examples.len(), 36);
        for example in examples {
            let words = example.split(' ').take_while(|word| *word != ">");
            assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{example}");
        }
    }
}
