//! What a remote's address says of its repository.

#[derive(Debug, PartialEq)]
pub enum Kinship {
    Same,
    /// It is in another account on the same host, which is all that an address can say of a fork.
    ForkOf(String),
    Unrelated,
}

/// The host, owner and name in a remote's address.
fn parts(url: &str) -> Option<[&str; 3]> {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = host
        .rsplit('@')
        .next()?
        .split(':')
        .next()?
        .trim_start_matches("ssh.");
    let (owner, name) = path
        .trim_matches('/')
        .trim_end_matches(".git")
        .split_once('/')?;
    (!host.is_empty() && !name.contains('/')).then_some([host, owner, name])
}

/// `host/owner/name`. A host with no dot is an ssh alias, which `gh` resolves itself.
pub fn repository(url: &str) -> Option<String> {
    parts(url)
        .filter(|[host, ..]| host.contains('.'))
        .map(|parts| parts.join("/"))
}

pub fn kinship(url: &str, upstream: &str) -> Kinship {
    let (Some([host, owner, name]), Some([their_host, their_owner, their_name])) =
        (parts(url), parts(upstream))
    else {
        return Kinship::Unrelated;
    };
    let same = str::eq_ignore_ascii_case;
    if host.contains('.') && their_host.contains('.') && !same(host, their_host) {
        Kinship::Unrelated
    } else if !same(owner, their_owner) {
        Kinship::ForkOf(owner.into())
    } else if same(name, their_name) {
        Kinship::Same
    } else {
        Kinship::Unrelated
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_names_its_repository_unless_only_gh_can_tell() {
        for (url, expected) in [
            ("git@github.com:acme/shop.git", Some("github.com/acme/shop")),
            (
                "https://token@git.example.com/acme/shop/",
                Some("git.example.com/acme/shop"),
            ),
            (
                "ssh://git@ssh.github.com:443/acme/shop",
                Some("github.com/acme/shop"),
            ),
            ("work:acme/shop", None),
            ("../shop.git", None),
        ] {
            assert_eq!(super::repository(url).as_deref(), expected);
        }
    }

    #[test]
    fn a_fork_is_another_accounts_repository_on_the_same_host() {
        use super::Kinship::*;
        for (url, expected) in [
            ("https://github.com/me/shop-fork", ForkOf("me".into())),
            ("personal:me/shop.git", ForkOf("me".into())),
            ("https://github.com/Acme/shop", Same),
            ("git@github.com:acme/shop-fork", Unrelated),
            ("git@git.example.com:me/shop", Unrelated),
            ("../me/shop.git", Unrelated),
        ] {
            assert_eq!(
                super::kinship(url, "git@github.com:acme/shop.git"),
                expected,
                "{url}"
            );
        }
    }
}
