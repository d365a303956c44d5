//! How often a container has died in one way, since when, and what has changed meanwhile.

use podmonitor_analysis::report::deaths::{Death, Repeats};
use podmonitor_analysis::wording::duration;
use podmonitor_api::incident::{KEPT_FOR_CONTAINER, PodIncidentSpec};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::incidents::{self, Incident};

/// What a rollout may change about a container: its image, its memory limit and its CPU limit.
pub type Settings = [Option<String>; 3];

/// `related` are the incidents of that container in any pod of the workload, oldest first. This also notes in `deaths`
/// how many more the agents counted.
pub fn of(deaths: &mut Repeats, related: &[&Incident]) -> Vec<String> {
    let same: Vec<_> = related.iter().copied().filter(|it| it.death.kind() == deaths.latest.kind()).collect();
    let mut all = deaths.clone();
    let elsewhere = same.iter().filter(|it| deaths.all().all(|death| !death.is_same(&it.death)));
    all.earlier.extend(elsewhere.map(|it| it.death.clone()));
    all.earlier.sort_by_key(|death| death.time);
    all.unlisted = incidents::counted(&same).saturating_sub(all.count());
    deaths.unlisted = all.unlisted;

    let mut sentences = Vec::from_iter(all.before().map(|before| format!("{before}{}.", usual_life(&all))));
    let stored = related.iter().filter(|it| !it.is_repeat).count();
    if all.unlisted == 0 && stored >= KEPT_FOR_CONTAINER.into() && !same.is_empty() {
        sentences
            .push("There may have been more: only the first and the newest incidents are kept.".to_owned());
    }
    if let [first, .., last] = same[..] {
        let changed = changes(&settings(&first.spec), &settings(&last.spec));
        sentences.extend(changed.map(|changed| format!("It kept dying after a change of {changed}.")));
    }
    sentences
}

/// Such as `, each about 40m after its start`, if the runs lasted about equally long.
fn usual_life(deaths: &Repeats) -> String {
    let life =
        |death: &Death| Some(elapsed(death.started_at.filter(|_| death.exit_code.is_some())?, death.time));
    let mut lives: Vec<_> = deaths.all().map(life).collect::<Option<_>>().unwrap_or_default();
    lives.sort();
    match lives[..] {
        [shortest, .., longest] if longest.as_secs() <= shortest.as_secs() / 4 * 5 + 5 => {
            format!(", each about {} after its start", duration(lives[lives.len() / 2]))
        }
        [shortest, .., longest] => {
            format!(", from {} to {} after its start", duration(shortest), duration(longest))
        }
        _ => String::new(),
    }
}

pub fn settings(spec: &PodIncidentSpec) -> Settings {
    let limits = spec.limits.clone().unwrap_or_default();
    [spec.image.clone(), limits.memory, limits.cpu]
}

/// Such as `the memory limit from 96Mi to 128Mi`.
pub fn changes(before: &Settings, after: &Settings) -> Option<String> {
    let show = |value: &Option<String>| printable(value.as_deref().unwrap_or("none"));
    let all = ["image", "memory limit", "CPU limit"].iter().zip(before.iter().zip(after));
    let changed = all.filter(|(_, (old, new))| old != new);
    let phrases: Vec<_> =
        changed.map(|(name, (old, new))| format!("the {name} from {} to {}", show(old), show(new))).collect();
    (!phrases.is_empty()).then(|| phrases.join(", and "))
}
