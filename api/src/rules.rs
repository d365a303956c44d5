//! The CEL rules of the CRDs. Each message tells the user what to write.

use kube::core::Rule;

const IS_DURATION: &str = "self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h|d))+$')";
const A_SECOND: &str = "duration(self) >= duration('1s')";
const NAME_MESSAGE: &str = "write a name of lower-case letters, digits and '-'";

pub fn rule(expression: impl Into<String>, message: &str) -> Rule {
    Rule::new(expression).message(message)
}

pub fn dns_label() -> Rule {
    rule("self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')", NAME_MESSAGE)
}

pub fn dns_subdomain() -> Rule {
    rule("self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')", NAME_MESSAGE)
}

/// `maxLength` counts characters, each of which may take four bytes.
pub fn at_most_bytes(most: usize) -> Rule {
    rule(format!("size(bytes(self)) <= {most}"), &format!("write at most {most} bytes"))
}

pub fn cron() -> Rule {
    rule(
        "self.matches('^ *(@[a-zA-Z]+|[^ ]+( +[^ ]+){4,5}) *$')",
        "write a cron of five fields, such as \"*/5 * * * *\", six with seconds first, or @hourly",
    )
}

pub fn s3_url() -> Rule {
    rule(
        "self.matches('^s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9._=-]+)*/?$')",
        "write s3://bucket/prefix, with letters, digits and . _ = - between the slashes",
    )
}

pub fn any_duration() -> Rule {
    rule(
        format!("type(self) == string && {IS_DURATION}"),
        "write a duration with its unit, such as 0s, 24h or 7d",
    )
}

/// CEL's `duration()` does not know days, so the operator checks the range of a duration that has them.
fn duration_where(range: &str) -> String {
    format!("{IS_DURATION} && (self.contains('d') || {range})")
}

pub fn interval() -> Rule {
    let is_valid = duration_where("duration(self) >= duration('1s') && duration(self) <= duration('24h')");
    rule(
        format!("type(self) == string && {is_valid}"),
        "write a duration with its unit, from 1s to 24h, such as 15s",
    )
}

pub fn recording_duration() -> Rule {
    let message = "write a duration with its unit, 1s or more, such as 30m, 2h or 7d";
    rule(format!("type(self) == string && {}", duration_where(A_SECOND)), message)
}

pub fn retention() -> Rule {
    rule(duration_where(A_SECOND), "write a duration with its unit, 1s or more, such as 168h or 30d")
}

fn quantity_from(least: &str) -> String {
    format!("isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('{least}'))")
}

pub fn size_up_to_a_gibibyte(least: &str, example: &str) -> Rule {
    let is_valid =
        format!("{} && !quantity(string(self)).isGreaterThan(quantity('1Gi'))", quantity_from(least));
    rule(is_valid, &format!("write a size from {least} to 1Gi, such as {example}"))
}

pub fn claim_size() -> Rule {
    rule(quantity_from("1Mi"), "write a size of 1Mi or more, such as 1Gi")
}

pub fn one_volume() -> Rule {
    rule(
        "[has(self.size), has(self.claimName), has(self.emptyDir)].exists_one(written, written)",
        "write either size, for a new claim, or claimName, or emptyDir: {}",
    )
}

pub fn only_a_new_claim_has_settings() -> Rule {
    rule(
        "has(self.size) || !has(self.storageClassName) && (!has(self.reclaimPolicy) || self.reclaimPolicy == 'Retain')",
        "storageClassName and reclaimPolicy go with size, so leave them out; your own claim is used as it is and never deleted",
    )
}

/// It goes on the field's parent, because a rule on an optional field would not stop its addition or removal.
pub fn immutable(field: &str) -> Rule {
    let is_unchanged = format!(
        "has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})"
    );
    rule(is_unchanged, &format!("{field} is immutable; make a new monitor instead"))
        .field_path(format!(".{field}"))
}
