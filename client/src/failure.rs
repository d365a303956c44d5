use std::error::Error;

use podmonitor_recording::text::printable;

/// The HTTP status, if the API server answered at all.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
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
