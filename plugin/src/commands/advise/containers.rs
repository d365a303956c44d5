//! The containers of a pod's spec, as sizing takes them.

use podmonitor_analysis::readings::Values;
use podmonitor_analysis::sizing;
use podmonitor_client::pod::{Container, Spec};
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;

/// Init containers first, and without those of `kubectl debug`.
pub fn lasting(pod: &Spec) -> impl Iterator<Item = (&Container, Option<Role>)> {
    pod.containers().filter(|(_, role)| *role != Some(Role::Ephemeral))
}

pub fn of(pod: &Spec) -> impl Iterator<Item = sizing::Container> {
    lasting(pod).map(|(it, role)| sizing::Container {
        name: printable(&it.name),
        role,
        declared: Values::declared(&it.resources),
        program_by_spec: it.launch.program.as_deref().cloned(),
        reads_limit: it.launch.reads_limit,
        version: Some(it.version()),
        ..sizing::Container::default()
    })
}
