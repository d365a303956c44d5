//! The names and labels of what the operator makes. They are stored in clusters, so they never change.

use std::hash::Hasher;

pub const OPERATOR: &str = "podmonitor-operator";
/// The collector's ServiceAccount, ClusterRole and RoleBinding, and its field manager.
pub const COLLECTOR: &str = "podmonitor-collector";
pub const SYSTEM_NAMESPACE: &str = "podmonitor-system";
pub const COLLECTOR_CONTAINER: &str = "collector";
/// The default, as `cargo xtask images` names it. Unlike the names here, its tag follows the release.
pub const COLLECTOR_IMAGE: &str = concat!("localhost/podmonitor-collector:", env!("CARGO_PKG_VERSION"));
pub const DATA_DIR: &str = "/data";
/// What `status.storage` says in place of `pvc/NAME`.
pub const EMPTY_DIR: &str = "emptyDir";

/// On everything that the operator makes, with the value [`OPERATOR`]. Its watches of those things select by it.
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// On a collector pod, its monitor's UID. On a claim, that of the monitor that made it.
pub const MONITOR_UID_LABEL: &str = "lsalab.nthu/monitor-uid";
/// On collector pods and claims: the monitor's name, which may be too long for a label.
pub const MONITOR_ANNOTATION: &str = "lsalab.nthu/monitor-name";
/// On claims: the recorded pod, as `namespace/name`.
pub const TARGET_ANNOTATION: &str = "lsalab.nthu/target";

/// On claims: the collectors' image when the claim was made, for a reader who may not see the operator.
pub const IMAGE_ANNOTATION: &str = "lsalab.nthu/collector-image";
/// On claims: that image's pull secrets, with commas between them.
pub const PULL_SECRETS_ANNOTATION: &str = "lsalab.nthu/collector-pull-secrets";

/// The kubelet names a pod's log folder `namespace_name_uid`, which must fit in 255 bytes.
const LONGEST: usize = 150;

/// The names that a monitor's collector may have, the preferred one first.
pub fn collector_pods(pod: &str, monitor: &str) -> Vec<String> {
    candidates(pod, &format!("{monitor}/{pod}"))
}

/// The names that a monitor's claim may have, the preferred one first. `target` is `namespace/name`.
pub fn claims(monitor: &str, target: &str) -> Vec<String> {
    candidates(monitor, &format!("{monitor}/{target}"))
}

fn candidates(stem: &str, identity: &str) -> Vec<String> {
    let plain = format!("pm-{stem}");
    let hashed = with_hash(&plain, identity, LONGEST);
    if plain.len() <= LONGEST { vec![plain, hashed] } else { vec![hashed] }
}

/// `name`, cut to fit, then a hash of `identity`.
pub fn with_hash(name: &str, identity: &str, longest: usize) -> String {
    let hash = stable_hash(identity);
    let cut = &name[..name.floor_char_boundary(longest - hash.len() - 1)];
    format!("{}-{hash}", cut.trim_end_matches(['.', '-']))
}

/// `text` as the value of a label: itself if it can be one, or else as much of it as can, and a hash.
pub fn label_value(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let plain: String = text.chars().filter(|c| is_plain(*c)).collect();
    let plain = plain.trim_matches(['-', '_', '.']);
    if plain == text && text.len() <= 63 {
        return text.to_owned();
    }
    with_hash(plain, text, 63).trim_start_matches('-').to_owned()
}

/// Eight hex digits that are the same in every release and on every machine.
pub fn stable_hash(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    let hash = hasher.finish();
    format!("{:08x}", (hash ^ (hash >> 32)) & 0xffff_ffff)
}

/// Whether `name` can be a namespace's or a container's.
pub fn is_label(name: &str) -> bool {
    name.len() <= 63 && is_word(name)
}

/// Whether `name` can be a pod's, a claim's or a Secret's.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_word)
}

fn is_word(word: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !word.is_empty() && word.bytes().all(allowed) && !word.starts_with('-') && !word.ends_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_fnv_1a_folded() {
        // FNV-1a of "a" is 0xaf63dc4c8601ec8c.
        assert_eq!(stable_hash("a"), format!("{:08x}", 0xaf63_dc4c_u32 ^ 0x8601_ec8c));
    }

    #[test]
    fn any_text_gives_a_label_value_of_its_own() {
        assert_eq!(label_value("web.v2"), "web.v2");
        let values = ["<b>", "b", "-", "é", &"a".repeat(64), &"a".repeat(65)].map(label_value);
        assert!(values.iter().all(|value| is_label(value)), "{values:?}");
        assert_eq!(std::collections::HashSet::from(values).len(), 6);
    }

    #[test]
    fn two_monitors_of_one_pod_share_only_the_plain_name() {
        let (first, second) = (collector_pods("web", "a"), collector_pods("web", "b"));
        assert_eq!((first[0].as_str(), second[0].as_str()), ("pm-web", "pm-web"));
        assert_ne!(first[1], second[1]);
    }

    #[test]
    fn a_name_is_valid_wherever_it_is_cut() {
        for dot in 130..160 {
            let pod = format!("{}.{}", "a".repeat(dot), "b".repeat(40));
            let names = collector_pods(&pod, "m");
            assert_eq!(names.len(), 1);
            assert!(is_subdomain(&names[0]) && names[0].len() <= LONGEST, "{names:?}");
        }
    }
}
