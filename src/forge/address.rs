//! What a remote's address says of its repository.

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    /// The account or the group. GitLab's groups nest, so it may have slashes.
    pub owner: String,
    pub name: String,
    pub is_ssh: bool,
}

#[derive(Debug, PartialEq)]
pub enum Kinship {
    Same,
    /// It is in another account on the same host, which is all that an address can say of a fork.
    Fork,
    Unrelated,
}

impl Address {
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, (authority, path)) = match url.split_once("://") {
            Some((scheme, rest)) => (scheme, rest.split_once('/')?),
            None => ("ssh", url.split_once(':')?),
        };
        let host = authority.rsplit('@').next()?.split(':').next()?;
        let path = path.trim_matches('/').trim_end_matches(".git");
        let (owner, name) = path.rsplit_once('/')?;
        (!host.is_empty()).then(|| Self {
            host: host.into(),
            owner: owner.into(),
            name: name.into(),
            is_ssh: scheme.contains("ssh"),
        })
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// A name with no dot is a short form that only git or `gh` can make sense of.
    pub fn has_real_host(&self) -> bool {
        self.host.contains('.')
    }
}

pub fn kinship(ours: &Address, upstream: &Address) -> Kinship {
    let same = str::eq_ignore_ascii_case;
    if ours.has_real_host() && upstream.has_real_host() && !same(&ours.host, &upstream.host) {
        Kinship::Unrelated
    } else if !same(&ours.owner, &upstream.owner) {
        Kinship::Fork
    } else if same(&ours.name, &upstream.name) {
        Kinship::Same
    } else {
        Kinship::Unrelated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_its_host_and_its_path_however_deep() {
        for (url, expected) in [
            ("git@github.com:acme/shop.git", Some("github.com acme/shop")),
            (
                "https://token@git.example.com/acme/shop/",
                Some("git.example.com acme/shop"),
            ),
            (
                "ssh://git@gitlab.com:443/acme/web/shop",
                Some("gitlab.com acme/web/shop"),
            ),
            ("../shop.git", None),
        ] {
            let found = Address::parse(url).map(|found| format!("{} {}", found.host, found.path()));
            assert_eq!(found.as_deref(), expected);
        }
    }

    #[test]
    fn a_fork_is_another_accounts_repository_on_the_same_host() {
        let upstream = Address::parse("git@github.com:acme/shop.git").unwrap();
        for (url, expected) in [
            ("https://github.com/me/shop-fork", Kinship::Fork),
            ("personal:me/shop.git", Kinship::Fork),
            ("https://github.com/Acme/shop", Kinship::Same),
            ("git@github.com:acme/shop-fork", Kinship::Unrelated),
            ("git@git.example.com:me/shop", Kinship::Unrelated),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(kinship(&address, &upstream), expected, "{url}");
        }
    }
}
