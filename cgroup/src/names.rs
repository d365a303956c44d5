//! What the name of a cgroup's folder says that it is.

/// What the runtimes put before a container's ID. `crio-conmon-` is not among them: it is CRI-O's monitor process.
const RUNTIME_PREFIXES: [&str; 4] = ["cri-containerd-", "crio-", "docker-", ""];

/// Whether it holds all of a node's pods: `kubepods`, `kubepods.slice`, or `kubelet-kubepods.slice` as in kind.
pub fn is_pods_root(name: &str) -> bool {
    last_word(name) == "kubepods"
}

/// Whether it holds the pods of one quality of service. Guaranteed pods are directly in the root.
pub fn is_qos_class(name: &str) -> bool {
    matches!(last_word(name), "burstable" | "besteffort")
}

/// The UID in `podUID` or `kubepods-burstable-podUID.slice`.
pub fn pod_uid(name: &str) -> Option<String> {
    // To systemd a dash separates a slice from its parent, so the kubelet writes those of the UID as underscores.
    let uid = last_word(name).strip_prefix("pod")?.replace('_', "-");
    (uid.len() >= 32 && uid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')).then_some(uid)
}

/// The ID in `ID`, `crio-ID` or `cri-containerd-ID.scope`.
pub fn container_id(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".scope").unwrap_or(name);
    let mut ids = RUNTIME_PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
    ids.find(|id| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The pod's slice and the ID in `kubepods-podUID.slice:cri-containerd:ID`. That is what the kubelet's systemd driver
/// asks for, and a runtime with the cgroupfs driver takes it for the name of a folder.
pub fn stray_container(name: &str) -> Option<(&str, &str)> {
    let (slice, rest) = name.split_once(':')?;
    Some((slice, container_id(rest.split_once(':')?.1)?))
}

/// A slice's name repeats those of its parents. This is its own part.
fn last_word(name: &str) -> &str {
    name.strip_suffix(".slice").and_then(|slice| slice.rsplit('-').next()).unwrap_or(name)
}
