use std::error::Error;

use podmonitor_recording::text::printable;

/// The HTTP status, if the API server answered at all.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// `None` in place of a failure with this HTTP status, which the caller expects.
pub fn allowing<T>(code: u16, outcome: kube::Result<T>) -> kube::Result<Option<T>> {
    match outcome {
        Err(error) if status_code(&error) == Some(code) => Ok(None),
        other => other.map(Some),
    }
}

/// One line for people: the API server's own words, or else the error with its root cause.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let chain = || std::iter::successors(Some(error), |error| (*error).source());
    if let Some(kube::Error::Api(status)) = chain().find_map(|error| error.downcast_ref()) {
        return printable(status.message.trim());
    }
    let (text, root) = (error.to_string(), chain().last().unwrap_or(error).to_string());
    printable(&if text.contains(&root) { text } else { format!("{text}: {root}") })
}
