use podmonitor_recording::text::printable;

/// Its text names the cause and the remedy, holds no credential, and is the same for as long as the fault lasts.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Access(String),
    #[error("{0}")]
    Server(String),
    #[error("{object} is damaged: {problem}")]
    Damaged { object: String, problem: &'static str },
    #[error("{0} has format {1}, which this release does not know; upgrade it")]
    NewerFormat(String, u32),
    #[error("cannot read or write a local file: {0}")]
    Local(#[from] std::io::Error),
}

/// Only the code of S3's answer is kept, because the rest may repeat the key and the session token.
pub(crate) fn cause(error: &object_store::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| (*error).source());
    let (text, root) = (error.to_string(), chain.last().map(ToString::to_string).unwrap_or_default());
    let between = |open: &str, close: char| Some(text.split_once(open)?.1.split(close).next()?.trim());
    // The client drops the body of a redirect that names no address, as AWS's for a wrong region.
    let redirect = text.contains("redirect without LOCATION").then_some("PermanentRedirect");
    let Some(code) = redirect.or(between("<Code>", '<')).or(between("status code: ", ':')) else {
        let remedy =
            if root.contains("certificate") { "give its CA as ca.crt" } else { "check AWS_ENDPOINT_URL" };
        return format!("cannot reach S3 ({}); {remedy}", printable(&root));
    };
    let remedy = match code {
        "InvalidAccessKeyId" | "SignatureDoesNotMatch" => "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        "ExpiredToken" | "InvalidToken" => "renew AWS_SESSION_TOKEN",
        "NoSuchBucket" => "make the bucket, or correct the URL",
        "AccessDenied" => {
            "see that the bucket exists, and that the key may list, read, write and delete in it"
        }
        "PermanentRedirect" | "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException" => {
            "set AWS_REGION to the bucket's"
        }
        "SecondLevelDomainForbidden" | "PathStyleDomainForbidden" | "VirtualHostDomainRequired" => {
            "write AWS_ENDPOINT_URL as https://{bucket}.HOST"
        }
        _ => "see the server's log",
    };
    format!("S3 answers {}; {remedy}", printable(code))
}

/// Each server names the header that a bucket with Object Lock needs.
pub(crate) fn wants_checksum(error: &object_store::Error) -> bool {
    error.to_string().to_lowercase().contains("content-md5")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_server_quotes_back_is_left_out() {
        let body = "status code: 403: <Error><Code>SignatureDoesNotMatch</Code><AWSAccessKeyId>AKIA1</AWSAccessKeyId>";
        assert_eq!(
            cause(&object_store::Error::Generic { store: "S3", source: body.into() }),
            "S3 answers SignatureDoesNotMatch; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
    }
}
