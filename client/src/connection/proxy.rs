//! Which proxy the environment asks for, by the rules of Go, which kubectl is written in.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

pub fn for_server(server: &Uri, lookup: impl Fn(&str) -> Option<String>) -> Option<String> {
    let variable =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&lookup).find(|it| !it.is_empty());
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port).to_string();
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_direct = host == "localhost"
        || address(&host).is_some_and(|address| address.is_loopback())
        || exceptions.split(',').any(|entry| matches(entry.trim(), &host, &port));
    variable(name).filter(|_| !is_direct)
}

fn address(host: &str) -> Option<IpAddr> {
    host.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// An entry that makes no sense matches nothing.
fn matches(entry: &str, host: &str, port: &str) -> bool {
    if let Ok(range) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| range.contains(&address));
    }
    let (name, only_port) = match entry.rsplit_once(':') {
        Some((name, port)) if address(entry).is_none() => (name.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let is_host = match (address(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(host), _) => address(name) == Some(host),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    };
    entry == "*" || is_host && (only_port.is_empty() || only_port == port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_follows_the_rules_of_go() {
        for (server, exceptions, is_direct) in [
            ("localhost:6443", "", true),
            ("127.8.0.1", "", true),
            ("[::1]:6443", "", true),
            ("api.corp.test", ",, ,", false),
            ("api.corp.test", "a, * ", true),
            ("API.corp.test", "Corp.Test", true),
            ("corp.test", "corp.test", true),
            ("corp.test", ".corp.test", false),
            ("corp.test", "*.corp.test", false),
            ("api.corp.test", "*.corp.test", true),
            ("notcorp.test", "corp.test", false),
            ("api.corp.test", "corp.test:443", true),
            ("api.corp.test:6443", "corp.test:443", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.0.0.0/16,10.0.0.0/99,2.3", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]", "fd00::/8", true),
            ("[fd00::1]", "fd00:0::1", true),
            ("[fd00::1]:6443", "[fd00::1]:443", false),
        ] {
            let lookup = |name: &str| match name {
                "https_proxy" => Some("proxy:3128".to_owned()),
                "no_proxy" => Some(exceptions.to_owned()),
                _ => Some(String::new()),
            };
            let proxy = for_server(&format!("https://{server}").parse().unwrap(), lookup);
            assert_eq!(proxy.is_none(), is_direct, "{server} with {exceptions}");
        }
    }
}
