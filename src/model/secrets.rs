//! Keeps the values of secret-looking variables out of what goes on to an agent, a note or a colleague.

const SIGNS: [&str; 9] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "PRIVATE", "COOKIE"];
const WORDS: [&str; 5] = ["KEY", "PASS", "AUTH", "PAT", "DSN"];
/// A shorter value would also hide ordinary words and numbers.
const SHORTEST: usize = 6;

pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in variables {
            let upper = name.to_uppercase();
            let named = SIGNS.iter().any(|sign| upper.contains(sign))
                || upper.split('_').any(|word| WORDS.contains(&word));
            let in_url = || {
                value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':').map(|(_, password)| password)
            };
            let parts = value.lines().filter(|_| named && upper != "SSH_AUTH_SOCK").chain(in_url());
            secrets.extend(
                parts
                    .filter(|part| part.len() >= SHORTEST)
                    .map(|part| (part.to_owned(), format!("[{name}]"))),
            );
        }
        secrets.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self(secrets)
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (value, mask)| text.replace(value, mask))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_their_names_or_their_place_in_a_url() {
        let variables = [
            ("GH_TOKEN", "ghp_abcdef"),
            ("DATABASE_URL", "pg://me:hunter2@db/x"),
            ("KEYBOARD", "dvorak"),
            ("API_KEY", "1"),
        ];
        let secrets = Secrets::among(variables.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(secrets.mask("ghp_abcdef hunter2 dvorak 1"), "[GH_TOKEN] [DATABASE_URL] dvorak 1");
    }
}
