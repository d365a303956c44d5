//! The parts of an image's name.

/// The repository and the tag, without any digest.
fn split(image: &str) -> (&str, Option<&str>) {
    let name = image.split('@').next().unwrap_or(image);
    match name.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (name, None),
    }
}

pub fn repository(image: &str) -> &str {
    split(image).0
}

/// Whether `actual` is another tag of the same repository. A webhook changes the registry or adds a digest instead.
pub fn is_retagged(requested: &str, actual: &str) -> bool {
    matches!((split(requested), split(actual)), ((a, Some(old)), (b, Some(new))) if a == b && old != new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_or_a_mirror_is_no_other_tag() {
        let actual = ["r:50/c:1", "r:50/c:1@sha256:0", "r:50/c@sha256:0", "mirror/c:1", "r:50/c:2"];
        assert_eq!(actual.map(|it| is_retagged("r:50/c:1", it)), [false, false, false, false, true]);
        assert_eq!(repository("r:50/c"), "r:50/c");
    }
}
