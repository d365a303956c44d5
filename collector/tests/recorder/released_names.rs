use podmonitor_api::settings::Settings;
use podmonitor_collector::recorder::{Earlier, Finish, Standing};
use podmonitor_collector::reply::{Answer, Entry, Failure, FailureKind, LARGEST_REPLY, Rejection, Reply};

use crate::harness::Harness;

#[test]
fn the_released_names_still_work() {
    let standing: Standing =
        Harness::new(jiff::Timestamp::UNIX_EPOCH, Settings::default()).recorder.standing();
    assert_eq!(standing.message, "looking for pod web");
    assert_ne!(Earlier::default().finish, Some(Finish::PodFailed));
    let body = br#"{"timestamp": "2026-12-25T09:00:00Z", "containers": [{"name": "app"}]}"#;
    let Answer::Sample(Reply { containers, .. }) = Answer::from_http(200, body, None) else { panic!() };
    assert!(
        matches!(containers[..], [Entry { usage: Err(Rejection { .. }), .. }]) && body.len() < LARGEST_REPLY
    );
    assert!(matches!(
        Answer::unavailable(""),
        Answer::Failure(Failure { kind: FailureKind::Unavailable, .. })
    ));
}
